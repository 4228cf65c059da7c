/* mutex.c: a lock of one word, whose waiters are in the table of waitq.h.
 *
 * Normally an unlock frees the mutex and wakes one waiter to compete for it. That is fast, since a
 * goroutine that is already running can take it many times meanwhile, but unfair. So a waiter that
 * has waited long, and loses again, sets STARVING. The next unlock then hands the mutex, still
 * locked, to the first in the queue, whom the scheduler runs next.
 *
 * Only that one unlock does so. If each handed it on while the waiters were old, the mutex would be
 * held through every wake-up, all its users would queue, and the waiters would stay old for ever.
 *
 * Invariants: WAITERS and STARVING are set only under the bucket's lock, while LOCKED is set.
 *             If anybody is queued then WAITERS is set, and so is LOCKED or AWAKE.
 *             Whoever was woken with AWAKE clears it on locking or on parking.
 * The change that frees the mutex or hands it over is an unlock's last access to it. */
#include "sync/mutex.h"

#include "base/race.h"
#include "base/random.h"
#include "sched/state/held_locks.h"
#include "sync/overload.h"
#include "sync/panic.h"
#include "sync/waitq.h"

#define LOCKED UINT64_C(1)
#define WAITERS UINT64_C(2)
#define AWAKE UINT64_C(4) /* somebody is about to try for it, so an unlock need wake nobody */
#define STARVING UINT64_C(8)

/* Rounds of gort__back_off() before parking. They add up to about what it costs to wake a thread,
 * or if the P has other work, to move a goroutine to another. The more Ps are busy, the longer a
 * lock takes to change hands, and the longer it would take to wake them all again. */
enum { SPIN_ROUNDS = 6, SPIN_ROUNDS_WITH_WORK = 4, PS_FOR_EACH_ROUND = 8 };
/* How long a waiter loses before it insists. */
#define PATIENCE MILLISECOND

/* The result of a wait. A stray wake-up (waitq.h) gives 0. */
enum { WOKEN_TO_COMPETE = 1, HANDED_OVER, NOT_PARKED };

/* Acquire: pairs with the release in try_release() or release_and_wake(). */
ALWAYS_INLINE bool try_take(struct mutex *mutex) {
    return !(atomic_fetch_or_explicit(&mutex->state, LOCKED, memory_order_acquire) & LOCKED);
}

ALWAYS_INLINE void note_taken(struct mutex *mutex) {
    gort__race_acquire(mutex);
    if (gort__observed_by(OBSERVER_LOCK_CYCLES)) {
        atomic_fetch_or(&mutex->state, gort_id() << MUTEX_OWNER_SHIFT);
    }
}

/* Only if the holder may be running. All that it reads are hints. */
bool gort__spin_for_lock(unsigned *round) {
    struct m *m = gort__current_m();
    struct p *p = m ? load_relaxed(&m->p) : NULL;
    int others = gort__busy_p_count() - (p ? 1 : 0);
    if (others <= 0 ||
        *round >= (p && gort__p_has_work(p) ? SPIN_ROUNDS_WITH_WORK
                                            : SPIN_ROUNDS + (unsigned)others / PS_FOR_EACH_ROUND)) {
        return false;
    }
    gort__back_off(&(unsigned){*round < SPIN_ROUNDS ? *round : SPIN_ROUNDS - 1});
    ++*round;
    return true;
}

/* Returns whether it took the mutex. `awake` is AWAKE if the caller must clear that, or else 0. */
static bool compete(struct mutex *mutex, uint64_t awake) {
    uint64_t state = load_relaxed(&mutex->state);
    for (unsigned round = 0;;) {
        if (!(state & LOCKED)) {
            if (atomic_compare_exchange_weak(&mutex->state, &state, (state | LOCKED) & ~awake)) {
                return true;
            }
            continue;
        }
        if ((state & STARVING) || !gort__spin_for_lock(&round)) {
            return false;
        }
        state = load_relaxed(&mutex->state);
    }
}

/* How a caller waits. */
struct attempt {
    enum wait_reason reason;
    unsigned flags; /* for gort__waitq_join() */
    int64_t deadline;
};

/* Parks unless the mutex has become free. Changes the state as it does so, by `set` and `clear`. */
static int await_unlock(struct mutex *mutex, uint64_t set, uint64_t clear, struct attempt attempt) {
    struct g *self = gort__enter_parking();
    gort__racy();
    struct waitq_bucket *bucket = gort__waitq_lock(mutex);
    uint64_t state = load_relaxed(&mutex->state);
    while ((state & LOCKED) &&
           !atomic_compare_exchange_weak(&mutex->state, &state, (state | set) & ~clear)) {
    }
    int result = NOT_PARKED;
    if (state & LOCKED) {
        self->waiter.pointer = mutex;
        gort__waitq_join(bucket, self, mutex, attempt.reason, attempt.flags, attempt.deadline);
        gort__waitq_unlock(bucket);
        result = gort__waitq_park_for_lock(self, mutex, attempt.deadline);
    } else {
        gort__waitq_unlock(bucket);
    }
    gort__leave(self);
    return result;
}

