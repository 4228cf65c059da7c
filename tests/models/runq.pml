/* runq.pml: a P's ring and its `next` slot, with the owner and two thieves.
 *
 * Mirrors:  gort__runq_push(), gort__runq_pop(), gort__runq_grab(), gort__runq_put_next(),
 *           gort__runq_take_next(), gort__queue_in_ring(), gort__ready().
 *
 * Promise:  every G that is added is removed exactly once, and no thief tries for ever.
 * Bounds:   4 slots and 5 Gs, so that the ring fills and wraps. The first two may go by way of
 *           `next`. Each thief comes once. */

#define SLOTS 4
#define GS 5
#define NONE 0

byte head, tail, next, slots[SLOTS];
bool removed[GS + 1];
byte thieves = 2;

ltl thieves_finish { <> (thieves == 0) }

inline remove(which) {
    d_step { assert(which != NONE && !removed[which]); removed[which] = true; which = NONE }
}

inline read_slots() {
    taken[0] = slots[h % SLOTS];
    taken[1] = slots[(h + 1) % SLOTS]
}

inline grab() {
    do
    ::  h = head;
        count = (tail - h + 1) / 2;
        if
#ifndef WITHOUT_RANGE_CHECK
        :: count > SLOTS / 2 /* h is out of date */
#endif
        :: count == 0 -> break
        :: else ->
            assert(count <= SLOTS / 2);
#ifndef WITHOUT_READING_FIRST
            read_slots();
#endif
            if
            :: atomic { head == h -> head = h + count }; break
            :: else
            fi
        fi;
        d_step { h = 0; count = 0; taken[0] = NONE; taken[1] = NONE }
    od;
#ifdef WITHOUT_READING_FIRST
    read_slots();
#endif
    atomic {
        do
        :: count > 0 -> count--; remove(taken[count])
        :: else -> break
        od;
        h = 0; taken[0] = NONE; taken[1] = NONE
    }
}

inline take_next() {
#ifdef WITHOUT_EXCHANGE_OF_NEXT
    g = next; next = NONE;
#else
    d_step { g = next; next = NONE };
#endif
    if
    :: g != NONE -> remove(g)
    :: else
    fi
}

inline pop() {
    do
    ::  h = head;
        if
        :: h == tail -> break
        :: else ->
            g = slots[h % SLOTS];
            if
#ifdef WITHOUT_CAS_IN_POP
            :: head = h + 1; remove(g); break
#else
            :: atomic { head == h -> head = h + 1 }; remove(g); break
#endif
            :: else -> g = NONE
            fi
        fi
    od;
    h = 0
}

inline queue_in_ring() {
    if
    :: tail - head == SLOTS -> remove(g) /* to the rest of its lane */
    :: else ->
#ifdef WITHOUT_RELEASE_OF_TAIL /* the processor may then swap the two stores */
        tail++; slots[(tail - 1) % SLOTS] = g;
#else
        slots[tail % SLOTS] = g; tail++;
#endif
        g = NONE
    fi
}

inline ready() {
    if
    :: next == NONE -> next = added
    :: else -> g = added; queue_in_ring()
    fi
}

active proctype owner() {
    byte added, g, h;
    do
    :: atomic { added < GS -> added++; g = added }; queue_in_ring()
    :: atomic { added < 2 -> added++ }; ready()
    :: pop()
    :: take_next()
    :: thieves == 0 && head == tail && next == NONE -> break
    od;
    atomic { for (g : 1 .. added) { assert(removed[g]) } }
}

active [2] proctype thief() {
    byte g, h, count, taken[SLOTS / 2];
    if
    :: grab()
    :: take_next()
    fi;
    thieves--
}
