/* keep.h: a goroutine keeps its thread, unasked, while something beneath it depends on that thread.
 *
 * A library may hold a recursive mutex, or have set a thread-local, while it calls back. If the
 * callback parked and woke elsewhere, the library would find another thread's state; and meanwhile
 * other goroutines on the old thread would find the library's. So a G is tied, as if by
 * gort_lock_thread,
 *
 *   - from when it gives way beneath a frame of a stateful object (stateful.h) until it runs again;
 *   - while it holds a pthread lock that knows its owner (sync/owned_locks.c).
 *
 * Whoever queues a G reads g->tied, and a waker may do that before the G has switched away. So
 * a running G calls gort__keep_if_needed() before it joins any queue, and reaches g0 by way of
 * gort__keep_begin() and gort__keep_end(). It may hold runtime locks at the first of these.
 *
 * Every park pays for this, so there are three speeds. Frames that are known to be safe cost a few
 * instructions each, here. Other frames that have been seen before cost a look in a cache, and a
 * new one costs a step of the unwinder (look.c). */
#ifndef GORT_SCHED_KEEP_KEEP_H
#define GORT_SCHED_KEEP_KEEP_H

#include "sched/keep/known_safe.h"
#include "sched/state/m.h"

void gort__keep_consider(struct g *self);

ALWAYS_INLINE void gort__keep_if_needed(struct g *self) {
    if (unlikely(!gort__known_safe_at_once(__builtin_frame_address(0)))) {
        gort__keep_consider(self);
    }
}

/* For a tied G, around the time for which it is stopped. One that stays after all calls only the
 * end. */
void gort__keep_begin(struct g *self);
void gort__keep_end(struct g *self);

/* Inside the runtime, after any reason for it has changed. */
static inline void gort__update_tie(struct g *self) {
    const struct keeping *keeping = &self->m->keeping;
    self->tied = self->thread_locks > 0 || keeping->owned_locks > 0 || keeping->cause != KEEP_NOT;
    self->m->tied_g = self->tied ? self : NULL;
}

/* For whoever has stopped the world: what keeps g on its thread, or "". */
static inline const char *gort__keeper_of(const struct g *g) {
    return g->tied && g->m && g->m->keeping.is_waiting ? g->m->keeping.keeper : "";
}

struct keep_census {
    uint64_t now, so_far;
    char chief[KEEPER_SIZE]; /* what keeps most; or else what kept the latest, if anything has */
};

/* Inside the runtime. */
void gort__keep_census(struct keep_census *census);
void gort__keep_forget(void);

#endif
