/* timer.h: the records of a timer and of a P's wheel. event/timer.h has the calls. */
#ifndef GORT_SCHED_STATE_TIMER_H
#define GORT_SCHED_STATE_TIMER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/lock.h"
#include "base/wheel.h"
#include "os/clock.h"

struct g;
struct g_list;
struct timer;

/* Runs inside the runtime and under the wheel's lock, so it must be brief, and must neither arm nor
 * disarm timers. It appends the Gs that it claims to `woken`. Returns when to fire again, or
 * NEVER. */
typedef int64_t (*timer_fn)(struct g *self, struct timer *timer, struct g_list *woken);

/* Disarmed when zeroed. Its user keeps arming and disarming from overlapping each other. */
struct timer {
    struct wheel_entry entry;
    timer_fn fire;
    _Atomic(struct timers *) home; /* NULL when it is neither armed nor firing */
};

struct timers {
    struct lock lock;
    _Atomic int64_t next; /* gort__timers_next(), or 0 for NEVER */
    int64_t pause_end;    /* nothing fires before this */
    int64_t ran_at;       /* when it was last asked for what is due */
    struct wheel wheel;
};

/* A time before which nothing is to fire, or NEVER. */
static inline int64_t gort__timers_next(const struct timers *timers) {
    int64_t next = load_relaxed(&timers->next);
    return next == 0 ? NEVER : next;
}

#endif
