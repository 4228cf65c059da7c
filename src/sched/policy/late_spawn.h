/* late_spawn.h: when a goroutine that does better by starting late is started
 * (goroutine/late_spawn.h). */
#ifndef GORT_SCHED_POLICY_LATE_SPAWN_H
#define GORT_SCHED_POLICY_LATE_SPAWN_H

#include "sched/policy/lane.h"

/* They go before the P asks for events or steals, either of which would delay a lone reply. Nor do
 * they wait for background work. */
static inline bool gort__late_spawns_are_due(bool has_foreground_work) {
    return !has_foreground_work;
}

/* On a P that stays busy. That is as often as it asks for events, so output waits no longer than
 * input does. */
static inline int64_t gort__late_spawns_due_by(int64_t first_posted) {
    return first_posted + POLL_PERIOD;
}

#endif
