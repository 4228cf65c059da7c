/* guards.h: moving guards to the stacks that run, when there are too few for all. */
#ifndef GORT_SCHED_MEMORY_GUARDS_H
#define GORT_SCHED_MEMORY_GUARDS_H

#include "sched/state/g.h"

/* For the owner of a G that had G_MARK_UNGUARDED: gives its stack a guard. */
void gort__guard_for_run(struct g *g);
/* For whoever has just taken a stack as a segment: gives it a guard, which stays until it is free.
 */
void gort__guard_segment(struct stack *segment);

void gort__guard_hand_reset(void);

#endif
