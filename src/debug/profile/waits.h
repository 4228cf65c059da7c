/* waits.h: sampling waits, of which there may be millions a second, at a bounded cost.
 *
 * A wait that lasts `threshold` or more is always recorded. A shorter one is recorded as lasting
 * the threshold, with a probability that makes up for that. Apart from that, it is counted as
 * `odds` waits one time in that many. Both levels start at 1, so a quiet program's profile is
 * exact. Each rises and falls to keep its own records under a budget. A level is chosen before the
 * die is cast, so the totals are unbiased however it moves.
 *
 * All the fields are relaxed: a lost update only delays a change of level. */
#ifndef GORT_DEBUG_PROFILE_WAITS_H
#define GORT_DEBUG_PROFILE_WAITS_H

#include "debug/profile/tally.h"

struct throttle {
    _Atomic int64_t level, since;
    _Atomic int64_t records; /* since then */
};

struct waits {
    struct tally tally;
    _Atomic int64_t started;
    struct throttle threshold, odds;
};

void gort__waits_start(struct waits *waits);

/* Inside the runtime: perhaps records a wait of `length` against the caller's stack. */
void gort__waits_add(struct waits *waits, const struct g *self, enum wait_reason reason,
                     int64_t length, int64_t now);

#endif
