/* enter.h: the way into the runtime and out again, and how a P is taken from a thread.
 *
 * A public call brackets its work with gort__enter() or gort__enter_parking(), and gort__leave().
 * In between, the thread is not preempted, keeps its P, and may take runtime locks. It must not run
 * the user's code, panic, or reach malloc or stdio: a preempted goroutine may hold their locks.
 * The brackets do not nest.
 *
 * Outside them the P can be taken at any time, yet entering costs no locked instruction:
 *
 *     entering                        retaking (retake.h)
 *     m->inside = true                m->attention |= M_RETAKE
 *     compiler barrier                barrier in every thread (membarrier)
 *     read m->attention               read m->inside
 *
 * Either the thread sees the retake and waits for its outcome, or the retaker sees the thread. */
#ifndef GORT_SCHED_GOROUTINE_ENTER_H
#define GORT_SCHED_GOROUTINE_ENTER_H

#include "sched/goroutine/guest.h"
#include "sched/state/sched.h"

/* What the caller can put up with, should it be asked to make way. */
enum entry {
    ENTRY_PLAIN,    /* it keeps its thread, and can do without a P */
    ENTRY_PARKING,  /* it may change thread, and gets a P unless it is detached */
    ENTRY_WITH_P,   /* it may change thread, and needs a P */
    ENTRY_QUIET,    /* like ENTRY_PLAIN, and it is not preempted either */
    ENTRY_PROLOGUE, /* it keeps its thread, and is there only to be preempted */
};

/* Sets m->inside, once any retake has been decided. Returns m->attention. */
unsigned gort__enter_past_retakes(struct m *m);
/* Enters, and deals with the flags in m->attention. Returns the caller. */
struct g *gort__attend(struct m *m, enum entry entry);

/* The entering side of the protocol at the top of this file. Returns m->attention. */
ALWAYS_INLINE unsigned gort__step_inside(struct m *m) {
    GORT_ASSERT(!load_relaxed(&m->inside));
    store_relaxed(&m->inside, true);
    atomic_signal_fence(memory_order_seq_cst);
    /* Acquire: pairs with the end of a retake. */
    return load_acquire(&m->attention);
}

ALWAYS_INLINE void gort__step_outside(struct m *m) {
    GORT_ASSERT(gort__no_lock_held());
    /* Release: hands the P to a retaker's acquire. */
    store_release(&m->inside, false);
}

ALWAYS_INLINE struct g *gort__enter_as(enum entry entry) {
    struct m *m = gort__current_m();
    if (unlikely(!m)) {
        return gort__guest_enter();
    }
    unsigned heeded = entry == ENTRY_PLAIN ? ~(unsigned)M_PREEMPT : ~0U;
    if (unlikely(gort__step_inside(m) & heeded)) {
        return gort__attend(m, entry);
    }
    return load_relaxed(&m->g);
}

/* Returns the caller, a goroutine or a plain thread's guest, starting the runtime if need be. */
ALWAYS_INLINE struct g *gort__enter(void) {
    return gort__enter_as(ENTRY_PLAIN);
}

/* The same for a call that may park. A goroutine yields here if its time is up. */
ALWAYS_INLINE struct g *gort__enter_parking(void) {
    return gort__enter_as(ENTRY_PARKING);
}

/* The same, and a goroutine has a P afterwards. */
ALWAYS_INLINE struct g *gort__enter_with_p(void) {
    return gort__enter_as(ENTRY_WITH_P);
}

/* For a call with a deadline. */
ALWAYS_INLINE struct g *gort__enter_until(int64_t deadline) {
    return gort__enter_as(deadline == NO_WAIT ? ENTRY_PLAIN : ENTRY_PARKING);
}

ALWAYS_INLINE void gort__leave(struct g *self) {
    if (likely(self->m)) {
        gort__step_outside(self->m);
    } else {
        GORT_ASSERT(gort__no_lock_held());
        gort__guest_leave();
    }
}

/* The caller, without entering: for the fields that are the goroutine's own. */
ALWAYS_INLINE struct g *gort__self(void) {
    struct m *m = gort__current_m();
    return likely(m) ? load_relaxed(&m->g) : gort__guest();
}

/* For a call that may park but has a fast path outside the runtime: honours a wish to preempt. */
ALWAYS_INLINE void gort__checkpoint(void) {
    struct m *m = gort__current_m();
    if (unlikely(!m || (load_relaxed(&m->attention) & (M_PREEMPT | M_NO_P)))) {
        gort__leave(gort__enter_parking());
    }
}

/* Outside the runtime: counts a channel, timer, context or descriptor as made (1) or freed (-1).
 * gort_runtime_stop refuses while any is live. */
static inline void gort__count_object(int delta) {
    struct g *self = gort__enter();
    GORT_COUNT(self, objects, delta);
    gort__leave(self);
}

#endif
