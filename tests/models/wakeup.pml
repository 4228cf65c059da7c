/* wakeup.pml: who wakes whom, among spinners, idle Ms, the watcher and the monitor.
 *
 * Mirrors:  find_work(), delegate(), go_idle(), gort__search(), gort__wake_p_locked(),
 *           gort__offer_work(), queue_globally(), gort__m_idle_and_unlock(), watch_locked(),
 *           gort__keep_watch_locked(), gort__timer_arm(), gort__poller_wait(),
 *           gort__watcher_interrupt(), mind_idle_ps(), gort__p_take_idle_locked().
 *
 * Promise:  when all falls quiet, the global queue is empty, with no help from the monitor. With
 *           its help, no G is left in a P's queue and no timer is left unfired either. And it
 *           does fall quiet: no Ms go on waking each other while work waits.
 * Bounds:   2 Ps, and 2 Ms that may be slow to start. A plain thread readies two Gs and arms a
 *           timer. One goroutine may ready another, and one may run for ever.
 * Ordering: a section under sched.lock is one step, unless its order is the point. A store that has
 *           no fence after it is shown after the load that may overtake it. */

#define PS 2
#define MS 2
#define NOBODY 255

/* Times. The timer is due as soon as anybody looks. */
#define UNWATCHED 0
#define SOON 1
#define NEVER 2

byte global, in_ps; /* how many Gs are in the global queue, and in those of the Ps */
bool timer;
bool may_ready = true, may_hog = true;

bool locked, thread_wanted, monitor_asleep, interrupted;
byte idle_ps = PS, spinners, watcher = NOBODY, watching_until = UNWATCHED;
bool listed[MS], next_p[MS], spinning[MS];

ltl work_gets_done { <> [] (global == 0 && in_ps == 0 && !timer) }

#define me _pid
#define ANY_WORK (global + in_ps > 0)
#define SPINNER_WANTED (idle_ps > 0 && spinners == 0 && !thread_wanted)

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

inline take_p_as_spinner_locked(m) {
    d_step {
        idle_ps--; next_p[m] = true; spinning[m] = true; spinners++;
#ifndef WITHOUT_WAKING_MONITOR
        monitor_asleep = false
#endif
    }
}

/* `none_spins` is the caller's reading of the count of spinners. */
inline wake_p_locked_if(none_spins) {
    if
    :: idle_ps > 0 && none_spins ->
        atomic {
            if
            :: listed[0] -> listed[0] = false; take_p_as_spinner_locked(0)
            :: listed[1] -> listed[1] = false; take_p_as_spinner_locked(1)
            :: else ->
                if
                :: watcher != NOBODY && !next_p[watcher] ->
                    take_p_as_spinner_locked(watcher); interrupted = true
                :: else -> thread_wanted = true; monitor_asleep = false
                fi
            fi
        }
    :: else
    fi
}

inline wake_p_locked() { wake_p_locked_if(spinners == 0) }
inline wake_p() { atomic { lock(); wake_p_locked(); unlock() } }

inline keep_watch_locked(is_armed) {
    if
    :: is_armed && idle_ps > 0 && watcher == NOBODY -> wake_p_locked()
    :: is_armed && idle_ps > 0 && watcher != NOBODY && SOON < watching_until -> interrupted = true
    :: else
    fi
}

inline watch_locked() {
    atomic {
        watcher = me;
#ifndef WITHOUT_NEVER_FIRST
        watching_until = NEVER;
#endif
        unlock()
    };
    seen = timer;
    watching_until = (seen -> SOON : NEVER);
#ifdef WITHOUT_EARLY_INTERRUPT /* one that comes before the wait is forgotten */
    interrupted = false;
#endif
end_watch:
    interrupted || seen; /* the wait */
    interrupted = false;
    atomic {
        lock();
        watcher = NOBODY; watching_until = UNWATCHED;
        if
        :: seen && !next_p[me] && idle_ps > 0 -> take_p_as_spinner_locked(me)
        :: else
        fi;
        seen = false
    }
}

