/* reclaim.h: taking memory back from stacks, and making a stack fit to run on again. */
#ifndef GORT_SCHED_MEMORY_RECLAIM_H
#define GORT_SCHED_MEMORY_RECLAIM_H

#include "sched/state/service.h"

/* On g0, before resuming a G that has marks: waits for any holder (hold.h) to finish with it,
 * unpacks it and guards it if need be, and clears them. It cannot fail. */
void gort__reclaim_undo(struct g *g);

/* Inside the runtime, on no segment of g: frees those of a goroutine that has ended. */
void gort__segments_release(struct g *g);

extern INTERNAL const struct service gort__reclaim_service;

#endif
