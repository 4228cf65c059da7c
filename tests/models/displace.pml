/* displace.pml: taking a P from background work, and hiding the rest of that work meanwhile.
 *
 * Mirrors:  gort__displace_soon(), gort__displace(), gort__displaced(), gort__displacement_end(),
 *           give_up_on_displaced(), clear_requests(), watch_locked(), gort__keep_watch_locked(),
 *           review_idle_ps().
 *
 * Promise:  a request or a timer is served with no signal and no help from the monitor. No more than
 *           one thread computes without a P. With the monitor's help, background work is never left
 *           waiting beside an idle P.
 * Bounds:   one P, two background goroutines that never end, two requests and a timer. A displaced
 *           goroutine may block for good. One process stands for the idle Ms.
 * Ordering: a section under sched.lock is one step, and so is a tick. A request that arrives
 *           during a tick may have to wait for the monitor, which is not shown. */

#define GS 2
#define me _pid

mtype = { IDLE, BUSY, DISPLACEABLE };
mtype p = IDLE;
byte holder; /* of a displaceable P */

mtype = { QUEUED, ON_P, COMPUTING, STOPPED };
mtype g[GS] = QUEUED;
bool m_displaced[GS];

bool request, timer, spinner = true, displace_wanted, has_watcher, monitor_asleep;
byte displaced_count;

#ifdef WITHOUT_HIDING
#define IS_SEEN(i) (g[i] == QUEUED)
#else
#define IS_SEEN(i) (g[i] == QUEUED && displaced_count == 0)
#endif
#define ANY_WORK (request || IS_SEEN(0) || IS_SEEN(1))

inline wake_p() { spinner = spinner || (p == IDLE && ANY_WORK) }

inline displacement_end() {
    atomic {
        assert(displaced_count > 0); displaced_count--;
#ifndef WITHOUT_WAKING_AT_END
        wake_p()
#endif
    }
}

/* Whoever clears the flag ends the displacement. */
inline clear_flag_if(is_due, i) {
    if
#ifdef WITHOUT_EXCHANGE
    :: is_due && m_displaced[i] -> m_displaced[i] = false; displacement_end()
#else
    :: atomic { is_due && m_displaced[i] -> m_displaced[i] = false }; displacement_end()
#endif
    :: !is_due || !m_displaced[i]
    fi
}

/* One that is displaced stops computing, in a call that blocks or in the signal's handler. */
active [GS] proctype background() {
end:
    do
    :: atomic { g[me] == COMPUTING -> g[me] = STOPPED };
        if
        :: clear_flag_if(true, me); atomic { g[me] = QUEUED; wake_p() }
        :: break
        fi
    od
}

inline run_background(i) {
    g[i] = ON_P; holder = i; p = DISPLACEABLE;
#ifdef WITHOUT_WATCHER_FOR_DISPLACEABLE
    has_watcher = false
#else
    has_watcher = true
#endif
}

inline tick() {
    atomic {
        request = false; timer = false; spinner = false;
        if
        :: IS_SEEN(0) -> run_background(0)
        :: IS_SEEN(1) -> run_background(1)
        :: else -> p = IDLE; has_watcher = true
        fi
    }
}

active proctype idle_m() {
end:
    do
    :: atomic { p == IDLE && (spinner || (has_watcher && timer)) -> p = BUSY; monitor_asleep = false };
        tick()
    :: atomic { p == DISPLACEABLE && has_watcher && timer ->
                displace_wanted = true; has_watcher = false }
    :: atomic { p == DISPLACEABLE && displace_wanted ->
            displace_wanted = false; p = BUSY;
            displaced_count++; m_displaced[holder] = true; g[holder] = COMPUTING;
            assert(g[1 - holder] != COMPUTING)
        };
        tick()
    od
}

inline send_request() {
    request = true;
    atomic {
        wake_p();
#ifndef WITHOUT_DISPLACE_SOON
        displace_wanted = displace_wanted || p == DISPLACEABLE
#endif
    }
}

active proctype plain_thread() {
    send_request();
    send_request();
    if
    :: timer = true
    :: true
    fi
}

inline review_idle_ps() {
#ifdef WITHOUT_STAYING_AWAKE
    monitor_asleep = p == IDLE && !ANY_WORK
#else
    monitor_asleep = p == IDLE && !ANY_WORK && displaced_count == 0
#endif
}

inline give_up_on(i) {
#ifdef WITHOUT_GIVING_UP
    skip
#else
    clear_flag_if((g[i] == STOPPED), i)
#endif
}

inline make_pass() { give_up_on(0); give_up_on(1); review_idle_ps() }

/* It makes one pass at any moment, and another whenever nobody else can move (`timeout`). */
active proctype monitor() {
    byte passes;
    make_pass();
    do
    :: timeout ->
        assert(!request && !timer);
        if
        :: p == IDLE && (g[0] == QUEUED || g[1] == QUEUED) ->
            assert(!monitor_asleep && passes < 3); passes++; make_pass()
        :: else -> break
        fi
    od
}
