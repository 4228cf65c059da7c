/* park.h: the one way to block, for goroutines and plain threads alike.
 *
 *     the waiter                              a waker
 *     lock the object                         lock the object
 *     gort__wait_begin(self, ...)             take a waiter from the queue
 *     add self->waiter to its queue           gort__wait_claim(g), or else try the next one
 *     unlock                                  do the waiter's operation for it; set g->result
 *     gort__park(self, deadline)              unlock
 *     if it timed out or was cancelled:       gort__ready(self, g)
 *         lock, and leave the queue if still in it
 *
 * Exactly one party claims each wait: a waker, the deadline or the context. Whoever does must ready
 * the G, and may do so before it has parked. Such a G is in a queue while still on its thread,
 * so whoever dequeues it waits for g->sp. Nobody has to hold a lock across the switch. */
#ifndef GORT_SCHED_GOROUTINE_PARK_H
#define GORT_SCHED_GOROUTINE_PARK_H

#include "sched/goroutine/enter.h"
#include "sched/goroutine/switch.h"
#include "sched/keep/keep.h"
#include "sched/proc/ready.h"
#include "sched/proc/watch.h"

/* Whether a wait can still be claimed: no; yes; or yes, and by its context too. */
enum claim { CLAIM_TAKEN, CLAIM_OPEN, CLAIM_CANCELLABLE };

enum wait_flags {
    WAIT_CANCELS = 1, /* the end of the caller's context ends the wait */
    WAIT_SEVERAL = 2, /* it is in more than one queue */
};

/* Whether the caller's context has ended. */
ALWAYS_INLINE bool gort__cancelled(const struct g *self) {
    return unlikely(self->ctx_error) && atomic_load(self->ctx_error) != 0;
}

/* After gort__enter_parking(). The caller must go on to gort__park() with the same deadline. */
ALWAYS_INLINE void gort__wait_begin(struct g *self, enum wait_reason reason, unsigned flags,
                                    int64_t deadline) {
    gort__keep_if_needed(self);
    bool cancellable = (flags & WAIT_CANCELS) && self->ctx_error;
    store_relaxed(&self->reason, (uint8_t)reason);
    self->result = 0;
    self->contested = cancellable || (flags & WAIT_SEVERAL) || deadline != NEVER;
    if (likely(load_relaxed(&self->state) == G_RUNNING)) {
        gort__g_move(self, G_RUNNING, G_WAITING);
    } else {
        gort__g_move(self, G_SYSCALL, G_WAITING); /* it is detached */
    }
    if (unlikely(cancellable)) {
        /* Sequentially consistent: this store and then gort__park()'s load of the context's error,
         * against a canceller's store of the error and then gort__wait_cancel(). */
        atomic_store(&self->claim, CLAIM_CANCELLABLE);
    } else if (self->contested) {
        store_release(&self->claim, CLAIM_OPEN);
    }
}

/* Under the lock of a queue that g was in. An uncontested wait needs no more than that lock. */
ALWAYS_INLINE bool gort__wait_claim(struct g *g) {
    return likely(!g->contested) || atomic_exchange(&g->claim, CLAIM_TAKEN) != CLAIM_TAKEN;
}

/* For a context that has ended: claims g if it is in a cancellable wait. */
static inline bool gort__wait_cancel(struct g *g) {
    uint8_t open = CLAIM_CANCELLABLE;
    if (!atomic_compare_exchange_strong(&g->claim, &open, CLAIM_TAKEN)) {
        return false;
    }
    g->result = -ECANCELED;
    return true;
}

/* What a G's deadline does when it fires. */
int64_t gort__wait_expire(struct g *self, struct timer *timer, struct g_list *woken);

void gort__park_slowly(struct g *self, int64_t deadline);

/* Set before OBSERVER_WAITS. `end` gets what `begin` returned, or 0 if that was not called. */
struct wait_observer {
    int64_t (*begin)(void);
    void (*end)(const struct g *self, int64_t begun);
};
extern INTERNAL const struct wait_observer *_Atomic gort__wait_observer;

ALWAYS_INLINE int gort__wait_end(struct g *self, int64_t begun) {
    if (gort__observed_by(OBSERVER_WAITS)) {
        load_acquire(&gort__wait_observer)->end(self, begun);
    }
    return self->result;
}

/* With no lock held: returns the claimer's result, -ETIMEDOUT or -ECANCELED. */
ALWAYS_INLINE int gort__park(struct g *self, int64_t deadline) {
    GORT_ASSERT(gort__no_lock_held());
    int64_t begun =
        gort__observed_by(OBSERVER_WAITS) ? load_acquire(&gort__wait_observer)->begin() : 0;
    /* Given ||, gcc reads both with one wide load, which waits for the narrow stores before it. */
    if (unlikely(self->contested | self->tied)) {
        gort__park_slowly(self, deadline);
    } else {
        gort__switch_away(self);
    }
    return gort__wait_end(self, begun);
}

/* A queue of waiters is a struct list under the lock of whatever they wait for. */

ALWAYS_INLINE void gort__waiters_add(struct list *queue, struct waiter *waiter, struct g *self) {
    waiter->g = self;
    gort__list_append(queue, &waiter->link);
}

/* Takes waiters from the front until one can be claimed. Returns it, and its G in *g, or NULL. */
ALWAYS_INLINE struct waiter *gort__waiters_claim(struct list *queue, struct g **g) {
    struct waiter *waiter;
    while ((waiter = (struct waiter *)gort__list_take_first(queue))) {
        *g = waiter->g;
        waiter->g = NULL;
        if (gort__wait_claim(*g)) {
            break;
        }
    }
    return waiter;
}

/* Claims every waiter with this result, for gort__ready_all(). */
static inline void gort__waiters_claim_all(struct list *queue, int result, struct g_list *woken) {
    struct g *g;
    while (gort__waiters_claim(queue, &g)) {
        g->result = (int16_t)result;
        gort__g_list_append(woken, g);
    }
}

/* Does nothing if a waker has already taken it out. */
static inline void gort__waiters_remove(struct list *queue, struct waiter *waiter) {
    if (waiter->g) {
        gort__list_remove(queue, &waiter->link);
        waiter->g = NULL;
    }
}

#endif
