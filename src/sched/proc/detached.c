/* detached.c: the budget of CPU time for detached goroutines.
 *
 * It is kept as one time, `spent_until`. Each kernel tick that a detached thread uses moves that
 * forward, and a thread must wait while it is too far ahead of the clock. */
#include "sched/proc/detached.h"

#include "os/cpus.h"
#include "sched/policy/supply.h"
#include "sched/proc/idle.h"
#include "sched/proc/sleep.h"
#include "sched/state/span.h"

/* How far ahead the budget may be spent. */
#define BURST SLOWEST_KERNEL_TICK
#define RECOUNT_INTERVAL SECOND

static struct {
    /* The monitor's. */
    int64_t recount_at;
    bool any_throttled;
    _Atomic int cpus;
    _Atomic int64_t kernel_tick;

    /* Under sched.lock. */
    _Atomic int64_t last_caught; /* 0 until a thread has been, which is also read without it */
    int64_t spent_until;
    int64_t lateness; /* a moving average of the monitor's */
} budget;

/* It reads files, so it is done only while there is a use for the figures. */
static void recount(int64_t now, int64_t last_caught) {
    if (last_caught >= budget.recount_at) {
        budget.recount_at = now + RECOUNT_INTERVAL;
        store_relaxed(&budget.kernel_tick, gort__os_kernel_tick());
        store_release(&budget.cpus, gort__os_cpu_count(""));
    }
}

/* The first thread ever to be caught waits until the monitor has counted the CPUs. */
static bool spend_locked(int64_t now) {
    GORT_ASSERT_SCHED_LOCKED();
    if (budget.spent_until > now + BURST || load_acquire(&budget.cpus) == 0) {
        return false;
    }
    int64_t quarters = gort__detached_allowance(gort__proc_count(), gort__busy_p_count(),
                                                load_relaxed(&budget.cpus), budget.lateness);
    budget.spent_until = (budget.spent_until > now ? budget.spent_until : now) +
                         4 * load_relaxed(&budget.kernel_tick) / quarters;
    return true;
}

bool gort__detached_pay(struct m *m) {
    gort__g_note_blocked(load_relaxed(&m->g),
                         m->detached_for > 0 && gort__os_thread_sleeps() != m->sleeps_seen);
    int64_t now = gort__os_now();
    gort__sched_lock();
    store_relaxed(&budget.last_caught, now);
    bool goes_on = !gort__sched.throttled.first && spend_locked(now);
    if (!goes_on) {
        gort__g_list_append(&gort__sched.throttled, load_relaxed(&m->g));
        gort__wake_monitor_locked();
    }
    gort__sched_unlock();
    if (!goes_on) {
        gort__m_sleep(m, NEVER);
    }
    m->sleeps_seen = gort__os_thread_sleeps();
    m->detached_for += load_relaxed(&budget.kernel_tick);
    return m->detached_for < gort__options.slice_ns;
}

bool gort__detached_are_throttled(void) {
    return budget.any_throttled;
}

int64_t gort__detached_release(int64_t now, int64_t lateness) {
    int64_t last_caught = load_relaxed(&budget.last_caught);
    if (last_caught == 0) {
        return NEVER;
    }
    recount(now, last_caught);
    gort__sched_lock();
    budget.lateness += (gort__earlier(lateness, 4 * LATE_MONITOR) - budget.lateness) / 8;
    /* Those let go of late have not used their time. They may be waiting for one that is held. */
    if (now - load_relaxed(&budget.last_caught) > BURST) {
        budget.spent_until = now;
    }
    while (gort__sched.throttled.first && spend_locked(now)) {
        gort__m_give_p_locked(gort__g_list_take(&gort__sched.throttled)->m, NULL);
    }
    budget.any_throttled = gort__sched.throttled.first != NULL;
    int64_t due = budget.any_throttled ? budget.spent_until - BURST / 2 : NEVER;
    gort__sched_unlock();
    return due;
}
