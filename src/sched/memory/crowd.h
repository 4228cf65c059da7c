/* crowd.h: packing a crowd of private stacks while it forms, and while it wakes. */
#ifndef GORT_SCHED_MEMORY_CROWD_H
#define GORT_SCHED_MEMORY_CROWD_H

#include "sched/state/g.h"

/* On g0, for a private G whose stack has just been given a page. Unless `may_pack`, that page is
 * taken back early only if the goroutine ends. */
void gort__crowd_join(struct g *g, bool may_pack);

void gort__crowd_stop(void);

#endif
