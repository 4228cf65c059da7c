/* wakeup.pml: who wakes whom, among spinners, idle Ms, the watcher and the monitor.
 *
 * Mirrors:  find_work(), wake_others(), go_idle(), pass_p_and_go_idle(), gort__search(),
 *           gort__wake_ps(), gort__wake_p_locked(), start_spinner_locked(), gort__last_look(),
 *           give_to_waiting_m_locked(), gort__offer_work(), gort__offer_work_on(), keep_watch(),
 *           gort__keep_watch_locked(), gort__m_idle_and_unlock(), watch_locked(),
 *           gort__timer_arm(), gort__poller_wait(), gort__watcher_interrupt(), review_idle_ps().
 *
 * Promise:  when all falls quiet, nothing that a thread with no P has queued is left, with no help
 *           from the monitor. With its help, no other G is left and no timer is left unfired either.
 *           And it does fall quiet: no Ms go on waking each other while work waits.
 * Bounds:   2 Ps and 2 Ms. The second M is made only on request. One goroutine may run for ever. A
 *           thread with no P does one of these: it readies two Gs; it readies one, which readies
 *           another or arms a timer; it arms a timer; or it readies one and then queues itself,
 *           holding a lock of libc's without which no thread can be made.
 * Ordering: a section under sched.lock is one step. A store that has no fence after it is shown
 *           after the load that may overtake it. */

#define PS 2
#define MS 2
#define NOBODY 255

/* Times. The timer is due as soon as anybody looks. */
#define UNWATCHED 0
#define SOON 1
#define NEVER 2

byte outside;     /* the Gs in the lanes that were put there by a thread with no P */
bool owned;       /* one that a P's owner put there */
bool with_thread; /* one that waits with its thread */
bool p_is_coming; /* an M has found that one, and is about to give it its P */
bool timer, libc_is_locked, may_add, may_hog = true;

bool thread_wanted, spare_wanted, monitor_asleep, interrupted;
byte idle_ps = PS, spinners, watcher = NOBODY, watching_until = UNWATCHED;
bool listed[MS], next_p[MS], spinning[MS];

#define me _pid
#define ANY_WORK (outside > 0 || owned || with_thread)
#define HAS_IDLE_M (listed[0] || listed[1] || (watcher != NOBODY && !next_p[watcher]))

ltl work_gets_done { <> [] (outside == 0 && !owned && !with_thread && !timer) }

inline take_idle_p_locked() {
    idle_ps--;
#ifndef WITHOUT_WAKING_MONITOR
    monitor_asleep = false
#endif
}

inline give_p_to_spinner_locked(m) { take_idle_p_locked(); next_p[m] = true; spinning[m] = true }

inline start_spinner_locked() {
    if
    :: listed[0] -> listed[0] = false; give_p_to_spinner_locked(0)
    :: listed[1] -> listed[1] = false; give_p_to_spinner_locked(1)
    :: else -> give_p_to_spinner_locked(watcher); interrupted = true
    fi
}

inline wake_p_locked() {
    if
    :: idle_ps > 0 && spinners == 0 && HAS_IDLE_M -> start_spinner_locked(); spinners++
    :: idle_ps > 0 && spinners == 0 && !HAS_IDLE_M ->
        thread_wanted = true; spare_wanted = true; monitor_asleep = false;
        if
#ifndef WITHOUT_GIVING_TO_WAITING
        :: with_thread -> with_thread = false; take_idle_p_locked()
#endif
        :: else
        fi
    :: else
    fi
}

/* Its callers only set `wakes`, so that few copies of this are compiled. The spinner is counted
 * before it exists. */
inline wake_p_if_asked() {
    if
    :: atomic { wakes && spinners == 0 -> wakes = false; spinners = 1 };
        d_step {
            if
            :: idle_ps > 0 && HAS_IDLE_M -> start_spinner_locked()
            :: else ->
#ifndef WITHOUT_TAKING_BACK
                spinners--;
#endif
#ifndef WITHOUT_WAKING_AFTER_TAKING_BACK
                wake_p_locked()
#endif
            fi
        }
    :: atomic { else -> wakes = false }
    fi
}

inline keep_watch_locked() {
    if
    :: idle_ps > 0 && watcher == NOBODY -> wake_p_locked()
    :: idle_ps > 0 && watcher != NOBODY && SOON < watching_until -> interrupted = true
    :: else
    fi
}

inline keep_watch() {
    if
    :: atomic { watching_until == NEVER -> watching_until = SOON };
#ifndef WITHOUT_INTERRUPT_AFTER_LOWERING
        interrupted = true
#endif
    :: atomic { watching_until == UNWATCHED -> wakes = true }
    :: watching_until == SOON
    fi
}

inline last_look() {
    if
    :: spinners == 0 ->
        if
        :: atomic { idle_ps > 0 && ANY_WORK -> wakes = true }
        :: idle_ps > 0 && !ANY_WORK && timer -> keep_watch()
        :: else
        fi
    :: else
    fi;
    wake_p_if_asked()
}

inline stop_spinning() {
    spinners = spinners - spinning[me];
    spinning[me] = false
}

inline take_p_as_spinner_locked() { give_p_to_spinner_locked(me); spinners++ }

