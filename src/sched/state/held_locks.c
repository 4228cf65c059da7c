/* held_locks.c: the counts of those who wait for locks. Being hints, they are all relaxed. */
#include "sched/state/held_locks.h"

struct lock_classes gort__lock_classes;

bool gort__locks_are_awaited(uint32_t classes) {
    for (; classes; classes &= classes - 1) {
        if (load_relaxed(&gort__lock_classes.waiters[__builtin_ctz(classes)].count) > 0) {
            return true;
        }
    }
    return false;
}

_Atomic uint32_t *gort__lock_wait_begin(const struct g *self, const void *lock) {
    /* Waiters of low priority count only for a lock that they already hold. */
    uint32_t others = self->held_locks.classes & ~(1U << gort__lock_class(lock));
    if (likely(!load_relaxed(&gort__lock_classes.counted)) ||
        (self->priority == PRIORITY_BACKGROUND && !gort__locks_are_awaited(others))) {
        return NULL;
    }
    _Atomic uint32_t *count = &gort__lock_classes.waiters[gort__lock_class(lock)].count;
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
    return count;
}

void gort__lock_wait_end(_Atomic uint32_t *count) {
    if (count) {
        atomic_fetch_sub_explicit(count, 1, memory_order_relaxed);
    }
}
