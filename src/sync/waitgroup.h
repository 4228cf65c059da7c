/* waitgroup.h: a wait group, for the runtime's other counters of running goroutines. */
#ifndef GORT_SYNC_WAITGROUP_H
#define GORT_SYNC_WAITGROUP_H

#include "sched/state/g.h"

/* gort_waitgroup_wait_until, with the reason that dumps are to show. Outside the runtime.
 * gort_waitgroup_add with a positive delta may also be called inside it. */
int gort__waitgroup_wait(gort_waitgroup *wg, enum wait_reason reason, int64_t deadline);

#endif
