/* share.h: which lane runs next.
 *
 * A P keeps an account of the time that each of its lanes has had. At each tick it charges the span
 * of time that has just ended, and chooses first a priority and then a lane:
 *
 * - The highest priority with work runs. A lower one that is kept waiting earns a small part of
 *   that time, and runs once it has earned enough.
 * - Within a priority, the lane with work that has used least runs.
 *
 * So a goroutine waits for the work ahead of it in its own lane, and for as much again from each
 * other lane that is busy. What the others do, and how many of them there are, does not matter. */
#ifndef GORT_SCHED_POLICY_SHARE_H
#define GORT_SCHED_POLICY_SHARE_H

#include "sched/policy/lane.h"

/* One priority's account. It is ready when zeroed. */
struct time_share {
    int64_t earned; /* against the higher priorities */
    int64_t least;  /* what the lane last chosen had used. It never falls */
    int64_t used[LANE_NONE];
    uint16_t spacing[LANE_NONE]; /* how many more turns than one fit in a span */
    int64_t newest_first;        /* how long LANE_NEW has run since it was last empty */
    bool in_branch;              /* LANE_NEW holds children of one from the backlog */
};

/* The lanes of each priority that have work. */
struct demand {
    uint32_t lanes[PRIORITY_COUNT];
};

/* The turns between two ticks, which all count as one lane's. */
struct span {
    struct placing place;
    int64_t length;
    uint64_t turns;
    uint32_t preempted; /* if its last turn was stopped in place: how many others here are so */
};

/* Charges a span, given what is waiting at its end. Returns true if whatever is in LANE_NEW at the
 * span's priority must now move to LANE_BACKLOG. */
bool gort__share_charge(struct time_share shares[PRIORITY_COUNT], const struct span *span,
                        const struct demand *demand, int64_t slice);

struct grant {
    struct placing place;       /* its lane is LANE_NONE if there is no work */
    uint32_t open;              /* the lanes that may supply further turns */
    uint32_t turns;             /* how many there may be before the next tick */
    bool higher_priority_waits; /* a higher priority is waiting meanwhile */
    bool is_extension;          /* see below */
};

/* The lanes to pass over after a yield. With nobody else in its lane, the goroutine is most likely
 * waiting for somebody in another, and an equal share of the time would be spent on spinning. */
static inline uint32_t gort__passed_after_yield(enum lane lane, uint32_t busy) {
    return LANE_BIT(lane) & ~busy;
}

/* Plans the next span. `passed` is a set of lanes that are chosen only if no other can be. */
struct grant gort__share_grant(struct time_share shares[PRIORITY_COUNT],
                               const struct demand *demand, uint32_t passed);

/* A span may end just as its goroutine has woken another. That one would then wait behind the
 * whole ring, whose goroutines may be heavy ones that have not been timed yet. So the span is
 * extended, once, for the chain of wake-ups alone. `demand` leaves that goroutine out. */
bool gort__share_extends(struct placing ended, bool was_extension, const struct demand *demand);
struct grant gort__share_extension(const struct time_share shares[PRIORITY_COUNT],
                                   struct placing ended);

#endif
