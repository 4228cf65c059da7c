/* newq_global.h: the newgs that belong to no P, oldest first. Each kind has its own lock, so that
 * copying them holds up nothing else.
 *
 * Whoever adds one without a P goes on to gort__wake_p(), so that somebody is sure to take it. */
#ifndef GORT_SCHED_STATE_NEWQ_GLOBAL_H
#define GORT_SCHED_STATE_NEWQ_GLOBAL_H

#include "sched/state/sched.h"

/* These four return false if memory is short. */
bool gort__newq_global_put(enum newg_kind kind, const struct newg *newg);
/* For the owner or a thief: moves the older half of q to the backlog. */
bool gort__newq_global_put_half(struct newq *q);
/* For the owner: move what lies below an index up to q's tail, or everything. */
bool gort__newq_global_put_below(struct newq *q, int64_t index);
bool gort__newq_global_put_all(struct newq *q);

/* Moves a P's share of the backlog to that owner's queue, with the oldest on top. */
void gort__newq_global_take_share(struct newq *q);
/* Return false if there is none. */
bool gort__newq_global_take(enum newg_kind kind, struct newg *newg);
bool gort__newq_global_peek(enum newg_kind kind, struct newg *newg);

/* With the world stopped: visits every newg, those of the global queues under their locks. */
void gort__world_each_newg(void (*visit)(const struct newg *newg, void *arg), void *arg);
void gort__newq_global_stop(void);

/* Sequentially consistent: see idle.h. */
static inline uint64_t gort__newq_global_count(enum newg_kind kind) {
    return atomic_load(&gort__sched.queued_newgs[kind]);
}

#endif
