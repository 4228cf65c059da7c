/* ready.h: making Gs runnable. The caller is inside the runtime, and has claimed them (park.h). */
#ifndef GORT_SCHED_PROC_READY_H
#define GORT_SCHED_PROC_READY_H

#include "sched/proc/idle.h"
#include "sched/state/observe.h"

void gort__ready_elsewhere(struct g *self, struct g *g);
void gort__queue_overflow(struct p *p, struct g *g);

/* Adds a runnable G, which is not tied, to the end of the owner's ring. */
ALWAYS_INLINE void gort__queue_local(struct p *p, struct g *g) {
    if (unlikely(!gort__runq_push(&p->runq, g))) {
        gort__queue_overflow(p, g);
    }
}

/* The same, ahead of the ring. */
ALWAYS_INLINE void gort__queue_next(struct p *p, struct g *g) {
    struct g *displaced = gort__runq_put_next(&p->runq, g);
    if (displaced) {
        gort__queue_local(p, displaced);
    }
    gort__offer_work();
}

/* Leaves a runnable G, which may be locked to its thread, to whichever P is free first. */
void gort__queue_global(struct g *g);

/* g runs next on the caller's P, while what the two share is still in its cache. */
ALWAYS_INLINE void gort__ready(struct g *self, struct g *g) {
    struct p *p = gort__p_of(self);
    if (unlikely(!p || g->tied || gort__observed_by(OBSERVER_TRACER) || gort__shuffled(8))) {
        gort__ready_elsewhere(self, g);
        return;
    }
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    gort__queue_next(p, g);
}

/* Empties the list. Its Gs run in order. */
void gort__ready_all(struct g *self, struct g_list *list);

#endif
