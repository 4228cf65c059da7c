/* rwlock.c: read-write locks.
 *
 * A gort_rwmutex will not do: it holds readers back for a waiting writer, and POSIX lets a thread
 * take the read lock twice. So readers go first, as in libc, unless the lock's kind says otherwise.
 *
 * Readers wait on the address of `holders`, and writers on that of `writers_waiting`. The change of
 * `holders` is an unlock's last access to the lock. */
#include "internal.h"

#include <limits.h>

enum { WRITING = -1 };

struct rwlock {
    _Atomic int holders; /* how many readers, or WRITING */
    _Atomic int writers_waiting;
    struct thread *_Atomic writer;
} MAY_ALIAS;

#ifdef __GLIBC__
_Static_assert(sizeof(struct rwlock) <= offsetof(pthread_rwlock_t, __data.__flags),
               "the kind must stay where glibc's static initialisers put it");

static bool prefers_writers(const pthread_rwlock_t *lock) {
    return lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}
#else
static bool prefers_writers(const pthread_rwlock_t *lock) {
    (void)lock;
    return false;
}
#endif

EXPORT int gort_pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attr) {
    int shared = PTHREAD_PROCESS_PRIVATE;
    if (attr) {
        pthread_rwlockattr_getpshared(attr, &shared);
    }
    /* libc zeroes all but the kind. */
    return shared == PTHREAD_PROCESS_PRIVATE ? pthread_rwlock_init(lock, attr) : ENOTSUP;
}

EXPORT int gort_pthread_rwlock_destroy(pthread_rwlock_t *lock) {
    (void)lock;
    return 0;
}

static bool try_read(void *lock) {
    struct rwlock *rw = lock;
    if (prefers_writers(lock) && rw->writers_waiting > 0) {
        return false;
    }
    int holders = rw->holders;
    while (holders != WRITING && holders < INT_MAX) {
        if (atomic_compare_exchange_weak(&rw->holders, &holders, holders + 1)) {
            return true;
        }
    }
    return false;
}

static bool try_write(void *lock) {
    struct rwlock *rw = lock;
    if (!atomic_compare_exchange_strong(&rw->holders, &(int){0}, WRITING)) {
        return false;
    }
    atomic_store_explicit(&rw->writer, gort__pthread_self(), memory_order_relaxed);
    return true;
}

/* Only the caller stores its own record in `writer`, so relaxed is enough. */
static bool caller_is_writing(struct rwlock *rw) {
    struct thread *writer = atomic_load_explicit(&rw->writer, memory_order_relaxed);
    return writer && writer == gort__pthread_self();
}

static int lock_to_read(pthread_rwlock_t *lock, struct limit limit) {
    struct rwlock *rw = (struct rwlock *)lock;
    return caller_is_writing(rw) ? EDEADLK : gort__pthread_await(&rw->holders, try_read, rw, limit);
}

static int lock_to_write(pthread_rwlock_t *lock, struct limit limit) {
    struct rwlock *rw = (struct rwlock *)lock;
    if (caller_is_writing(rw)) {
        return EDEADLK;
    }
    if (!prefers_writers(lock)) {
        return gort__pthread_await(&rw->writers_waiting, try_write, rw, limit);
    }
    rw->writers_waiting++;
    int error = gort__pthread_await(&rw->writers_waiting, try_write, rw, limit);
    if (--rw->writers_waiting == 0 && error) {
        gort__pthread_wake(&rw->holders, WAKE_ALL);
    }
    return error;
}

EXPORT int gort_pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    struct rwlock *rw = (struct rwlock *)lock;
    if (rw->holders == WRITING) {
        atomic_store_explicit(&rw->writer, NULL, memory_order_relaxed);
        rw->holders = 0;
        gort__pthread_wake(&rw->holders, WAKE_ALL);
    } else if (rw->holders == 0) {
        return EPERM;
    } else if (--rw->holders > 0) {
        return 0;
    }
    gort__pthread_wake(&rw->writers_waiting, WAKE_ONE);
    return 0;
}

EXPORT int gort_pthread_rwlock_rdlock(pthread_rwlock_t *lock) {
    return lock_to_read(lock, NO_LIMIT);
}

EXPORT int gort_pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) {
    checkpoint_lazily();
    return try_read(lock) ? 0 : EBUSY;
}

EXPORT int gort_pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *time) {
    return lock_to_read(lock, (struct limit){CLOCK_REALTIME, time});
}

EXPORT int gort_pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                                           const struct timespec *time) {
    return lock_to_read(lock, (struct limit){clock, time});
}

EXPORT int gort_pthread_rwlock_wrlock(pthread_rwlock_t *lock) {
    return lock_to_write(lock, NO_LIMIT);
}

EXPORT int gort_pthread_rwlock_trywrlock(pthread_rwlock_t *lock) {
    checkpoint_lazily();
    return try_write(lock) ? 0 : EBUSY;
}

EXPORT int gort_pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *time) {
    return lock_to_write(lock, (struct limit){CLOCK_REALTIME, time});
}

EXPORT int gort_pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                                           const struct timespec *time) {
    return lock_to_write(lock, (struct limit){clock, time});
}
