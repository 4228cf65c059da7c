/* contention.h: when a goroutine gives way at a lock or a channel that it could have gone on using.
 * sync/overload.h and sync/collision.h say what each is for. */
#ifndef GORT_SCHED_POLICY_CONTENTION_H
#define GORT_SCHED_POLICY_CONTENTION_H

#include "sched/policy/lane.h"

/* Whether a lock is what limits a thread that has held it for `inside`, after `outside` without. */
static inline bool gort__is_limiter(int64_t inside, int64_t outside) {
    return inside >= LONG_JOB && inside >= outside;
}

/* Whether one that has taken such a lock, and has yielded for so long, yields again. The lanes that
 * have work may hold more callers. One yield alone could let as few as one of them reach the lock,
 * which would then be served as fast as they came. */
static inline bool gort__lets_more_arrive(uint32_t lanes, int64_t yielded, int64_t last_hold) {
    return (lanes & ~LANES_IN_MID_JOB) && yielded < last_hold;
}

/* How many collisions at one channel lead to a trial of leaving it to the other Ps. Each trial that
 * fails doubles that, so that where sharing pays, trials soon take a few hundredths of the time. */
static inline int gort__collisions_for_trial(int failed_trials) {
    return SHORTEST_RUN << (failed_trials < MOST_DOUBLINGS ? failed_trials : MOST_DOUBLINGS);
}

/* Whether so many collisions, over this long, are worth one. Nobody who is in a hurry tries. */
static inline bool gort__is_worth_a_trial(int collisions, int64_t period, enum priority priority,
                                          bool holds_a_lock) {
    return period < collisions * FAR_APART && priority != PRIORITY_URGENT && !holds_a_lock;
}

/* Whether the others are doing better alone. While they warm up, they need only keep going. */
static inline bool gort__standing_aside_pays(int64_t rate, int64_t shared_rate, int64_t elapsed) {
    return rate > (elapsed < WARM_UP ? shared_rate / 4 : shared_rate);
}

#endif
