/* shortage.c: lends out the reserve of threads, and warns when goroutines wait long for one.
 *
 * A program may need every thread that its limit allows, so the reserve cannot be kept for ever.
 * When no new goroutine has been able to start for a while, one thread is lent. The loan lasts
 * until threads have been plentiful again for some time. */
#include "sched/monitor/shortage.h"

#include "sched/event/poller.h"
#include "sched/policy/supply.h"
#include "sched/proc/idle.h"
#include "sched/proc/threads.h"

#define WORTH_A_WARNING (3 * SECOND)
#define CALM (5 * SECOND)

struct thread_uses {
    int blocked, preempted, locked, running;
};

/* What other threads are doing may change as it is read, which a report can bear. */
static struct thread_uses count_uses(void) {
    struct thread_uses uses = {0};
    FOR_EACH_M(m) {
        const struct g *g = load_relaxed(&m->g);
        if (load_relaxed(&m->thread_id) == 0) {
            continue;
        }
        if (g == &m->g0) {
            uses.locked += load_relaxed(&m->awaits_tied);
        } else if (load_relaxed(&m->p)) {
            uses.running++;
        } else if (load_relaxed(&m->attention) & M_NO_P) {
            uses.blocked++;
        } else {
            uses.preempted++;
        }
    }
    return uses;
}

bool gort__every_thread_is_locked(void) {
    if (!gort__threads_at_limit() || gort__threads_are_ending() ||
        load_relaxed(&gort__sched.idle_m_count) > 0 || gort__busy_p_count() > 0 ||
        !gort__any_work(0)) {
        return false;
    }
    return count_uses().locked == gort__threads_m_count();
}

static void warn(int64_t waited) {
    struct thread_uses uses = count_uses();
    gort__warn(
        "goroutines have waited %ld s for a thread, and %s: %d are blocked in calls, %d hold "
        "preempted goroutines, %d are locked to parked ones and %d are running",
        waited / SECOND,
        gort__threads_at_limit() ? "gort_set_max_threads allows no more" : "no more can be created",
        uses.blocked, uses.preempted, uses.locked, uses.running);
}

void gort__shortage_review(struct shortage *shortage, int64_t now) {
    if (likely(gort__threads_are_plentiful())) {
        if (now - shortage->last_short >= CALM) {
            gort__threads_end_loans();
            shortage->warned = false;
        }
        shortage->since = 0;
        return;
    }
    if (shortage->since != 0 && gort__threads_at_limit()) {
        add_owned(&gort__sched.time_at_limit, (uint64_t)(now - shortage->last_short));
    }
    shortage->last_short = now;
    uint32_t waiting = gort__all_work();
    bool new_ones_wait = !gort__threads_can_spare(1) && (waiting & LANES_STARTING);
    bool any_waits =
        load_relaxed(&gort__sched.idle_m_count) == 0 && (waiting & ~LANES_WITH_THREADS);
    uint64_t progress = 0;
    FOR_EACH_P(p) {
        progress += load_relaxed(new_ones_wait ? &p->starts : &p->ticks);
    }
    if (!new_ones_wait && !any_waits) {
        shortage->since = 0;
    } else if (shortage->since == 0 || progress != shortage->progress) {
        shortage->since = now;
        shortage->progress = progress;
    } else if (new_ones_wait &&
               gort__is_lent(gort__threads_in_reserve(), now - shortage->since,
                             gort__next_timer() != NEVER || gort__poller_in_use())) {
        gort__threads_lend_one();
        shortage->since = now;
    } else if (now - shortage->since >= WORTH_A_WARNING && !shortage->warned) {
        shortage->warned = true;
        warn(now - shortage->since);
    }
}