/* A waiter gives up only while it is parked, so it never takes a wake-up away with it. The flags
 * that it leaves behind cost the next unlock a look at the queue. */
static NOINLINE int lock_contended(struct mutex *mutex, struct attempt attempt) {
    uint64_t awake = 0;
    uint64_t flags = WAITERS;
    int64_t patient_until = 0;
    while (!compete(mutex, awake)) {
        if (patient_until == 0) {
            patient_until = gort__os_now() + PATIENCE;
        }
        int result = await_unlock(mutex, flags, awake, attempt);
        if (result == NOT_PARKED) {
            continue;
        }
        if (result == HANDED_OVER || result < 0) {
            return result < 0 ? result : 0;
        }
        flags = gort__os_now() > patient_until ? WAITERS | STARVING : WAITERS;
        awake = result == WOKEN_TO_COMPETE ? AWAKE : 0;
        attempt.flags |= WAITQ_FRONT;
        gort__racy();
    }
    return 0;
}

ALWAYS_INLINE void lock(struct mutex *mutex, enum wait_reason reason) {
    gort__checkpoint();
    gort__held_locks_add(mutex, 1);
    if (unlikely(!try_take(mutex))) {
        lock_contended(mutex, (struct attempt){reason, 0, NEVER});
    }
    note_taken(mutex);
}

void gort__mutex_lock(gort_mutex *m, enum wait_reason reason) {
    lock((struct mutex *)m, reason);
}

void gort_mutex_lock(gort_mutex *m) {
    lock((struct mutex *)m, WAIT_MUTEX);
}

int gort_mutex_lock_until(gort_mutex *m, gort_time deadline) {
    if (deadline.ns == NO_WAIT) {
        return gort_mutex_trylock(m) ? 0 : -EAGAIN;
    }
    struct mutex *mutex = (struct mutex *)m;
    gort__checkpoint();
    if (gort__cancelled(gort__self())) {
        return -ECANCELED;
    }
    gort__held_locks_add(mutex, 1);
    struct attempt attempt = {WAIT_MUTEX, WAIT_CANCELS, deadline.ns};
    bool is_free = try_take(mutex);
    int error = likely(is_free) ? 0 : lock_contended(mutex, attempt);
    if (error) {
        gort__held_locks_remove(mutex, 1);
        return error;
    }
    note_taken(mutex);
    if (is_free) {
        gort__job_begin(mutex, deadline.ns);
    }
    return 0;
}

bool gort_mutex_trylock(gort_mutex *m) {
    struct mutex *mutex = (struct mutex *)m;
    if (gort__mutex_is_locked(m)) {
        return false;
    }
    gort__held_locks_add(mutex, 1);
    if (!try_take(mutex)) {
        gort__held_locks_remove(mutex, 1);
        return false;
    }
    note_taken(mutex);
    return true;
}

bool gort__mutex_is_locked(const gort_mutex *m) {
    return load_relaxed(&((const struct mutex *)m)->state) & LOCKED;
}

/* Fails, having done nothing, if a waiter has to be woken or the mutex is not locked. */
ALWAYS_INLINE bool try_release(struct mutex *mutex) {
    gort__race_release(mutex);
    uint64_t state = load_relaxed(&mutex->state);
    while (likely((state & (LOCKED | WAITERS)) == LOCKED) ||
           (state & (LOCKED | AWAKE | STARVING)) == (LOCKED | AWAKE)) {
        if (likely(atomic_compare_exchange_weak_explicit(
                &mutex->state, &state, state & (WAITERS | AWAKE), memory_order_release,
                memory_order_relaxed))) {
            return true;
        }
    }
    return false;
}

static void release_and_wake(struct g *self, struct mutex *mutex) {
    gort__racy();
    struct waitq_bucket *bucket = gort__waitq_lock(mutex);
    struct g *next = gort__waitq_claim(bucket, mutex);
    bool more = !gort__waitq_is_empty(bucket, mutex);
    uint64_t state = load_relaxed(&mutex->state);
    uint64_t after;
    do {
        after = (state & AWAKE) | (more ? WAITERS : 0);
        if (next) {
            after |= (state & STARVING) ? LOCKED : AWAKE;
        }
    } while (!atomic_compare_exchange_weak(&mutex->state, &state, after));
    gort__waitq_unlock(bucket);
    if (next) {
        next->result = (after & LOCKED) ? HANDED_OVER : WOKEN_TO_COMPETE;
        gort__ready_owner(self, next);
    }
}

void gort__mutex_unlock_inside(struct g *self, gort_mutex *m) {
    if (!try_release((struct mutex *)m)) {
        release_and_wake(self, (struct mutex *)m);
    }
}

static NOINLINE void unlock_contended(gort_mutex *m) {
    if (!gort__mutex_is_locked(m)) {
        gort__misuse("gort_mutex_unlock of a mutex that is not locked");
    }
    struct g *self = gort__enter();
    release_and_wake(self, (struct mutex *)m);
    gort__leave(self);
}

void gort_mutex_unlock(gort_mutex *m) {
    if (unlikely(!try_release((struct mutex *)m))) {
        unlock_contended(m);
    }
    gort__held_locks_remove(m, 1);
    gort__job_end(m);
}
