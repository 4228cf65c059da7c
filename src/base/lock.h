/* lock.h: the runtime's own locks, and the order in which they nest.
 *
 * They are held briefly, never across a park, and only inside the runtime, where nothing is
 * preempted. Unlocking touches the lock with one store, so what contains it may be freed by whoever
 * takes it next. A waiter spins for a moment and then sleeps; lock.c says how it is woken. */
#ifndef GORT_BASE_LOCK_H
#define GORT_BASE_LOCK_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/report.h"

/* Acquire from top to bottom. Builds with GORT_CHECKS verify it. */
enum lock_rank {
    RANK_WRITER,      /* a gort_writer posts a late spawn, which arms a timer */
    RANK_SETTING,     /* stopping or resetting a gort_timer arms and disarms */
    RANK_TIMERS,      /* a timer fires under it. A resize holds two */
    RANK_LATE_SPAWNS, /* a P's, which its timer spawns */
    RANK_CTX,         /* a deadline ends a context. Parent before child */
    RANK_FD,          /* readiness claims the waiters of a descriptor */
    RANK_CHAN,        /* a context closes its channel. A select holds several, in address order */
    RANK_WAITQ,       /* the waiters for an address */
    RANK_M,     /* an M's CPU timer, against the end of its thread; or the interrupter's list */
    RANK_SCHED, /* the idle lists; any of the above may ready or spawn */
    RANK_LANES, /* a P's lanes. Moving work holds two, in address order */
    RANK_NEWQ,  /* a P's newest goroutines, which overflow to its lanes */
    RANK_STACK, /* the pools of stacks */
    RANK_LEAF,  /* nothing is acquired under these */
};

struct lock {
    _Atomic uint32_t held;
};

enum { LOCK_SLOT_BITS = 9 };
#define LOCK_ARMED UINT32_C(1) /* in a slot: the next unlock is to wake a sleeper */

/* A slot is zero unless some thread has had to sleep for a lock, so it is hardly ever written. */
struct lock_sleepers {
    OWN_CACHE_LINE _Atomic uint32_t slots[1 << LOCK_SLOT_BITS];
};

extern INTERNAL struct lock_sleepers gort__lock_sleepers;

ALWAYS_INLINE uint64_t gort__lock_hash(uintptr_t lock) {
    return lock * UINT64_C(0x9e3779b97f4a7c15);
}

ALWAYS_INLINE _Atomic uint32_t *gort__lock_slot(uintptr_t lock) {
    return &gort__lock_sleepers.slots[gort__lock_hash(lock) >> (64 - LOCK_SLOT_BITS)];
}

__attribute__((cold)) void gort__lock_wake(uintptr_t lock);
void gort__lock_contended(struct lock *lock, bool may_sleep);
void gort__rank_acquire(enum lock_rank rank);
void gort__rank_release(enum lock_rank rank);
/* These two are for GORT_ASSERT, and are meaningful only with GORT_CHECKS. The second is true if
 * the lock is held, and the caller holds one of its rank. */
bool gort__no_lock_held(void);
bool gort__lock_held(const struct lock *lock, enum lock_rank rank);

/* Waits a little longer each time, and soon gives the core away: whoever we wait for may have been
 * descheduled. *round starts at 0. */
void gort__back_off(unsigned *round);

/* A channel's lock is taken so often that even one more load shows, and is seldom held for longer
 * than a copy. So its waiters only back off, and its unlock is the store alone. */
ALWAYS_INLINE bool gort__unlock_wakes(enum lock_rank rank) {
    return rank != RANK_CHAN;
}

ALWAYS_INLINE void gort__lock(struct lock *lock, enum lock_rank rank) {
    if (GORT_CHECKS) {
        gort__rank_acquire(rank);
    }
    if (unlikely(atomic_exchange_explicit(&lock->held, 1, memory_order_acquire))) {
        gort__lock_contended(lock, gort__unlock_wakes(rank));
    }
}

ALWAYS_INLINE bool gort__try_lock(struct lock *lock, enum lock_rank rank) {
    bool taken = !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
    if (GORT_CHECKS && taken) {
        gort__rank_acquire(rank);
    }
    return taken;
}

ALWAYS_INLINE void gort__unlock(struct lock *lock, enum lock_rank rank) {
    if (GORT_CHECKS) {
        gort__rank_release(rank);
    }
    store_release(&lock->held, 0);
    if (gort__unlock_wakes(rank)) {
        atomic_signal_fence(memory_order_seq_cst);
        if (unlikely(load_relaxed(gort__lock_slot((uintptr_t)lock)) & LOCK_ARMED)) {
            gort__lock_wake((uintptr_t)lock);
        }
    }
}

#endif
