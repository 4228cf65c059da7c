/* newq_global.h: the newgs that belong to no P, oldest first: those that overflowed a P's queue,
 * and those spawned without a P. It has its own lock, so that copying them holds up nothing else.
 *
 * A depositor without a P goes on to gort__wake_p(), so that somebody is sure to withdraw. */
#ifndef GORT_SCHED_STATE_NEWQ_GLOBAL_H
#define GORT_SCHED_STATE_NEWQ_GLOBAL_H

#include "sched/state/sched.h"

/* These two return false if memory is short. The second takes some of the oldest newgs of q. */
bool gort__newq_global_put(const struct newg *newg);
bool gort__newq_global_put_from(struct newq *q);

/* Moves up to `most` to the owner's queue. Returns whether it moved any. */
bool gort__newq_global_take(struct newq *q, uint32_t most);

/* With the world stopped: visits every newg, those of the global newq under its lock. */
void gort__world_each_newg(void (*visit)(const struct newg *newg, void *arg), void *arg);
void gort__newq_global_stop(void);

static inline bool gort__newq_global_is_empty(void) {
    return load_relaxed(&gort__sched.queued_newgs) == 0;
}

#endif