inline idle_and_unlock() {
    do
    :: next_p[me] -> break
    :: else ->
        if
#ifndef WITHOUT_THREAD_WANTED
        :: idle_ps > 0 && thread_wanted -> thread_wanted = false; take_p_as_spinner_locked(me)
#endif
        :: idle_ps > 0 && !thread_wanted && watcher == NOBODY -> watch_locked()
        :: else ->
            atomic { thread_wanted = false; listed[me] = true; unlock() };
end_sleep:
            atomic { next_p[me] && !locked -> lock() } /* the note */
        fi
    od;
    atomic { next_p[me] = false; unlock() }
}

inline stop_spinning() {
    d_step {
        was_last = spinning[me] && spinners == 1;
        spinners = spinners - spinning[me];
        spinning[me] = false
    }
}

/* It may or may not become a spinner, and only a spinner is sure to find a G in a P's queue. */
inline search() {
    if
    :: atomic { timer -> timer = false }; goto found
    :: else
    fi;
    if
    :: atomic { global > 0 -> global-- }; goto found
    :: else
    fi;
    if
    :: d_step { !spinning[me] -> spinning[me] = true; spinners++ }
    :: true
    fi;
    if
    :: atomic { in_ps > 0 -> in_ps-- }; goto found
    :: in_ps == 0 || !spinning[me]
    fi
}

/* Its call to gort__keep_watch() only saves time, and is left out. */
inline delegate() {
#ifdef WITHOUT_LOWERING_FIRST
    seen = ANY_WORK; stop_spinning();
#else
    stop_spinning(); seen = ANY_WORK;
#endif
    if
#ifndef WITHOUT_HAND_OVER
    :: was_last && seen && idle_ps > 0 -> wake_p()
#endif
    :: else
    fi;
    atomic { was_last = false; seen = false }
}

inline run_goroutine() {
    if
    :: atomic { may_ready -> may_ready = false; seen = SPINNER_WANTED };
        in_ps++;
        if
        :: seen -> seen = false; wake_p()
        :: else
        fi
    :: true
    fi;
    if
    :: atomic { may_hog -> may_hog = false }; goto for_ever
    :: true
    fi
}

active [MS] proctype machine() {
    bool seen, was_last;
    lock();
idle:
    idle_and_unlock();
find_work:
    search();

    /* go_idle() */
    seen = timer;
    atomic { lock(); idle_ps++ };
    atomic { stop_spinning(); was_last = false };
    if
#ifndef WITHOUT_LAST_LOOK
    :: spinners == 0 && ANY_WORK -> take_p_as_spinner_locked(me)
#endif
    :: else ->
        if
        :: watcher != NOBODY -> keep_watch_locked(seen)
        :: else
        fi
    fi;
    seen = false;
    goto idle;

found:
    delegate();
    run_goroutine();
    goto find_work;
for_ever:
    skip
}

active proctype plain_thread() {
    byte readied;
    bool armed, seen;
    do
    :: atomic { readied < 2 && !locked -> readied++; lock() };
#ifdef WITHOUT_FENCE_IN_PUBLISHING
        seen = spinners == 0; global++; wake_p_locked_if(seen);
#else
        global++; wake_p_locked();
#endif
        unlock()
    :: atomic { !armed -> armed = true; timer = true };
        atomic { lock(); keep_watch_locked(true); unlock() }
    :: atomic { readied = 0; armed = false; break }
    od
}

inline mind_idle_ps() {
#ifndef WITHOUT_BACKSTOP
    if
    :: ANY_WORK -> wake_p_locked()
    :: else
    fi;
    keep_watch_locked(timer);
#endif
    monitor_asleep = idle_ps == PS && !thread_wanted
}

/* It makes one pass at any moment, and another whenever nobody else can move (`timeout`). */
active proctype monitor() {
    bool early = true;
    byte passes;
    do
    :: atomic { early && !locked -> early = false; mind_idle_ps() }
    :: atomic {
            timeout -> assert(global == 0);
            if
            :: in_ps == 0 && !timer -> break
            :: else -> assert(!monitor_asleep && passes < 3); passes++; mind_idle_ps()
            fi
        }
    od
}
