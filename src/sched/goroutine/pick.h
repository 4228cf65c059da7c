/* pick.h: the next G from a P's own queues, between two ticks.
 *
 * A G that has just been woken runs in its waker's time, while what it needs is in the cache. The
 * rest is taken from whichever lanes the last tick left open (loop/tick.c). If several are, what
 * has started goes before what has not, which keeps few stacks in use. */
#ifndef GORT_SCHED_GOROUTINE_PICK_H
#define GORT_SCHED_GOROUTINE_PICK_H

#include "sched/goroutine/life.h"
#include "sched/state/sched.h"

/* Behind a chain of wake-ups the ring's Gs would wait long enough to be stolen, away from those
 * that they work with. So a short ring goes before runq.next, and any ring does at one switch in
 * four. */
enum { SHORT_RING = 8, RING_FIRST_EVERY = 4 };

ALWAYS_INLINE bool gort__ring_is_short(const struct p *p) {
    return gort__runq_length(&p->runq) <= SHORT_RING;
}

ALWAYS_INLINE struct g *gort__pick_started(struct p *p) {
    bool from_ring = (p->lanes.open & LANE_BIT(LANE_READY)) &&
                     (gort__ring_is_short(p) || !load_relaxed(&p->runq.next) ||
                      load_relaxed(&p->switches) % RING_FIRST_EVERY == 0);
    struct g *g = from_ring ? gort__runq_pop(&p->runq) : NULL;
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
