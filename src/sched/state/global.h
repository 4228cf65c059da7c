/* global.h: the queues of Gs that belong to no P. sched.h lists their kinds. */
#ifndef GORT_SCHED_STATE_GLOBAL_H
#define GORT_SCHED_STATE_GLOBAL_H

#include "sched/state/newq_global.h"
#include "sched/state/sched.h"

/* Without the lock these are hints. */

static inline uint32_t gort__global_count(enum global_kind kind) {
    return atomic_load(&gort__sched.queued[kind]);
}

static inline uint32_t gort__global_long_count(void) {
    return gort__global_count(GLOBAL_PREEMPTED) + gort__global_count(GLOBAL_LONG);
}

static inline bool gort__global_has_work(void) {
    return gort__global_count(GLOBAL_READY) + gort__global_count(GLOBAL_LOCKED) > 0 ||
           gort__global_long_count() > 0 || atomic_load(&gort__sched.queued_newgs) > 0;
}

/* Empties the list into the queue. The count is stored sequentially consistent: see idle.h. */
static inline void gort__global_splice_locked(enum global_kind kind, struct g_list *list) {
    gort__g_list_splice(&gort__sched.queues[kind], list);
    atomic_store(&gort__sched.queued[kind], gort__sched.queues[kind].count);
}

static inline void gort__global_put_locked(enum global_kind kind, struct g *g) {
    struct g_list one = {0};
    gort__g_list_append(&one, g);
    gort__global_splice_locked(kind, &one);
}

/* Returns NULL if there is none. The exchange is the read-modify-write that hold.h asks for. */
static inline struct g *gort__global_take_locked(enum global_kind kind) {
    struct g *g = gort__g_list_take(&gort__sched.queues[kind]);
    if (g) {
        atomic_exchange(&gort__sched.queued[kind], gort__sched.queues[kind].count);
    }
    return g;
}

static inline struct g *gort__global_take(enum global_kind kind) {
    if (gort__global_count(kind) == 0) {
        return NULL;
    }
    gort__sched_lock();
    struct g *g = gort__global_take_locked(kind);
    gort__sched_unlock();
    return g;
}

#endif
