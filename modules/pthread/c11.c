/* c11.c: <threads.h>, in terms of the rest. In glibc and musl its types have the pthread types'
 * sizes. */
#include "internal.h"

#include <stdlib.h>
#include <threads.h>

_Static_assert(sizeof(mtx_t) == sizeof(pthread_mutex_t) &&
                   sizeof(cnd_t) == sizeof(pthread_cond_t) &&
                   sizeof(once_flag) == sizeof(pthread_once_t),
               "each object must hold its pthread counterpart");

static int status(int error) {
    switch (error) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ETIMEDOUT:
        return thrd_timedout;
    case ENOMEM:
        return thrd_nomem;
    default:
        return thrd_error;
    }
}

/* ---- Threads ---- */

struct call {
    thrd_start_t routine;
    void *argument;
};

static void *make_call(void *arg) {
    struct call call = *(struct call *)arg;
    free(arg);
    return (void *)(intptr_t)call.routine(call.argument);
}

EXPORT int gort_pthread_thrd_create(thrd_t *id, thrd_start_t routine, void *argument) {
    struct call *call = malloc(sizeof *call);
    if (!call) {
        return thrd_nomem;
    }
    *call = (struct call){routine, argument};
    int error = gort_pthread_create(id, NULL, make_call, call);
    if (error) {
        free(call);
    }
    return status(error);
}

EXPORT int gort_pthread_thrd_join(thrd_t id, int *result) {
    void *pointer;
    int error = gort_pthread_join(id, &pointer);
    if (!error && result) {
        *result = (int)(intptr_t)pointer;
    }
    return status(error);
}

EXPORT int gort_pthread_thrd_detach(thrd_t id) {
    return status(gort_pthread_detach(id));
}

EXPORT thrd_t gort_pthread_thrd_current(void) {
    return (thrd_t)gort__pthread_self();
}

EXPORT __attribute__((noreturn)) void gort_pthread_thrd_exit(int result) {
    gort_pthread_exit((void *)(intptr_t)result);
}

EXPORT int gort_pthread_thrd_sleep(const struct timespec *time, struct timespec *left) {
    int error = gort_pthread_clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
    return error == 0 ? 0 : error == EINTR ? -1 : -2;
}

EXPORT void gort_pthread_thrd_yield(void) {
    gort_pthread_sched_yield();
}

EXPORT void gort_pthread_call_once(once_flag *flag, void (*routine)(void)) {
    gort_pthread_once((pthread_once_t *)flag, routine);
}

/* ---- Mutexes ---- */

EXPORT int gort_pthread_mtx_init(mtx_t *mutex, int type) {
    pthread_mutexattr_t attr;
    pthread_mutexattr_init(&attr);
    pthread_mutexattr_settype(&attr, type & mtx_recursive ? PTHREAD_MUTEX_RECURSIVE
                                                          : PTHREAD_MUTEX_NORMAL);
    int error = gort_pthread_mutex_init((pthread_mutex_t *)mutex, &attr);
    pthread_mutexattr_destroy(&attr);
    return status(error);
}

EXPORT void gort_pthread_mtx_destroy(mtx_t *mutex) {
    (void)mutex;
}

EXPORT int gort_pthread_mtx_lock(mtx_t *mutex) {
    return status(gort_pthread_mutex_lock((pthread_mutex_t *)mutex));
}

EXPORT int gort_pthread_mtx_trylock(mtx_t *mutex) {
    return status(gort_pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

EXPORT int gort_pthread_mtx_timedlock(mtx_t *mutex, const struct timespec *time) {
    return status(gort_pthread_mutex_timedlock((pthread_mutex_t *)mutex, time));
}

EXPORT int gort_pthread_mtx_unlock(mtx_t *mutex) {
    return status(gort_pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

/* ---- Conditions ---- */

EXPORT int gort_pthread_cnd_init(cnd_t *cond) {
    return status(gort_pthread_cond_init((pthread_cond_t *)cond, NULL));
}

EXPORT void gort_pthread_cnd_destroy(cnd_t *cond) {
    (void)cond;
}

EXPORT int gort_pthread_cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time) {
    return status(
        gort_pthread_cond_timedwait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex, time));
}

EXPORT int gort_pthread_cnd_wait(cnd_t *cond, mtx_t *mutex) {
    return gort_pthread_cnd_timedwait(cond, mutex, NULL);
}

EXPORT int gort_pthread_cnd_signal(cnd_t *cond) {
    return status(gort_pthread_cond_signal((pthread_cond_t *)cond));
}

EXPORT int gort_pthread_cnd_broadcast(cnd_t *cond) {
    return status(gort_pthread_cond_broadcast((pthread_cond_t *)cond));
}

/* ---- Keys ---- */

EXPORT int gort_pthread_tss_create(tss_t *key, tss_dtor_t destructor) {
    return status(gort_pthread_key_create(key, destructor));
}

EXPORT void gort_pthread_tss_delete(tss_t key) {
    gort_pthread_key_delete(key);
}

EXPORT void *gort_pthread_tss_get(tss_t key) {
    return gort_pthread_getspecific(key);
}

EXPORT int gort_pthread_tss_set(tss_t key, void *pointer) {
    return status(gort_pthread_setspecific(key, pointer));
}
