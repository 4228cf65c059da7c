/* pick.h: the order in which a P runs its own work.
 *
 * The G woken last comes first, while what it needs is in the cache. Then comes the ring, and then
 * the newest newg: finishing what has started before starting more keeps few stacks in use.
 * tick.c sees to whatever this order would starve. */
#ifndef GORT_SCHED_GOROUTINE_PICK_H
#define GORT_SCHED_GOROUTINE_PICK_H

#include "sched/goroutine/life.h"
#include "sched/state/sched.h"

/* How many may go ahead of the ring in a row, which bounds what a ping-pong pair costs the rest. */
enum { STREAK_LIMIT = 2 };

ALWAYS_INLINE struct g *gort__pick_started(struct p *p) {
    if (gort__runq_length(&p->runq) == 0) {
        return gort__runq_take_next(&p->runq);
    }
    struct g *g = p->streak++ < STREAK_LIMIT ? gort__runq_take_next(&p->runq) : NULL;
    if (g) {
        return g;
    }
    p->streak = 0;
    g = gort__runq_pop(&p->runq);
    return g ? g : gort__runq_take_next(&p->runq);
}

ALWAYS_INLINE struct g *gort__pick_newg(struct p *p) {
    const struct newg *newg = gort__newq_pop(&p->newq);
    return newg ? gort__life_begin(p, newg) : NULL;
}

/* Returns a runnable G that is not tied, or NULL. */
ALWAYS_INLINE struct g *gort__pick(struct p *p) {
    struct g *g = gort__pick_started(p);
    return g ? g : gort__pick_newg(p);
}

#endif
