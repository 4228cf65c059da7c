/* switch.h: leaving one G for another, directly if possible and otherwise by way of g0. */
#ifndef GORT_SCHED_GOROUTINE_SWITCH_H
#define GORT_SCHED_GOROUTINE_SWITCH_H

#include "base/observers.h"
#include "sched/state/sched.h"

/* The caller's state already says why it stops. It returns once an M has resumed it. */
void gort__switch_away(struct g *self);
/* The same, always by way of g0. The M need not have a P. */
void gort__switch_to_g0(struct g *self);
/* For a dead G, which is cached or is m->ended: goes on to `next`, or to g0 if that is NULL. */
NORETURN void gort__switch_for_good(struct g *self, struct g *next);

/* On g0: runs g, which the caller has dequeued. Returns when some G switches to g0. */
void gort__switch_from_g0(struct m *m, struct g *g);

/* Whether each switch must pass through g0, where the tools are told of it. */
ALWAYS_INLINE bool gort__switches_are_observed(void) {
    return gort__observed_by(OBSERVER_TRACER | OBSERVER_SANITIZER);
}

ALWAYS_INLINE bool gort__tick_is_due(const struct p *p) {
    return load_relaxed(&p->switches) >= load_relaxed(&p->tick_at);
}

#endif
