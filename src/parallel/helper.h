/* helper.h: the goroutines that take a forker's tasks.
 *
 * The scheduler knows nothing of tasks. Instead, while a deque may hold a task that nobody has
 * taken, it has a helper that has not started: an ordinary new goroutine. An idle P steals that, or
 * the forker's P gets to it when the forker parks, blocks or is preempted. It takes the oldest
 * task, and first spawns the next helper if more are left. So a task waits no longer than one new
 * goroutine does for itself and for each older task, and a tree of a million tasks that nobody has
 * time to help with costs one spawn. A helper goes on to further tasks until there is none.
 *
 * All of this is called outside the runtime, unless it is under the deque's lock. */
#ifndef GORT_PARALLEL_HELPER_H
#define GORT_PARALLEL_HELPER_H

#include "parallel/forks.h"

/* Unlocks the deque, and spawns a helper if it needs one. Returns false if that has failed. */
bool gort__unlock_and_offer(struct forks *forks, struct g *self);

/* For the forker: waits for the outcome of its newest task, which is left to the helpers. */
void gort__await_newest(struct forks *forks);

#endif
