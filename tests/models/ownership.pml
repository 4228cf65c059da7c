/* ownership.pml: who may use a P as it is retaken, given up on a signal, regained after a blocking
 * call or stopped for a resize; and who may run while the world is stopped.
 *
 * Mirrors:  gort__enter_as(), gort__enter_past_retakes(), gort__attend(), gort__leave(),
 *           gort__retake(), gort__m_lose_p(), take_p(), ask_to_make_way(), gort__syscall_announce(),
 *           begin_without_p(), gort__syscall_end(), end_without_p(), may_stay_detached(),
 *           gort__make_way(), gort__make_way_in_place(), go_on_detached(), gort__displace(),
 *           on_signal(), disarm(), gort__p_release_locked(), stop_all(), gort__world_stop(),
 *           has_halted(), gort__m_rest_end(), gort__m_freeze().
 *
 * Promise:  the P and its span have one owner, and only legal changes of state. A call that may park
 *           has a P, unless its G is detached. A G that computes without a P has a signal coming.
 *           In a stopped world, only an announced call goes on.
 * Bounds:   one P, one goroutine, which keeps its thread, and a rival M that wants the P. One
 *           process stands for whoever has the right to stop the world or to retake, as an M that
 *           displaces does. All three loop for ever. Signals come only between calls.
 * Ordering: the plain store to m->inside stays in the store buffer for as long as it can: until a
 *           fence, a later store to it, or the barrier. */

mtype = { P_IDLE, P_RUNNING, P_SYSCALL, P_STOPPED };
mtype = { PLAIN, PARKING, ANNOUNCING }; /* kinds of call; gort_syscall_exit may park */
mtype state = P_RUNNING;
bool resizing, stopped, rival_waits, rival_has_p;

/* The goroutine's M. */
bool has_p = true, next_p, waits, resting, timer_armed;
bool inside, inside_in_memory;
bool m_preempt, m_retake, m_no_p, m_freeze, m_announced, m_detached; /* m->attention */

/* Only for the assertions. */
bool in_use;   /* somebody is at work on the P's queues, caches and span */
bool arming;   /* the signal is yet to be armed after a retake */
bool scanning; /* gort__world_stop() has returned */

#define MUST_MAKE_WAY (m_no_p || (m_preempt && has_p))

inline move(from, to) { atomic { assert(state == from); state = to } }
inline start_using() { atomic { assert(!in_use); in_use = true } }

/* Under sched.lock, and so in one step. */
inline release() {
    atomic {
        in_use = false;
        if
        :: resizing -> move(P_RUNNING, P_STOPPED)
        :: !resizing && waits -> waits = false; next_p = true
        :: !resizing && rival_waits -> rival_waits = false; rival_has_p = true
        :: else -> move(P_RUNNING, P_IDLE)
        fi
    }
}

inline lose_p() {
    atomic {
        start_using(); assert(has_p); has_p = false;
        state = (state == P_SYSCALL -> P_RUNNING : state)
    };
    m_no_p = true
}

inline offer_idle_p() {
    if
    :: state == P_IDLE -> move(P_IDLE, P_RUNNING); start_using(); release()
    :: else
    fi
}

/* ---- The goroutine ---- */

inline rise() {
    do
    ::
#ifdef WITHOUT_FENCE_IN_RISE /* the load overtakes the store */
        seen = stopped; resting = false;
#else
        resting = false; seen = stopped;
#endif
        if
        :: seen -> seen = false; resting = true; !stopped
        :: else -> break
        fi
    od
}

inline freeze() {
    if
    :: stopped -> resting = true; rise()
    :: else
    fi
}

inline disarm() {
    timer_armed = false;
#ifndef WITHOUT_REARMING
    if
    :: MUST_MAKE_WAY && !m_announced -> timer_armed = true
    :: else
    fi
#endif
}

inline await_p() {
    disarm();
    resting = true;
    next_p;
#ifdef WITHOUT_RISING
    resting = false;
#else
    rise();
#endif
    atomic { next_p = false; has_p = true }
}

inline make_way() {
    if
    :: atomic { !has_p -> m_preempt = false; m_no_p = false; m_detached = false; waits = true;
                offer_idle_p() };
        await_p()
    :: atomic {
            has_p && rival_waits -> assert(!in_use && state == P_RUNNING);
            has_p = false; rival_waits = false; rival_has_p = true; m_preempt = false; waits = true
        };
        await_p()
    :: else -> m_preempt = false
    fi
}

inline leave() { atomic { inside = false; inside_in_memory = false } }

