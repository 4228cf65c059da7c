/* reclaim.h: taking memory back from the stacks of parked goroutines.
 *
 * The monitor sets a mark on a G and then reads its state and sp, sequentially consistent. It may
 * work on the stack if the G is still G_WAITING and sp is not NULL. A waker moves the state before
 * it queues the G, and whoever dequeues it does so by a read-modify-write before reading the marks.
 * So either the monitor sees that the G is awake, or the resumer sees the mark. Wakers never touch
 * a private stack, so they need not look. */
#ifndef GORT_SCHED_MEMORY_RECLAIM_H
#define GORT_SCHED_MEMORY_RECLAIM_H

#include "sched/state/service.h"

/* On g0, before resuming a G that has marks: waits for the monitor to finish with it, unpacks it if
 * need be, and clears them. It cannot fail. */
void gort__reclaim_settle(struct g *g);

/* Inside the runtime, on no segment of g: frees those of a goroutine that has ended. */
void gort__segments_release(struct g *g);

/* At each switch while OBSERVER_STACK_CHECK is set: ends the process if g has overflowed. */
void gort__stack_check(const struct g *g, const void *sp);
/* The layer above sets this to what reports an overflow found in that way. It does not return. */
extern INTERNAL void (*_Atomic gort__report_overflow)(const struct g *g);

extern INTERNAL const struct service gort__reclaim_service;

#endif
