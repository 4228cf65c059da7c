/* forks.pml: a forker's deque, whose private end has no fence, and its chain of helpers.
 *
 * Mirrors:  gort__forks_add(), gort__forks_remove(), gort__forks_share_locked(), share_by_force(),
 *           gort__forks_take_locked(), take_back(), gort__unlock_and_offer().
 *
 * Promise:  each task is called exactly once, and while the forker is outside a fork or join, a
 *           task that nobody has taken has a helper on its way.
 * Bounds:   five forks, three at a time, with one kept shared. Helpers act one at a time, as the
 *           lock makes them.
 * Ordering: the forker's store of tail waits in a buffer until a barrier, a lock, or any time. */

#define DEPTH 3
#define ALL 9

byte tail, own_tail, head, split, limit;
bool locked, may_have_private, has_helper, is_outside = true;
byte calls[DEPTH];

inline lock() {
    atomic { !locked -> locked = true; tail = own_tail }
}

inline share() {
    if :: split == head && tail > split -> split++ :: else fi;
    may_have_private = split > head;
    limit = (may_have_private -> DEPTH : 0)
}

inline unlock_and_offer() {
    atomic { has_helper = has_helper || head < split || may_have_private; locked = false }
}

active proctype memory() {
end:
    do
    :: atomic { tail != own_tail -> tail = own_tail }
    od
}

active proctype forker() {
    byte forks;
    do
    :: atomic { forks < 5 && own_tail < DEPTH -> is_outside = false; forks++; calls[own_tail] = 0 }
        if
        :: own_tail >= limit -> lock(); atomic { own_tail++; tail = own_tail }; share(); unlock_and_offer()
        :: else ->
            own_tail++;
#ifndef WITHOUT_READING_LIMIT_AGAIN
            if :: limit == 0 -> lock(); share(); unlock_and_offer() :: else fi
#endif
        fi;
        is_outside = true
    :: atomic { own_tail > 0 -> is_outside = false; own_tail-- }
        if
        :: own_tail >= split -> calls[own_tail]++
        :: else ->
            lock();
            if :: head > own_tail -> head = own_tail :: else -> calls[own_tail]++ fi;
            if :: split > own_tail -> split = own_tail :: else fi;
            share();
            locked = false
        fi;
        atomic { assert(calls[own_tail] == 1); is_outside = true }
    :: atomic { !locked && own_tail > head -> assert(has_helper) }
    :: own_tail == 0 && forks == 5 -> break
    od
}

active proctype helpers() {
    byte seen;
end:
    do
    :: atomic { has_helper && !locked -> locked = true; has_helper = false }
        if
        :: head == split && may_have_private ->
            limit = 0;
#ifndef WITHOUT_RAISING_SPLIT
            split = ALL;
#endif
#ifndef WITHOUT_BARRIER
            tail = own_tail;
#endif
            seen = tail;
            split = (seen > head -> head + 1 : head);
            atomic { may_have_private = seen > split; seen = 0 }
        :: else
        fi;
        if
        :: head < split ->
            atomic { calls[head]++; assert(calls[head] == 1); head++ }
            if :: head == split -> limit = 0 :: else fi
        :: else
        fi;
        unlock_and_offer()
    od
}
