/* select.h: waiting on several channels. */
#ifndef GORT_SYNC_SELECT_H
#define GORT_SYNC_SELECT_H

#include "sched/state/g.h"

/* Outside the runtime: gort_select for valid cases, without its rule about the context's own
 * channel. */
int gort__select(gort_case *cases, size_t count, enum wait_reason reason, int64_t deadline);

#endif