/* One round of the loop in gort__m_idle_and_unlock(), as far as the release of the lock. */
inline choose_role_locked() {
    if
    :: !next_p[me] && idle_ps > 0 && thread_wanted -> thread_wanted = false; take_p_as_spinner_locked()
    :: !next_p[me] && idle_ps > 0 && !thread_wanted && watcher == NOBODY ->
        watcher = me; watching_until = NEVER
    :: next_p[me]
    :: else -> thread_wanted = false; listed[me] = true
    fi
}

inline stop_watching() {
    d_step {
        watcher = NOBODY; watching_until = UNWATCHED;
        if
        :: seen && !next_p[me] && idle_ps > 0 -> take_p_as_spinner_locked()
        :: else
        fi;
        seen = false;
        choose_role_locked()
    }
}

/* Its calls to gort__wake_ps() and gort__keep_watch() only save time, and are left out. */
inline wake_others() {
#ifdef WITHOUT_LOWERING_FIRST
    seen = ANY_WORK;
    d_step { seen = seen && spinning[me] && spinners == 1; stop_spinning() };
#else
    d_step { seen = spinning[me] && spinners == 1; stop_spinning() };
#endif
    if
#ifndef WITHOUT_HAND_OVER
    :: atomic { seen && idle_ps > 0 && ANY_WORK -> seen = false; wakes = true }
#endif
    :: atomic { else -> seen = false }
    fi;
    wake_p_if_asked()
}

#define SPINNER_WANTED (idle_ps > 0 && spinners == 0 && !thread_wanted)

inline run_goroutine() {
    if
    :: atomic { may_add -> may_add = false; seen = SPINNER_WANTED };
        if
        :: atomic { seen -> seen = false; owned = true; wakes = true }
        :: atomic { seen -> seen = false; timer = true }; keep_watch()
        :: atomic { !seen -> owned = true }
        :: atomic { !seen -> timer = true }
        fi;
        wake_p_if_asked()
    :: !may_add
    fi;
    if
    :: atomic { may_hog -> may_hog = false }; goto for_ever
    :: goto find_work
    fi
}

active [MS] proctype machine() {
    bool seen, wakes, passes;
end_unmade:
    atomic { me == 0 || (spare_wanted && !libc_is_locked) -> choose_role_locked() };
idle:
    do
    :: atomic { watcher != me && next_p[me] -> next_p[me] = false; break }
    :: else ->
        if
        :: watcher == me -> seen = timer; watching_until = (seen -> SOON : NEVER)
        :: else
        fi;
#ifndef WITHOUT_LAST_LOOK
        last_look();
#endif
        if
        :: watcher == me ->
#ifdef WITHOUT_EARLY_INTERRUPT /* one that comes before the wait is forgotten */
            interrupted = false;
#endif
end_watch:
            atomic { interrupted || seen -> interrupted = false };
            stop_watching()
        :: else ->
end_sleep:
            next_p[me] /* the note */
        fi
    od;

find_work: /* It may or may not become a spinner, and only a spinner is sure to find anything. */
    if
    :: atomic { timer -> timer = false }
    :: atomic { outside > 0 -> outside-- }
    :: atomic { owned -> owned = false }
    :: atomic { with_thread -> with_thread = false; passes = true; p_is_coming = true }
    :: atomic { !spinning[me] -> spinning[me] = true; spinners++ }; goto find_work
    :: !spinning[me] || !(ANY_WORK || timer) ->
        d_step { /* go_idle() */
            idle_ps++;
            stop_spinning();
            choose_role_locked()
        };
        goto idle
    fi;
    wake_others();
    if
    :: d_step { passes -> passes = false; p_is_coming = false; choose_role_locked() }; goto idle
    :: !passes -> run_goroutine()
    fi;
for_ever:
    skip
}

inline queue_from_outside(count) {
#ifdef WITHOUT_FENCE_IN_PUBLISHING
    wakes = idle_ps > 0 && spinners == 0; count++;
#else
    count++; wakes = idle_ps > 0;
#endif
    wake_p_if_asked()
}

active proctype thread_without_p() {
    bool wakes, queues_two;
    if
    :: queues_two = true
    :: may_add = true; spare_wanted = true
    :: libc_is_locked = true
    :: timer = true; d_step { keep_watch_locked() }; goto done
    fi;
    do
    :: queue_from_outside(outside);
        if
        :: atomic { queues_two -> queues_two = false }
        :: else -> break
        fi
    od;
    if
    :: libc_is_locked ->
        queue_from_outside(with_thread);
        atomic { !with_thread && !p_is_coming -> libc_is_locked = false };
        idle_ps++; /* it blocks, and its P is handed off */
        last_look()
    :: else
    fi;
done:
    skip
}

inline review_idle_ps() {
#ifndef WITHOUT_BACKSTOP
    last_look();
#endif
    monitor_asleep = idle_ps == PS && !thread_wanted && !ANY_WORK
}

/* It makes one pass at any moment, and another whenever nobody else can move (`timeout`). */
active proctype monitor() {
    bool early = true, wakes;
    byte passes;
    do
    :: atomic {
            if
            :: early -> early = false
            :: timeout ->
                assert(outside == 0 && !with_thread);
                if
                :: !owned && !timer -> break
                :: else -> assert(!monitor_asleep && passes < 3); passes++
                fi
            fi;
            review_idle_ps()
        }
    od
}
