/* monitor.c: the monitor's loop. It makes a pass over all the Ps, to do what their own Ms are not
 * doing, and sleeps until the next.
 *
 * make_pass() lists the duties. The monitor has no P and runs no goroutine, so it goes on when
 * every M is in a loop or blocked. */
#include "sched/monitor/monitor.h"

#include "sched/event/poller.h"
#include "sched/event/timer.h"
#include "sched/monitor/shortage.h"
#include "sched/monitor/stall.h"
#include "sched/policy/verdict.h"
#include "sched/proc/detached.h"
#include "sched/proc/idle.h"
#include "sched/proc/priority.h"
#include "sched/proc/ready.h"
#include "sched/proc/world.h"
#include "sched/state/cache.h"
#include "sched/state/service.h"

struct monitor {
    struct g self; /* with no M, so that what it wakes may go to any P */
    int64_t sleep, due;
    uint64_t switches; /* of all Ps at the last pass */
    struct shortage shortage;
    bool was_idle;
    bool looked_twice;
};

/* Polls and fires timers for Ps whose threads are all in long turns, or blocked. */
static void gather_neglected(struct monitor *monitor, int64_t now) {
    struct g_list woken = {0};
    if (gort__poller_is_unattended(now - POLL_PATIENCE)) {
        gort__poller_poll(now, &woken);
    }
    FOR_EACH_ACTIVE_P(p) {
        while (gort__timers_next(&p->timers) < now - TIMER_PATIENCE) {
            gort__timers_run(&monitor->self, &p->timers, now, &woken);
        }
    }
    gort__ready_all(&monitor->self, &woken);
}

/* Makes up for the wake-ups that idle.h allows to be missed. */
static void employ_idle_ps(void) {
    FOR_EACH_ACTIVE_P(p) {
        if (gort__p_state(p) == P_IDLE && p->id != 0 && !gort__p_has_work(p) &&
            gort__timers_next(&p->timers) == NEVER) {
            gort__sched_lock();
            gort__p_update_activity_locked(p);
            gort__sched_unlock();
        }
    }
    gort__last_look();
}

/* Returns whether no goroutine ran for a whole pass. If so, the next to run wakes the monitor. */
static bool review_idle_ps(struct monitor *monitor) {
    uint64_t switches = gort__switch_count();
    bool none_ran = switches == monitor->switches;
    monitor->switches = switches;
    if (load_relaxed(&gort__sched.idle_p_count) == 0 &&
        load_relaxed(&gort__sched.displaceable_count) == 0) {
        return false;
    }
    employ_idle_ps();
    if (!none_ran) {
        return false;
    }
    gort__sched_lock();
    bool idle = load_relaxed(&gort__sched.idle_p_count) == gort__proc_count() &&
                !load_relaxed(&gort__sched.thread_wanted) && !gort__sched.throttled.first &&
                !gort__all_work() && load_relaxed(&gort__sched.displaced_at) == 0;
    if (idle) {
        gort__flush_idle_caches_locked();
    }
    store_relaxed(&gort__sched.monitor_asleep, idle);
    gort__sched_unlock();
    return idle;
}

static int64_t tick_services(struct monitor *monitor, int64_t now, bool idle) {
    int64_t next = NEVER;
    for (const struct service *const *service = gort__services; *service; service++) {
        if ((*service)->tick) {
            next = gort__earlier(next, (*service)->tick(&monitor->self, now, idle));
        }
    }
    return next;
}

/* Returns how long to sleep while some P is at work. */
static int64_t pace(struct monitor *monitor, struct stall_report report) {
    monitor->sleep = gort__monitor_sleep(monitor->was_idle ? 0 : monitor->sleep, report.handed_off,
                                         gort__options.slice_ns);
    monitor->looked_twice = report.look_again && !monitor->looked_twice;
    return monitor->looked_twice ? SHORTEST_SLEEP : monitor->sleep;
}

/* Returns when the next pass is due. */
static int64_t make_pass(struct monitor *monitor) {
    int64_t now = gort__os_now();
    gather_neglected(monitor, now);
    gort__priorities_review(now);
    struct stall_report report = gort__relieve_stalls(now);
    report.due = gort__earlier(
        report.due, gort__detached_release(now, now > monitor->due ? now - monitor->due : 0));
    gort__shortage_review(&monitor->shortage, now);
    bool idle = review_idle_ps(monitor);
    int64_t next = tick_services(monitor, now, idle);
    if (!idle) {
        now = gort__os_now();
        next = gort__earlier(gort__earlier(next, report.due), now + pace(monitor, report));
    }
    monitor->was_idle = idle;
    return next;
}

void *gort__monitor(void *unused) {
    gort__os_thread_name("gort-monitor");
    gort__os_thread_slack(SHORTEST_SLEEP / 2);
    struct monitor monitor = {.due = NEVER, .was_idle = true};
    while (!atomic_load(&gort__sched.exiting)) {
        gort__world_acquire_for_monitor();
        monitor.due = make_pass(&monitor);
        gort__world_release();
        gort__note_sleep(&gort__sched.monitor_note, monitor.due);
    }
    return unused;
}
