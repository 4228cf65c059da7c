/* pick.h: the next G from a P's own queues, between two ticks.
 *
 * It is taken from whichever lanes the last tick left open (loop/tick.c). What has started goes
 * before what has not, which keeps few stacks in use. And runq.next runs in its waker's time, while
 * what it needs is in the cache, whichever lanes are open. It does not jump the ring between ticks:
 * the Gs that it works with would then wait long enough to be stolen. */
#ifndef GORT_SCHED_GOROUTINE_PICK_H
#define GORT_SCHED_GOROUTINE_PICK_H

#include "sched/goroutine/life.h"
#include "sched/state/sched.h"

ALWAYS_INLINE struct g *gort__pick_started(struct p *p) {
    struct g *g = p->lanes.open & LANE_BIT(LANE_READY) ? gort__runq_pop(&p->runq) : NULL;
    return g ? g : gort__runq_pop_next(&p->runq);
}

/* The backlog's turn ends when one of its goroutines has spawned. */
ALWAYS_INLINE const struct newg *gort__pick_unstarted(struct p *p) {
    const struct newg *newg = p->lanes.open & LANE_BIT(LANE_NEW) ? gort__newq_pop(&p->newq) : NULL;
    return newg || !(p->lanes.open & LANE_BIT(LANE_BACKLOG)) ||
                   load_relaxed(&p->newq.tail) != p->lanes.branch_base
               ? newg
               : gort__newq_pop(&p->backlog);
}

/* Returns a runnable G that is not tied, or NULL if the open lanes are empty. */
ALWAYS_INLINE struct g *gort__pick(struct p *p) {
    struct g *g = gort__pick_started(p);
    const struct newg *newg = g ? NULL : gort__pick_unstarted(p);
    return newg ? gort__life_begin(p, newg) : g;
}

#endif
