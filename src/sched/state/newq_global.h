/* newq_global.h: the seeds that belong to no P, oldest first: those that overflowed a P's queue,
 * and those spawned without a P. It has its own lock, so that copying them holds up nothing else.
 *
 * A depositor without a P goes on to gort__wake_p(), so that somebody is sure to withdraw. */
#ifndef GORT_SCHED_STATE_NEWQ_GLOBAL_H
#define GORT_SCHED_STATE_NEWQ_GLOBAL_H

#include "sched/state/sched.h"

/* These two return false if memory is short. The second takes some of the oldest seeds of q. */
bool gort__bank_deposit(const struct seed *seed);
bool gort__bank_deposit_from(struct seedq *q);

/* Moves up to `most` to the owner's queue. Returns whether it moved any. */
bool gort__bank_withdraw(struct seedq *q, uint32_t most);

void gort__bank_each(void (*visit)(const struct seed *seed, void *arg), void *arg);
void gort__bank_stop(void);

static inline bool gort__bank_is_empty(void) {
    return load_relaxed(&gort__sched.queued_seeds) == 0;
}

#endif
