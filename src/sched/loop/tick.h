/* tick.h: who runs next. */
#ifndef GORT_SCHED_LOOP_TICK_H
#define GORT_SCHED_LOOP_TICK_H

#include "sched/state/sched.h"

/* On g0: brings in what is due, gives the next turn to a lane, and returns the first G of that
 * lane, which may have its own thread. Returns NULL if there is no work short of stealing. */
struct g *gort__tick(struct m *m, struct p *p);

/* On g0: fires what is due of any P's timers. Those that they wake go to the caller's P. */
void gort__gather_timers(struct m *m, struct timers *timers, int64_t now);

#endif
