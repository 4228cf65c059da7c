/* linger.pml: the record of a lingering socket, whose number is used again at once.
 *
 * Mirrors:  gort__linger(), claim(), close_claimed(), look_again(), give_one_up().
 *
 * Promise:  a socket is looked at by one party at a time and closed once, an armed timer is never
 *           armed again, and no socket is left without a timer.
 * Bounds:   two closers get the number in turn, beside the timer and one who makes room twice.
 * Ordering: sequentially consistent. */

#define VACANT 0
#define WAITING 1
#define CLAIMED 2

byte state, holders, closed;
bool number_in_use, armed, firing;

inline claim() {
    atomic {
        has = (state == WAITING);
        if
        :: has -> state = CLAIMED; holders++; assert(holders == 1 && number_in_use)
        :: else
        fi
    }
}

inline close_number() {
    atomic { assert(number_in_use); number_in_use = false; closed++ }
}

inline close_claimed() {
    holders--;
#ifdef WITHOUT_VACATING_FIRST
    close_number();
    state = VACANT
#else
    state = VACANT;
    close_number()
#endif
}

active [2] proctype closer() {
    atomic { !number_in_use -> number_in_use = true }
#ifndef WITHOUT_DISARMING
    atomic { !firing -> armed = false }
#endif
    state = CLAIMED;
    atomic { assert(!armed); armed = true }
    state = WAITING
}

active proctype timer() {
    bool has;
end:
    do
    :: atomic { armed -> firing = true }
       claim();
       if
       :: has -> close_claimed(); armed = false
       :: has -> holders--; state = WAITING
#ifdef WITHOUT_TRYING_AGAIN
       :: !has -> armed = false
#else
       :: !has -> armed = (state != VACANT)
#endif
       fi;
       firing = false
    od
}

active [2] proctype room_maker() {
    bool has;
    claim();
    if
    :: has -> close_claimed()
    :: else
    fi
}

active proctype in_the_end() {
    timeout;
    assert(closed == 2)
}
