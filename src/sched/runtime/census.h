/* census.h: the fields of gort_stats that are more than a sum of counters. */
#ifndef GORT_SCHED_RUNTIME_CENSUS_H
#define GORT_SCHED_RUNTIME_CENSUS_H

#include <gort.h>

/* Inside the runtime. Divides stats->goroutines and stats->threads by state. It looks at each P and
 * each M, but not at each goroutine, and stops none of them. */
void gort__census_take(gort_stats *stats);
void gort__census_add_waits(gort_stats *stats);
/* Likewise. It may repeat an answer that is up to a second old. */
void gort__census_weigh_stacks(gort_stats *stats);

#endif
