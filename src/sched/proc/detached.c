#include "sched/proc/detached.h"

#include "os/cpus.h"
#include "sched/proc/idle.h"
#include "sched/proc/sleep.h"

/* How far ahead the budget may be spent. It spans a tick of the slowest kernel. */
#define BURST (10 * MILLISECOND)
/* If the monitor waits this long for a CPU, so does every thread that is given a P. */
#define CROWDED (300 * MICROSECOND)
#define RECOUNT_INTERVAL SECOND

static struct {
    /* The monitor's. */
    int64_t recount_at;
    bool any_throttled;
    _Atomic int cpus;
    _Atomic int64_t kernel_tick;

    /* Under sched.lock. */
    int64_t spent_until, last_caught;
    int64_t lateness; /* a moving average of the monitor's */
} budget;

void gort__detached_prepare(int64_t now) {
    if (now >= budget.recount_at) {
        budget.recount_at = now + RECOUNT_INTERVAL;
        store_relaxed(&budget.cpus, gort__os_cpu_count(""));
        store_relaxed(&budget.kernel_tick, gort__os_kernel_tick());
    }
}

/* In quarters of a CPU: those that are free, but at least a quarter as much as the Ps could use. */
static int64_t rate_locked(void) {
    int64_t procs = gort__proc_count();
    int64_t cpus = load_relaxed(&budget.cpus);
    int64_t free = gort__earlier(6 * procs, 4 * cpus) - 4 * (int64_t)gort__busy_p_count();
    int64_t least = gort__earlier(procs, cpus);
    return free > least && budget.lateness < CROWDED ? free : least;
}

static bool spend_locked(int64_t now) {
    if (budget.spent_until > now + BURST) {
        return false;
    }
    budget.spent_until = (budget.spent_until > now ? budget.spent_until : now) +
                         4 * load_relaxed(&budget.kernel_tick) / rate_locked();
    return true;
}

bool gort__detached_pay(struct m *m) {
    store_relaxed(&load_relaxed(&m->g)->keeps_blocking,
                  m->detached_for > 0 && gort__os_thread_sleeps() != m->sleeps_seen);
    int64_t now = gort__os_now();
    gort__sched_lock();
    budget.last_caught = now;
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
    if (budget.recount_at == 0) {
        return NEVER;
    }
    gort__sched_lock();
    budget.lateness += (gort__earlier(lateness, 4 * CROWDED) - budget.lateness) / 8;
    /* Those let go of late have not used their time. They may be waiting for one that is held. */
    if (now - budget.last_caught > BURST) {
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
