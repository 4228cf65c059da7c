/* errand.h: the records of an errand and of a P's list of them. goroutine/errand.h has the calls.
 */
#ifndef GORT_SCHED_STATE_ERRAND_H
#define GORT_SCHED_STATE_ERRAND_H

#include <gort.h>

#include "base/list.h"
#include "sched/state/timer.h"

struct errand {
    struct link link;
    gort_fn fn;           /* its argument is the errand */
    const void *spawn_pc; /* for dumps */
    struct errands *home; /* where it was last posted, or NULL. Its user's to read and write */
    bool is_listed;       /* under that list's lock */
};

struct errands {
    struct lock lock;
    struct list list;
    struct timer timer; /* only the P's owner arms and disarms it */
};

/* For the P's owner. It may be true of an empty list, if an errand has been taken back. */
static inline bool gort__errands_wait(const struct errands *errands) {
    return load_relaxed(&errands->timer.home) != NULL;
}

#endif
