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
    _Atomic int64_t review_at; /* when the levels may next fall */
    struct throttle threshold, odds;
};

void gort__waits_start(struct waits *waits);

enum { DIE_BITS = 24 };
extern INTERNAL THREAD_LOCAL uint64_t gort__waits_die;

void gort__waits_review(struct waits *waits, int64_t now);
void gort__waits_record(struct waits *waits, const struct g *self, enum wait_reason reason,
                        int64_t count, int64_t time, int64_t now);

/* Inside the runtime: perhaps records a wait of `length` against the caller's stack. */
ALWAYS_INLINE void gort__waits_add(struct waits *waits, const struct g *self,
                                   enum wait_reason reason, int64_t length, int64_t now) {
    if (unlikely(now >= load_relaxed(&waits->review_at))) {
        gort__waits_review(waits, now);
    }
    int64_t threshold = load_relaxed(&waits->threshold.level);
    if (unlikely(length >= threshold)) {
        gort__waits_record(waits, self, reason, 1, length, now);
        return;
    }
    /* A congruential generator, whose increment keeps threads apart. */
    gort__waits_die = gort__waits_die * UINT64_C(6364136223846793005) + (uint64_t)(now | 1);
    int64_t die = (int64_t)(gort__waits_die >> (64 - DIE_BITS));
    int64_t odds = load_relaxed(&waits->odds.level);
    bool is_counted = die * odds >> DIE_BITS == 0;
    bool is_timed = die * threshold >> DIE_BITS < length;
    if (unlikely(is_counted || is_timed)) {
        gort__waits_record(waits, self, reason, is_counted ? odds : 0, is_timed ? threshold : 0,
                           now);
    }
}

#endif
