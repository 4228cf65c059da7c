/* late_spawn.h: a goroutine that does better by starting late, such as one that sends buffered
 * output.
 *
 * It waits on its poster's P, where it does not count as work, so no thread is woken for it. It is
 * spawned when that P has nothing else to do, or after a delay (policy/spread.h). That is an
 * ordinary timer, so whatever makes up for a P that is neglecting its timers serves its late spawns
 * too.
 *
 * Everything here is called inside the runtime. A late spawn's user keeps its calls from
 * overlapping, and does not post it again until it has started or been taken back. */
#ifndef GORT_SCHED_GOROUTINE_LATE_SPAWN_H
#define GORT_SCHED_GOROUTINE_LATE_SPAWN_H

#include "sched/state/p.h"

/* A caller with no P spawns it at once, as by gort__spawn_inside(). Returns 0 or -ENOMEM. */
int gort__late_spawn_post(struct g *self, struct late_spawn *late_spawn);
/* Spawns it now, if it is still waiting and there is memory. */
void gort__late_spawn_hurry(struct g *self, struct late_spawn *late_spawn);
/* Returns false if it has been spawned. */
bool gort__late_spawn_take_back(struct late_spawn *late_spawn);

/* For p's owner: spawns all that are waiting. */
void gort__late_spawns_start(struct g *self, struct p *p);

#endif
