/* gather.h: bringing what has become runnable into a P's lanes. The caller is on g0. */
#ifndef GORT_SCHED_LOOP_GATHER_H
#define GORT_SCHED_LOOP_GATHER_H

#include "sched/state/sched.h"

/* Timers, descriptors and other Ps' overdue work, after a span of this length. */
void gort__gather(struct m *m, struct p *p, int64_t now, int64_t span);

/* Fires what is due of any P's timers, into the caller's P. */
void gort__gather_timers(struct m *m, struct timers *timers, int64_t now);

#endif
