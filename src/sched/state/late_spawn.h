/* late_spawn.h: the records of a late spawn and of a P's list (see goroutine/late_spawn.h). */
#ifndef GORT_SCHED_STATE_LATE_SPAWN_H
#define GORT_SCHED_STATE_LATE_SPAWN_H

#include <gort.h>

#include "base/list.h"
#include "sched/state/timer.h"

struct late_spawn {
    struct link link;
    gort_fn fn;               /* its argument is the late spawn */
    const void *spawn_pc;     /* for dumps */
    struct late_spawns *home; /* where it was last posted, or NULL */
    bool is_listed;           /* under that list's lock */
};

struct late_spawns {
    struct lock lock;
    struct list list;
    struct timer timer; /* only the P's owner arms and disarms it */
};

/* For the P's owner. It may be true of an empty list, if a late spawn has been taken back. */
static inline bool gort__late_spawns_wait(const struct late_spawns *late_spawns) {
    return load_relaxed(&late_spawns->timer.home) != NULL;
}

#endif
