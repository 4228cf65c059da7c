/* lock.pml: threads that sleep for a lock, and are woken one at a time.
 *
 * Mirrors:  gort__lock_contended(), join_sleepers(), leave_sleepers(), sleep_while_held(),
 *           gort__unlock(), gort__lock_wake().
 *
 * Promise:  no thread sleeps for good, a timeout is needed only after an unlock whose load of the
 *           slot went ahead of its store, and the slot is zero in the end.
 * Bounds:   three threads take one lock once each, and do not spin.
 * Ordering: an unlock may do its load before or after its store. */

#define THREADS 3
#define ARMED 1
#define SLEEPER 2

bool held, overtook;
bool asleep[THREADS];
byte slot, finished;

inline wake_one() {
    if
    :: asleep[0] -> asleep[0] = false
    :: asleep[1] -> asleep[1] = false
    :: asleep[2] -> asleep[2] = false
    :: else
    fi
}

inline sleep_while_held() {
    atomic { slot = slot | ARMED; armed = slot }
    if
#ifndef WITHOUT_SECOND_LOOK
    :: !held
#endif
    :: else ->
        asleep[_pid] = (slot == armed);
        if
        :: !asleep[_pid]
        :: timeout ->
#ifdef WITHOUT_TIMEOUT
            assert(false);
#endif
            assert(overtook);
            asleep[_pid] = false
        fi
    fi
}

active [THREADS] proctype thread() {
    bool is_counted, saw;
    byte armed;
    do
    :: atomic { !held -> held = true }; break
    :: atomic { held -> skip };
        atomic { slot = slot + (is_counted -> 0 : SLEEPER); is_counted = true }
        sleep_while_held()
    od;
    if
#ifdef WITHOUT_ARMING_FOR_THE_REST
    :: is_counted -> slot = (slot / SLEEPER == 1 -> 0 : slot - SLEEPER)
#else
    :: is_counted -> slot = (slot / SLEEPER == 1 -> 0 : (slot - SLEEPER) | ARMED)
#endif
    :: else
    fi;

    if
    :: held = false; saw = slot & ARMED
    :: saw = slot & ARMED; overtook = true; held = false
    fi;
    atomic { saw = saw && (slot & ARMED); slot = (saw -> slot - ARMED : slot) }
    if
    :: saw -> atomic { wake_one() }
    :: else
    fi;
    atomic { finished++; assert(finished < THREADS || slot == 0) }
}
