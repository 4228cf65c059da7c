/* gather.h: bringing what has become runnable into a P's lanes. The caller is on g0. */
#ifndef GORT_SCHED_LOOP_GATHER_H
#define GORT_SCHED_LOOP_GATHER_H

#include "sched/state/sched.h"

/* Timers, descriptors, the global ready queue and a neighbour in need. None hides another. */
void gort__gather(struct m *m, struct p *p, int64_t now);

/* Fires what is due of any P's timers, into the caller's P. */
void gort__gather_timers(struct m *m, struct timers *timers, int64_t now);

#endif
