/* held_locks.h: whether a goroutine holds a lock that somebody is waiting for.
 *
 * A mutex, a read lock or a semaphore has no room to name its holders. So each G notes the locks
 * that it holds, by a hash of the address that is called the lock's class, and the waiters are
 * counted by class. The policy compares the two.
 *
 * A waiter in the background matters only if it holds a lock that is awaited in its turn. So those
 * are counted apart, with a summary of what they hold, and the monitor follows the chains.
 *
 * It is all a hint. Locks of one class are confused with each other, and a lock is held by whoever
 * took it. A G has room for two classes. While it holds more, any waiter may be waiting for it. */
#ifndef GORT_SCHED_STATE_HELD_LOCKS_H
#define GORT_SCHED_STATE_HELD_LOCKS_H

#include "sched/state/m.h"

/* An entry of held_locks.noted is a class and then how many units of it are held, or else 0. Units
 * are counted modulo a prime, so a holder of thousands is rarely forgotten before the last. */
enum { LOCK_CLASS_BITS = 10, LOCK_CLASSES = 1 << LOCK_CLASS_BITS };
enum { HELD_UNIT_BITS = 16 - LOCK_CLASS_BITS, HELD_UNIT_MODULUS = 61 };

struct lock_classes {
    OWN_CACHE_LINE _Atomic uint32_t awaited; /* a summary, as the monitor last found it */
    OWN_CACHE_LINE _Atomic uint64_t waiters[LOCK_CLASSES];
    _Atomic uint64_t in_background[LOCK_CLASSES]; /* the summary, and below it the count */
};

extern INTERNAL struct lock_classes gort__lock_classes;

/* ---- For the policy ---- */

ALWAYS_INLINE bool gort__holds_locks(const struct held_locks *held) {
    return held->noted[0] | held->noted[1] | held->more;
}

bool gort__is_awaited(const struct held_locks *held);

/* A summary has one bit for each 32 classes. */
uint32_t gort__held_summary(const struct held_locks *held);
uint32_t gort__awaited_summary(void); /* for the monitor */

/* ---- For the locks. `lock` is only a name, and is never read. ---- */

/* A name that is odd has an odd class. */
ALWAYS_INLINE unsigned gort__lock_class(const void *lock) {
    uint64_t hash = (uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LOCK_CLASS_BITS);
    return (unsigned)((hash & ~UINT64_C(1)) | ((uintptr_t)lock & 1));
}

ALWAYS_INLINE uint16_t gort__one_unit_of(const void *lock) {
    return (uint16_t)(gort__lock_class(lock) << HELD_UNIT_BITS | 1);
}

void gort__held_add_slowly(struct held_locks *held, const void *lock, size_t units);
void gort__held_remove_slowly(struct held_locks *held, const void *lock, size_t units);

/* Comes before the attempt to take it, so that no holder is ever stopped unnoted. Only a semaphore
 * is taken in more than one unit. */
ALWAYS_INLINE void gort__held_locks_add(const void *lock, size_t units) {
    struct m *m = gort__current_m();
    if (likely(m)) {
        struct held_locks *held = &load_relaxed(&m->g)->held_locks;
        if (likely(units == 1 && (held->noted[0] | held->noted[1]) == 0)) {
            held->noted[0] = gort__one_unit_of(lock);
        } else {
            gort__held_add_slowly(held, lock, units);
        }
    }
}

/* Comes after the release, or after an attempt that failed. */
ALWAYS_INLINE void gort__held_locks_remove(const void *lock, size_t units) {
    struct m *m = gort__current_m();
    if (likely(m)) {
        struct held_locks *held = &load_relaxed(&m->g)->held_locks;
        if (likely(units == 1 && held->noted[0] == gort__one_unit_of(lock))) {
            held->noted[0] = 0;
        } else {
            gort__held_remove_slowly(held, lock, units);
        }
    }
}

/* These two bracket a park for a lock. The second takes what the first returned. */
_Atomic uint64_t *gort__lock_wait_begin(const struct g *self, const void *lock);
void gort__lock_wait_end(_Atomic uint64_t *count);

#endif
