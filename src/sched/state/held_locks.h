/* held_locks.h: whether a goroutine holds a lock that somebody is waiting for.
 *
 * A mutex, a read lock or a semaphore has no room to name its holders. So each G keeps a summary of
 * what it holds, with one bit for each class of addresses, and the waiters are counted by class.
 * The policy compares the two.
 *
 * It is all a hint. Locks of one class are confused with each other, and a lock is held by whoever
 * took it, until that goroutine has given back as many as it took. */
#ifndef GORT_SCHED_STATE_HELD_LOCKS_H
#define GORT_SCHED_STATE_HELD_LOCKS_H

#include "sched/state/m.h"

enum { LOCK_CLASS_BITS = 4, LOCK_CLASSES = 1 << LOCK_CLASS_BITS };

struct lock_classes {
    /* Waiters are counted only once this is set, which is when there are priorities to invert. */
    OWN_CACHE_LINE _Atomic bool counted;
    struct {
        OWN_CACHE_LINE _Atomic uint32_t count;
    } waiters[LOCK_CLASSES];
};

extern INTERNAL struct lock_classes gort__lock_classes;

/* ---- For the policy ---- */

/* Whether anybody waits for a lock of these classes, such as those of g->held_locks.classes. */
bool gort__locks_are_awaited(uint32_t classes);

/* ---- For the locks. `lock` is only a name, and is never read. ---- */

ALWAYS_INLINE unsigned gort__lock_class(const void *lock) {
    return (unsigned)((uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LOCK_CLASS_BITS));
}

/* Comes before the attempt to take it, so that no holder is ever stopped unnoted. */
ALWAYS_INLINE void gort__held_locks_add(const void *lock) {
    struct m *m = gort__current_m();
    if (likely(m)) {
        struct held_locks *held = &load_relaxed(&m->g)->held_locks;
        held->count++;
        held->classes |= (uint16_t)(1U << gort__lock_class(lock));
    }
}

/* Comes after the release, or after an attempt that failed. */
ALWAYS_INLINE void gort__held_locks_remove(void) {
    struct m *m = gort__current_m();
    if (likely(m)) {
        struct held_locks *held = &load_relaxed(&m->g)->held_locks;
        if (likely(held->count <= 1)) {
            *held = (struct held_locks){0};
        } else {
            held->count--;
        }
    }
}

/* These two bracket a park for a lock. The second takes what the first returned. */
_Atomic uint32_t *gort__lock_wait_begin(const struct g *self, const void *lock);
void gort__lock_wait_end(_Atomic uint32_t *count);

#endif
