/* stats.h: adding up the counters of every P. */
#ifndef GORT_SCHED_RUNTIME_STATS_H
#define GORT_SCHED_RUNTIME_STATS_H

#include <stdint.h>

struct totals {
    uint64_t spawns, exits, switches, steals, preemptions, handoffs;
    int64_t objects;
};

/* Exits are read first. So if they equal the spawns, there was a moment with no goroutine. */
struct totals gort__totals(void);

#endif