inline enter_past_retakes() {
    do
    ::  atomic { inside = true; inside_in_memory = true };
        if
#ifndef WITHOUT_AWAITING_RETAKE
        :: m_retake -> leave(); !m_retake
#endif
        :: else -> break
        fi
    od
}

inline attend() {
    enter_past_retakes();
    if
    :: m_freeze -> freeze()
    :: else
    fi;
    if
    :: call == PARKING && m_announced -> /* gort__syscall_end() */
        m_announced = false;
        if
        :: has_p -> move(P_SYSCALL, P_RUNNING)
        :: else -> /* end_without_p() */
            if
            :: m_detached = false
            :: m_detached = true; timer_armed = true
            :: m_detached = true /* the timer cannot be armed */
            fi
        fi
    :: else
    fi;
    if
#ifdef WITHOUT_ARMED_CHECK
    :: call == PARKING && m_detached -> call = PLAIN
#else
    :: call == PARKING && m_detached && timer_armed -> call = PLAIN /* may_stay_detached() */
#endif
    :: true
    fi;
    if
#ifndef WITHOUT_REGAINING
    :: call == PARKING && MUST_MAKE_WAY -> make_way()
#endif
    :: else
    fi
}

inline announce() {
    atomic { m_announced = true; seen = m_freeze; inside_in_memory = true }; /* one fetch_or */
    if
    :: has_p && !seen -> /* begin_without_p() */
        lose_p(); release(); assert(!scanning)
    :: true
    fi;
    seen = false
}

inline call_runtime() {
    inside = true;
    if
    :: m_preempt || m_retake || m_no_p || m_freeze || m_announced -> attend()
    :: else
    fi;
    if
    :: has_p ->
        start_using();
        if
        :: call == ANNOUNCING -> move(P_RUNNING, P_SYSCALL)
        :: else
        fi;
        in_use = false
    :: else -> assert(call != PARKING)
    fi;
    assert(!scanning);
    if
    :: call == ANNOUNCING -> announce()
    :: else
    fi;
    call = PLAIN;
    leave()
}

inline on_timer_signal() {
    enter_past_retakes();
    freeze();
    if
    :: MUST_MAKE_WAY && !m_announced -> make_way()
    :: m_detached /* it has paid for the tick, and its slice is not over */
    :: else
    fi;
    leave();
    if
    :: !MUST_MAKE_WAY || m_announced -> disarm()
    :: else
    fi
}

active proctype goroutine() {
    mtype call = PLAIN;
    bool seen;
    do
    :: !m_announced -> /* its own code */
        atomic { assert(!scanning); assert(!m_no_p || timer_armed || arming) }
    ::  if
        :: call = PLAIN
        :: call = PARKING
        :: !m_announced -> call = ANNOUNCING
        fi;
        call_runtime()
    :: timer_armed -> on_timer_signal()
    :: stopped -> enter_past_retakes(); freeze(); leave() /* the stopper's signal */
    od
}

active proctype rival() {
    do
    ::  atomic { rival_waits = true; offer_idle_p() };
        atomic { rival_has_p -> rival_has_p = false; start_using() };
        release()
    od
}

/* ---- The monitor, a displacer, a resize or a stopper ---- */

inline barrier() { inside_in_memory = inside }

inline take_p() {
    has_p; /* p->m */
    m_retake = true;
#ifndef WITHOUT_BARRIER_IN_RETAKE
    barrier();
#endif
    retaken = !inside_in_memory;
#ifndef WITHOUT_OWNER_RECHECK
    retaken = retaken && has_p;
#endif
    if
    :: retaken ->
        atomic { retaken = false; arming = true };
        lose_p();
        m_retake = false;
        release();
        if
        :: !m_announced -> timer_armed = true
        :: else
        fi;
        arming = false
    :: else -> m_retake = false
    fi
}

inline resize() {
    atomic { resizing = true; offer_idle_p() };
    do
    :: state == P_STOPPED -> break
    :: take_p()
    od;
    start_using();
    atomic { resizing = false; move(P_STOPPED, P_RUNNING); release() }
}

inline stop_world() {
    stopped = true;
    m_freeze = true;
    barrier();
    do /* has_halted() */
    :: resting -> break
#ifdef WITHOUT_INSIDE_CHECK
    :: m_announced -> break
#else
    :: !inside_in_memory ->
        if
        :: m_announced -> break
        :: else
        fi
#endif
    od;
    scanning = true;
    scanning = false;
    m_freeze = false;
    stopped = false
}

active proctype controller() {
    bool retaken;
    do
    :: take_p()
    :: has_p -> m_preempt = true; timer_armed = true /* ask_to_make_way() */
    :: resize()
    :: stop_world()
    od
}
