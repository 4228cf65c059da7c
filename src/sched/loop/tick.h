/* tick.h: what a P does every few switches, so that nothing is neglected however busy it is. */
#ifndef GORT_SCHED_LOOP_TICK_H
#define GORT_SCHED_LOOP_TICK_H

#include "sched/state/sched.h"

/* On g0. Returns a G that should run before p's own work, or NULL. */
struct g *gort__tick(struct m *m, struct p *p);

#endif
