/* newq.pml: a P's deque of newgs, with the owner at one end and a thief at the other.
 *
 * Mirrors:  gort__newq_room(), gort__newq_push(), gort__newq_pop(),
 *           gort__newq_pop_contended(), gort__newq_grab().
 *
 * Promise:  every newg is removed exactly once, and none is left when a pop finds nothing.
 * Bounds:   3 slots and 5 newgs. Thieves take turns under the lock, so one stands for all.
 * Ordering: without a fence, a store waits in its processor's buffer while the next load goes
 *           ahead. The mutants show that by swapping the two. */

#define SLOTS 3
#define NEWGS 5

short head, tail, freed;
byte slots[SLOTS];
bool locked, removed[NEWGS + 1];

inline lock() { atomic { !locked -> locked = true } }

inline remove(index) {
    d_step { assert(!removed[slots[(index) % SLOTS]]); removed[slots[(index) % SLOTS]] = true }
}

inline pop_contended() {
#ifdef WITHOUT_LOCK_IN_POP
    found = head <= newest;
    tail = (found -> newest : newest + 1)
#else
    lock();
    found = head <= newest;
    tail = (found -> newest : newest + 1);
    locked = false
#endif
}

inline pop() {
    newest = tail - 1;
    if
    :: newest < freed -> found = false
    :: else ->
#ifdef WITHOUT_FENCE_IN_POP
        found = head <= newest; tail = newest;
#else
        tail = newest; found = head <= newest;
#endif
        if
        :: !found -> pop_contended()
        :: else
        fi
    fi;
    if
    :: found -> remove(newest)
    :: else
    fi;
    newest = 0
}

#ifdef WITHOUT_FREED /* a thief moves head before it has copied the newgs */
#define HAS_ROOM (tail - head < SLOTS)
#else
#define HAS_ROOM (tail - freed < SLOTS)
#endif

active proctype owner() {
    byte added, i;
    short newest;
    bool found;
    do
    :: added < NEWGS && HAS_ROOM -> added++; slots[tail % SLOTS] = added; tail++
    :: pop();
        if
        :: !found -> break /* so it goes idle */
        :: found -> found = false
        fi
    od;
    atomic { !locked -> for (i : 1 .. added) { assert(removed[i]) } }
}

active proctype thief() {
    short first, count, seen;
end:
    lock();
    first = head;
    do
    ::  count = (tail - first + 1) / 2;
#ifdef WITHOUT_FENCE_IN_GRAB
        seen = tail; head = first + count;
#else
        head = first + count; seen = tail;
#endif
        if
#ifndef WITHOUT_RECHECK_IN_GRAB
        :: count > 0 && seen < first + count
#endif
        :: else -> break
        fi
    od;
    do
    :: count > 0 -> remove(first); first++; count--
    :: else -> break
    od;
    freed = first;
    atomic { locked = false; first = 0; seen = 0; goto end }
}
