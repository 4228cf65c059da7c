/* gather.c: what a P brings into its lanes at a tick. */
#include "sched/loop/gather.h"

#include "sched/event/poller.h"
#include "sched/event/timer.h"
#include "sched/goroutine/late_spawn.h"
#include "sched/loop/steal.h"
#include "sched/policy/late_spawn.h"
#include "sched/policy/spread.h"
#include "sched/proc/ready.h"

void gort__gather_timers(struct m *m, struct timers *timers, int64_t now) {
    while (unlikely(gort__timers_next(timers) <= now)) {
        struct g_list woken = {0};
        gort__timers_run(&m->g0, timers, now, &woken);
        gort__ready_all(&m->g0, &woken);
    }
}

static bool has_foreground_work(const struct p *p) {
    return gort__p_lanes_from(p, PRIORITY_NORMAL) != 0;
}

static void visit(struct m *m, struct p *p, struct p *other, int64_t now) {
    gort__gather_timers(m, &other->timers, now - TIMER_GRACE);
    bool is_busy = gort__p_has_work(p); /* otherwise a search follows */
    enum priority least =
        gort__helps_from(load_relaxed(&gort__sched.thread_wanted) && gort__p_state(other) == P_IDLE,
                         is_busy && !has_foreground_work(p));
    if (least != PRIORITY_COUNT && gort__p_lanes_from(other, least)) {
        gort__steal_patiently(p, &other, 1, least);
    }
    if (is_busy) {
        gort__even_out(p, other, now);
    }
}

void gort__gather(struct m *m, struct p *p, int64_t now, int64_t span) {
    gort__gather_timers(m, &p->timers, now);
    if (gort__late_spawns_wait(&p->late_spawns) &&
        gort__late_spawns_are_due(has_foreground_work(p))) {
        gort__late_spawns_start(&m->g0, p);
    }
    int others = gort__proc_count() - 1;
    for (int visits = gort__visits_after(span, others); visits > 0; visits--) {
        struct p *other = gort__next_active_p(&p->neighbour);
        other = other != p ? other : gort__next_active_p(&p->neighbour);
        if (other != p) {
            visit(m, p, other, now);
        }
    }
    if (gort__poller_is_unattended(gort__poll_unless_since(has_foreground_work(p), now))) {
        struct g_list woken = {0};
        gort__poller_poll(now, &woken);
        gort__ready_all(&m->g0, &woken);
    }
}
