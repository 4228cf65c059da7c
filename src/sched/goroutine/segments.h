/* segments.h: the further stacks that gort_grow_stack links to a goroutine or a plain thread.
 *
 * g->segments is the newest, and each one's `next` is the one beneath. The last lies on the G's own
 * stack. Only the goroutine changes the list, inside the runtime. It does so just before it moves
 * to a segment and just after it has left, so the newest is not always in use. */
#ifndef GORT_SCHED_GOROUTINE_SEGMENTS_H
#define GORT_SCHED_GOROUTINE_SEGMENTS_H

#include "sched/state/g.h"

/* Outside the runtime, after a longjmp has left some segments behind: releases those linked since
 * self->segments was `mark`. It returns at once if there are none. */
void gort__segments_unwind(struct g *self, const struct stack *mark);

/* An address at or below everything live on the stack beneath `segment`. */
const char *gort__segment_return_sp(const struct stack *segment);

#endif
