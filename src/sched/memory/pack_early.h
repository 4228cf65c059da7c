/* pack_early.h: packing private stacks before the sweep does, when very many start or wake. */
#ifndef GORT_SCHED_MEMORY_PACK_EARLY_H
#define GORT_SCHED_MEMORY_PACK_EARLY_H

#include "sched/state/g.h"

/* On g0, for a private G whose stack has just been given a page. Unless `may_pack`, that page is
 * taken back early only if the goroutine ends. */
void gort__pack_early_note(struct g *g, bool may_pack);

void gort__pack_early_stop(void);

#endif
