/* pick.h: the next G from a P's own lanes, between two ticks.
 *
 * A G that has just been woken runs in its waker's time, while what it needs is in the cache. The
 * rest is taken from whichever lanes the last tick left open (policy/share.h). If several are, what
 * has started goes before what has not, which keeps few stacks in use, and those that have yielded
 * go last. */
#ifndef GORT_SCHED_GOROUTINE_PICK_H
#define GORT_SCHED_GOROUTINE_PICK_H

#include "sched/goroutine/life.h"
#include "sched/state/sched.h"

/* The open lanes of `set` that are under the lock and have work. */
ALWAYS_INLINE uint32_t gort__open_lanes(const struct p *p, uint32_t set) {
    return p->span.open & load_relaxed(&p->span.lanes->busy) & set;
}

/* From runq.next or the ring, which takes no call. */
ALWAYS_INLINE struct g *gort__pick_woken(struct p *p) {
    bool from_ring =
        (p->span.open & LANE_BIT(LANE_WOKEN)) &&
        (gort__ring_goes_first(gort__runq_length(&p->runq), load_relaxed(&p->switches)) ||
         !load_relaxed(&p->runq.next));
    struct g *g = from_ring ? gort__runq_pop(&p->runq) : NULL;
    return g ? g : gort__runq_pop_next(&p->runq);
}

ALWAYS_INLINE struct g *gort__pick_started(struct p *p) {
    struct g *g = gort__pick_woken(p);
    uint32_t lanes = g ? 0 : gort__open_lanes(p, LANE_BIT(LANE_EVENT) | LANE_BIT(LANE_WOKEN));
    return lanes ? gort__lanes_take(p->span.lanes, gort__first_lane(lanes)) : g;
}

/* The newg is in *copy, or else stays in LANE_NEW's memory until the next spawn. */
ALWAYS_INLINE const struct newg *gort__take_unstarted(struct lanes *lanes, enum lane lane,
                                                      struct newg *copy) {
    return lane == LANE_NEW                           ? gort__newq_pop(&lanes->newq)
           : gort__lanes_take_newg(lanes, lane, copy) ? copy
                                                      : NULL;
}

ALWAYS_INLINE const struct newg *gort__pick_unstarted(struct p *p) {
    struct open_span *span = &p->span;
    const struct newg *newg =
        span->open & LANE_BIT(LANE_NEW) ? gort__newq_pop(&span->lanes->newq) : NULL;
    uint32_t lanes = newg ? 0 : gort__open_lanes(p, LANES_STARTING);
    return lanes ? gort__take_unstarted(span->lanes, gort__first_lane(lanes), &p->starting) : newg;
}

ALWAYS_INLINE struct g *gort__pick_yielded(struct p *p) {
    return gort__open_lanes(p, LANE_BIT(LANE_YIELDED))
               ? gort__lanes_take(p->span.lanes, LANE_YIELDED)
               : NULL;
}

/* Returns a runnable G that is not tied, or NULL if the open lanes are empty. */
ALWAYS_INLINE struct g *gort__pick(struct p *p) {
    struct g *g = gort__pick_started(p);
    if (g) {
        return g;
    }
    const struct newg *newg = gort__pick_unstarted(p);
    return newg ? gort__life_begin(p, newg, load_relaxed(&p->span.priority))
                : gort__pick_yielded(p);
}

#endif
