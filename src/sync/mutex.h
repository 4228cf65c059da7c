/* mutex.h: the mutex, for the locks that are built on it and for the search for lock cycles. */
#ifndef GORT_SYNC_MUTEX_H
#define GORT_SYNC_MUTEX_H

#include "base/observers.h"
#include "sched/state/g.h"

/* The public types are plain storage. These are the only views through which it is used. */
#define MAY_ALIAS __attribute__((may_alias))

struct mutex {
    _Atomic uint64_t state; /* mutex.c's flags, and above them the owner's id if that is wanted */
} MAY_ALIAS;
_Static_assert(sizeof(struct mutex) <= sizeof(gort_mutex), "a mutex must fit in its storage");
enum { MUTEX_OWNER_SHIFT = 4 };

/* For a caller that has found a lock held: waits a moment, or returns false if it is time to park.
 * *round starts at 0. */
bool gort__spin_for_lock(unsigned *round);

/* gort_mutex_lock, with the reason that dumps are to show. */
void gort__mutex_lock(gort_mutex *m, enum wait_reason reason);
bool gort__mutex_is_locked(const gort_mutex *m);
/* Inside the runtime, with no lock held: gort_mutex_unlock of one that is known to be locked.
 * The caller is to call gort__held_locks_remove(). */
void gort__mutex_unlock_inside(struct g *self, gort_mutex *m);

/* For a G that stays parked meanwhile: the id of the goroutine that took the mutex, or the write
 * lock, that it is waiting for. Returns 0 if it waits for something else, if the lock is changing
 * hands or was taken by a plain thread, and always without OBSERVER_LOCK_CYCLES. It is here so
 * that dumps do not bring mutex.c into every static program. */
static inline uint64_t gort__mutex_awaited_owner(const struct g *g) {
    bool waits_for_lock = g->reason == WAIT_MUTEX || g->reason == WAIT_RWMUTEX_LOCK ||
                          g->reason == WAIT_RWMUTEX_RLOCK;
    const struct mutex *mutex = waits_for_lock ? g->waiter.pointer : NULL;
    /* One that waits for a lock on its own private stack can only be waiting for itself. */
    if (mutex && g->private_stack && gort__stack_holds(&g->stack, mutex)) {
        return gort__observed_by(OBSERVER_LOCK_CYCLES) ? g->origin.id : 0;
    }
    return mutex ? load_relaxed(&mutex->state) >> MUTEX_OWNER_SHIFT : 0;
}

#endif
