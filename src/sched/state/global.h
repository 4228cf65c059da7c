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

/* Whether something waits that has no thread of its own, the backlog apart. */
static inline bool gort__global_has_threadless_work(void) {
    return gort__global_count(GLOBAL_READY) > 0 || gort__global_count(GLOBAL_HEAVY) > 0 ||
           gort__global_count(GLOBAL_LONG) > 0 || gort__newq_global_count(NEWGS_CALLBACKS) > 0;
}

/* Whether anything does, the backlog apart. */
static inline bool gort__global_has_started_work(void) {
    return gort__global_has_threadless_work() || gort__global_count(GLOBAL_LOCKED) > 0 ||
           gort__global_count(GLOBAL_PREEMPTED) > 0;
}

static inline bool gort__global_has_work(void) {
    return gort__global_has_started_work() || gort__newq_global_count(NEWGS_BACKLOG) > 0;
}

/* Empties the list into the queue. The count is stored sequentially consistent: see idle.h. */
static inline void gort__global_splice_locked(enum global_kind kind, struct g_list *list) {
    gort__g_list_splice(&gort__sched.queues[kind], list);
    atomic_store(&gort__sched.queued[kind], gort__sched.queues[kind].count);
}

static inline void gort__global_put_locked(enum global_kind kind, struct g *g) {
    struct g_list one = {0};
    g->queued_at = ++gort__sched.arrivals;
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

/* Takes from two queues as if they were one. */
static inline struct g *gort__global_take_older_locked(enum global_kind a, enum global_kind b) {
    const struct g *first_a = gort__sched.queues[a].first;
    const struct g *first_b = gort__sched.queues[b].first;
    bool is_b = !first_a || (first_b && first_b->queued_at < first_a->queued_at);
    return gort__global_take_locked(is_b ? b : a);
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
