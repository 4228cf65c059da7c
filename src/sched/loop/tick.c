/* tick.c: the end of one span and the start of the next.
 *
 * It charges the time that has passed, brings in everything that has become runnable, and asks the
 * policy which lane is next. Until the tick after, goroutines switch to each other within what the
 * policy has granted (pick.h). */
#include "sched/loop/tick.h"

#include "sched/event/poller.h"
#include "sched/event/timer.h"
#include "sched/goroutine/late_spawn.h"
#include "sched/goroutine/pick.h"
#include "sched/loop/steal.h"
#include "sched/policy/spread.h"
#include "sched/proc/ready.h"
#include "sched/proc/threads.h"
#include "sched/state/span.h"

/* ---- Bringing in what has become runnable ---- */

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

/* Whether a P will not get to its work. */
static bool is_helpless(const struct p *p, int64_t now) {
    return (load_relaxed(&gort__sched.thread_wanted) && gort__p_state(p) == P_IDLE) ||
           gort__is_stuck(load_relaxed(&p->asked_at), now);
}

/* Does for another P what that P is not getting to: fires its late timers, steals from it if the
 * policy says so, and takes goroutines that have waited much longer than ours. */
static void visit(struct m *m, struct p *p, struct p *other, int64_t now) {
    gort__gather_timers(m, &other->timers, now - TIMER_GRACE);
    bool is_busy = gort__p_has_work(p); /* otherwise a search follows */
    enum priority least =
        gort__helps_from(is_helpless(other, now), is_busy && !has_foreground_work(p));
    if (least != PRIORITY_COUNT && gort__p_lanes_from(other, least)) {
        gort__steal_patiently(p, &other, 1, least);
    }
    if (is_busy) {
        gort__even_out(p, other, now);
    }
}

/* Timers, late spawns, other Ps' overdue work and descriptors, after a span of this length. */
static void gather(struct m *m, struct p *p, int64_t now, int64_t span) {
    gort__gather_timers(m, &p->timers, now);
    if (gort__late_spawns_wait(&p->late_spawns) &&
        gort__late_spawns_are_due(has_foreground_work(p))) {
        gort__late_spawns_start(&m->g0, p);
    }
    int visits = gort__visits_after(span, now - p->visited_at, gort__proc_count() - 1);
    for (; visits > 0; visits--) {
        p->visited_at = now;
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

/* ---- Choosing ---- */

/* When threads are running out, this M may be kept in reserve. It then starts no ordinary
 * goroutine, which might block and so use it up (threads.h). */
static uint32_t allowed_lanes(struct p *p) {
    if (likely(gort__threads_may_start(p))) {
        return ALL_LANES;
    }
    if (gort__threads_are_exhausted()) { /* otherwise another is on its way */
        FOR_EACH_PRIORITY(priority) {
            gort__lanes_all_to_backlog(&p->lanes[priority]); /* where busy Ps can take them */
        }
    }
    return ALL_LANES & ~LANES_STARTING;
}

/* Takes the first of a lane, and gives it a stack if it has not started. Returns NULL if a thief
 * has got there first. */
static struct g *take_from(struct p *p, struct placing place) {
    struct lanes *lanes = &p->lanes[place.priority];
    if (place.lane < LANE_CALLBACK) {
        bool has_ring = place.priority == PRIORITY_NORMAL && place.lane == LANE_WOKEN;
        struct g *g = has_ring ? gort__runq_pop(&p->runq) : NULL;
        return g ? g : gort__lanes_take(lanes, place.lane);
    }
    add_owned(&p->starts, place.lane != LANE_CALLBACK);
    const struct newg *newg = gort__take_unstarted(lanes, place.lane, &p->starting);
    return newg ? gort__life_begin(p, newg, place.priority) : NULL;
}

/* A G in `next` runs in its waker's time. That ends with the span, or two Gs that woke each other
 * could keep the P for ever. Returns that G if the policy extends the span for it instead. */
static struct g *settle_next(struct p *p, int64_t now) {
    struct g *follower = gort__runq_take_next(&p->runq);
    if (!follower) {
        return NULL;
    }
    struct placing ended = gort__span_place(p);
    struct demand demand = gort__p_demand(p, ALL_LANES);
    if (!gort__share_extends(ended, p->span.is_extension, &demand)) {
        gort__queue_in_ring(p, follower);
        return NULL;
    }
    gort__span_close(p, now);
    gort__span_open(p, gort__share_extension(p->shares, ended), now);
    return follower;
}

struct g *gort__tick(struct m *m, struct p *p) {
    int64_t now = gort__os_now();
    store_relaxed(&p->clock, now);
    add_owned(&p->ticks, 1);
    uint32_t passed = p->span.passed;
    p->span.passed = 0;

    if (unlikely(load_relaxed(&p->lanes[PRIORITY_NORMAL].busy) & LANE_BIT(LANE_WOKEN))) {
        gort__lanes_refill(&p->lanes[PRIORITY_NORMAL], &p->runq);
    }
    struct g *g = settle_next(p, now);
    if (g) {
        return g;
    }
    gather(m, p, now, gort__span_close(p, now));

    uint32_t allowed = allowed_lanes(p);
    struct grant grant;
    do {
        struct demand demand = gort__p_demand(p, allowed);
        grant = gort__share_grant(p->shares, &demand, passed);
        g = grant.place.lane == LANE_NONE ? NULL : take_from(p, grant.place);
    } while (!g && grant.place.lane != LANE_NONE);
    grant.open &= allowed & ~passed;
    gort__span_open(p, grant, now);
    return g;
}
