/* semaphore.pml: releases that leave their units to whoever is serving the queue.
 *
 * Mirrors:  try_take(), try_give(), give_to_waiters(), join_queue(), give_up(), become_server(),
 *           try_arrive(), queue_arrivals(), serve(), grant(), advance().
 *
 * Promise:  no more units are out than there are, no waiter is left behind, and in the end all
 *           are free.
 * Bounds:   two units and three users, who go once each. One starts with a unit, one wants both and
 *           may give up, and one wants one.
 * Ordering: sequentially consistent. */

#define UNITS 2
#define WANTS(user) ((user) == 1 -> 2 : 1)

byte state = UNITS - 1, pool;
bool awaited, serving; /* each in one word with the count before it */
byte queue[3], length, in_front; /* of users plus 1; the arrivals follow the queue proper */
bool closed = true;
bool claimed[3], granted[3];
byte in_use = 1, finished;

inline remove(user) {
    d_step {
        i = 0;
        do
        :: i < length && queue[i] != user + 1 -> i++
        :: else -> break
        od;
        if
        :: i < length ->
            do
            :: i < 2 -> queue[i] = queue[i + 1]; i++
            :: else -> break
            od;
            queue[2] = 0; length--; in_front--
        :: else
        fi;
        i = 0
    }
}

inline advance() {
    if
#ifdef WITHOUT_CLOSING_ATOMICALLY
    :: length == 0 -> closed = true;
#else
    :: atomic { length == 0 -> closed = true };
#endif
        atomic { state = state + free; free = 0; awaited = false }
    :: length > 0 -> in_front = length
    fi
}

/* `free` has the extra units, and `seen` the pool. */
inline serve() {
    do
    :: atomic { free = free + seen - counted; counted = seen };
        do
        :: if :: in_front == 0 -> advance() :: else fi;
            if
            :: atomic {
                in_front > 0 && WANTS(queue[0] - 1) <= free ->
                first = queue[0] - 1;
                remove(first);
                if
                :: !claimed[first] ->
                    claimed[first] = true; free = free - WANTS(first); woken = woken | 1 << first
                :: else
                fi;
                first = 0
            }
            :: else -> break
            fi
        od;
        atomic {
#ifdef WITHOUT_LAST_LOOK
            seen = counted;
#else
            seen = pool;
#endif
            if
            :: seen == counted -> pool = free; serving = false; free = 0; seen = 0; counted = 0; break
            :: else
            fi
        }
    od;
    atomic {
        granted[1] = granted[1] || (woken & 2); granted[2] = granted[2] || (woken & 4); woken = 0
    }
}

inline become_server() {
    atomic { !serving -> serving = true }
}

inline append() {
    queue[length] = _pid + 1; length++
}

inline acquire() {
    if
    :: atomic { !awaited && state >= WANTS(_pid) -> state = state - WANTS(_pid); granted[_pid] = true }
    :: atomic { awaited || state < WANTS(_pid) -> skip };
        if
        :: atomic { !closed -> append() }
        :: atomic { closed -> skip };
            become_server();
            if
            :: atomic { !closed -> append() }
            :: atomic { closed -> append(); in_front = length };
                atomic { assert(!awaited); free = state; state = 0; awaited = true }
                closed = false
            fi;
            seen = pool;
            serve()
        fi
    fi;
    if
    :: atomic { granted[_pid] -> in_use = in_use + WANTS(_pid); assert(in_use <= UNITS) }
    :: atomic { _pid == 1 && !claimed[_pid] && !granted[_pid] -> claimed[_pid] = true };
        become_server();
        in_front = length;
        remove(_pid);
#ifdef WITHOUT_SERVING_AFTER_GIVING_UP
        serving = false;
#else
        seen = pool;
        serve();
#endif
        goto done
    :: timeout -> assert(false)
    fi
}

active [3] proctype user() {
    byte free, seen, counted, woken, first, i;
    if
    :: _pid > 0 -> acquire()
    :: else
    fi;

    in_use = in_use - WANTS(_pid);
    if
    :: atomic { !awaited -> state = state + WANTS(_pid) }
    :: atomic { awaited -> skip };
        atomic {
            pool = pool + WANTS(_pid); assert(pool <= UNITS);
            seen = (serving -> 0 : pool); serving = true
        }
        if
        :: seen -> serve()
        :: else
        fi
    fi;
done:
    atomic { finished++; assert(finished < 3 || (state == UNITS && !awaited && pool == 0)) }
}
