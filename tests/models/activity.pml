/* activity.pml: a P that nobody looks at, because it is inactive or gone, holds no work.
 *
 * Mirrors:  gort__p_release_locked(), gort__p_update_activity_locked(), is_inert(), gort__queue(),
 *           gort__offer_work_on(), gort__lanes_put(), gort__lanes_close(), gort__newq_grab(),
 *           gort__priorities_review(), gort__lanes_move_awaited().
 *
 * Promise:  when all falls quiet, a P that has work is active, and no resize has removed it.
 * Bounds:   one P, not the first, which goes idle and may then be removed. Meanwhile one of these
 *           happens: a thread with no P queues a G on it, the monitor raises a background G, or a
 *           thief claims a new goroutine and backs off.
 * Ordering: a store that has no fence after it is shown after the load that may overtake it. */

mtype = { P_RUNNING, P_IDLE, P_DEAD };
mtype state = P_RUNNING;
bool is_active = true, is_closed, locked;

bool background, normal; /* the hints that those lanes are busy */
bool has_newg, is_claimed;

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

inline find_work() {
    seen = background;
    seen = seen || normal;
#ifdef WITHOUT_ROOM /* it goes by the count, which a thief lowers for a moment */
    seen = seen || (has_newg && !is_claimed)
#else
    seen = seen || has_newg
#endif
}

inline update_activity_locked() { find_work(); is_active = seen || state != P_IDLE }

inline offer_work_if(is_idle) {
    if
#ifndef WITHOUT_UPDATE_IN_OFFER
    :: is_idle -> lock(); update_activity_locked(); unlock()
#endif
    :: else
    fi
}

inline put() { atomic { normal = normal || !is_closed } } /* if it is, another P takes the G */

proctype owner() {
    bool seen;
    lock();
#ifdef WITHOUT_IDLE_FIRST
    find_work(); state = P_IDLE; is_active = seen;
#else
    state = P_IDLE; update_activity_locked();
#endif
    unlock()
}

/* The work that is there goes to the first P. */
proctype resize() {
    atomic {
        state == P_IDLE && !locked -> state = P_DEAD; normal = false;
#ifndef WITHOUT_CLOSING
        is_closed = true
#endif
    }
}

init {
    bool seen;
    if
    :: run owner();
        if
        :: run resize()
        :: true
        fi;
#ifdef WITHOUT_FENCE_IN_OFFER
        seen = state == P_IDLE; put(); offer_work_if(seen)
#else
        put(); offer_work_if(state == P_IDLE)
#endif
    :: background = true; run owner();
        background = false; normal = true;
#ifndef WITHOUT_OFFER_AFTER_RAISING
        offer_work_if(state == P_IDLE)
#endif
    :: has_newg = true; run owner();
        is_claimed = true; is_claimed = false
    fi;
    timeout -> assert(!(background || normal || has_newg) || (is_active && state != P_DEAD))
}
