/* owned_locks.c: a goroutine keeps its thread while it holds a lock that knows its owner.
 *
 * Such a lock refuses to be released from another thread, and may admit another goroutine on the
 * same one. The program's own code and its static libraries cannot be told by their frames
 * (keep.h), so their locks are counted here. A plain mutex has neither problem, and is not. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <threads.h>

#include "sched/goroutine/tie.h"
#include "sync/wrap.h"

#ifdef GORT__WRAPS

/* No call tells a mutex's kind. In both libcs, static initialisers have made its place an ABI. */
static bool knows_owner(const void *mutex) {
    const pthread_mutex_t *record = mutex;
#ifdef __GLIBC__
    enum { KIND_AND_PROTOCOL = 127 }; /* robust, inheriting and ceilings are among these bits */
    int kind = __atomic_load_n(&record->__data.__kind, __ATOMIC_RELAXED) & KIND_AND_PROTOCOL;
    return kind != PTHREAD_MUTEX_NORMAL && kind != PTHREAD_MUTEX_ADAPTIVE_NP;
#else
    enum { KIND_AND_PROTOCOL = 15 };
    return (record->__u.__i[0] & KIND_AND_PROTOCOL) != PTHREAD_MUTEX_NORMAL;
#endif
}

_Static_assert(thrd_success == 0 && sizeof(mtx_t) == sizeof(pthread_mutex_t),
               "a C11 mutex must be a pthread mutex");

/* Each wrapper sets the count from what it was before the call. In a static program musl's own
 * calls are wrapped too, so that one lock may pass through two wrappers. */
static int settle(int64_t before, int change, int result) {
    if (result == 0 || result == EOWNERDEAD || change == 0) {
        gort__set_owned_locks(before + change);
    }
    return result;
}

/* `matters` is evaluated first, since a mutex may be freed as soon as it is released. */
#define COUNTED(name, matters, change, parameters, arguments)   \
    WRAPPER(int, name, parameters) {                            \
        if (!(matters)) {                                       \
            return __real_##name arguments;                     \
        }                                                       \
        int64_t before = gort__owned_locks();                   \
        return settle(before, change, __real_##name arguments); \
    }
#define MUTEX(name, ...) COUNTED(name, knows_owner(lock), __VA_ARGS__)
#define OWNED(name, ...) COUNTED(name, true, __VA_ARGS__)

typedef const struct timespec *until;

/* clang-format off */
MUTEX(pthread_mutex_lock, +1, (pthread_mutex_t *lock), (lock))
MUTEX(pthread_mutex_trylock, +1, (pthread_mutex_t *lock), (lock))
MUTEX(pthread_mutex_timedlock, +1, (pthread_mutex_t *lock, until time), (lock, time))
MUTEX(pthread_mutex_unlock, -1, (pthread_mutex_t *lock), (lock))

MUTEX(mtx_lock, +1, (mtx_t *lock), (lock))
MUTEX(mtx_trylock, +1, (mtx_t *lock), (lock))
MUTEX(mtx_timedlock, +1, (mtx_t *lock, until time), (lock, time))
MUTEX(mtx_unlock, -1, (mtx_t *lock), (lock))

/* A static musl would have these count only their taking of the mutex again. */
MUTEX(pthread_cond_wait, 0, (pthread_cond_t *cond, pthread_mutex_t *lock), (cond, lock))
MUTEX(pthread_cond_timedwait, 0, (pthread_cond_t *cond, pthread_mutex_t *lock, until time),
      (cond, lock, time))
MUTEX(cnd_timedwait, 0, (cnd_t *cond, mtx_t *lock, until time), (cond, lock, time))

OWNED(pthread_rwlock_rdlock, +1, (pthread_rwlock_t *lock), (lock))
OWNED(pthread_rwlock_wrlock, +1, (pthread_rwlock_t *lock), (lock))
OWNED(pthread_rwlock_tryrdlock, +1, (pthread_rwlock_t *lock), (lock))
OWNED(pthread_rwlock_trywrlock, +1, (pthread_rwlock_t *lock), (lock))
OWNED(pthread_rwlock_timedrdlock, +1, (pthread_rwlock_t *lock, until time), (lock, time))
OWNED(pthread_rwlock_timedwrlock, +1, (pthread_rwlock_t *lock, until time), (lock, time))
OWNED(pthread_rwlock_unlock, -1, (pthread_rwlock_t *lock), (lock))

#ifdef GORT_HAVE_CLOCK_LOCKS
MUTEX(pthread_mutex_clocklock, +1, (pthread_mutex_t *lock, clockid_t clock, until time),
      (lock, clock, time))
OWNED(pthread_rwlock_clockrdlock, +1, (pthread_rwlock_t *lock, clockid_t clock, until time),
      (lock, clock, time))
OWNED(pthread_rwlock_clockwrlock, +1, (pthread_rwlock_t *lock, clockid_t clock, until time),
      (lock, clock, time))
#endif

OWNED(ftrylockfile, +1, (FILE *file), (file))

WRAPPER(void, flockfile, (FILE *file)) {
    int64_t before = gort__owned_locks();
    __real_flockfile(file);
    gort__set_owned_locks(before + 1);
}

WRAPPER(void, funlockfile, (FILE *file)) {
    __real_funlockfile(file);
    gort__set_owned_locks(gort__owned_locks() - 1);
}
/* clang-format on */

#endif
