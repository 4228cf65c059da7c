/* cond.c: conditions. One may be destroyed as soon as its waiters have been woken, so a waiter does
 * not look at it again. */
#include "internal.h"

struct cond {
    gort_cond waiters;
    clockid_t clock;
} MAY_ALIAS;
_Static_assert(sizeof(struct cond) <= sizeof(pthread_cond_t), "a condition must fit its storage");
_Static_assert(CLOCK_REALTIME == 0, "the static initialiser must give the default clock");

int gort_pthread_cond_init(pthread_cond_t *cond, const pthread_condattr_t *attr) {
    clockid_t clock = CLOCK_REALTIME;
    int shared = PTHREAD_PROCESS_PRIVATE;
    if (attr) {
        pthread_condattr_getclock(attr, &clock);
        pthread_condattr_getpshared(attr, &shared);
    }
    if (shared != PTHREAD_PROCESS_PRIVATE) {
        return ENOTSUP;
    }
    *(struct cond *)cond = (struct cond){.clock = clock};
    return 0;
}

EXPORT int gort_pthread_cond_destroy(pthread_cond_t *cond) {
    (void)cond;
    return 0;
}

EXPORT int gort_pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                       clockid_t clock, const struct timespec *time) {
    /* A copy, since the mutex may be what guards the time. */
    struct timespec copy = time ? *time : (struct timespec){0};
    struct limit limit = {clock, time ? &copy : NULL};
    if (!gort__pthread_limit_is_valid(limit)) {
        return EINVAL;
    }
    gort_cond *waiters = &((struct cond *)cond)->waiters;
    int result = gort__pthread_wait_unlocked(waiters, mutex, gort__pthread_deadline(limit));
    /* If the clock was set back, this is one of the spurious wake-ups that POSIX allows. */
    return result == ETIMEDOUT && !gort__pthread_has_passed(limit) ? 0 : result;
}

int gort_pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                const struct timespec *time) {
    return gort_pthread_cond_clockwait(cond, mutex, ((struct cond *)cond)->clock, time);
}

EXPORT int gort_pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex) {
    return gort__pthread_wait_unlocked(&((struct cond *)cond)->waiters, mutex, GORT_FOREVER);
}

int gort_pthread_cond_signal(pthread_cond_t *cond) {
    gort_cond_signal(&((struct cond *)cond)->waiters);
    return 0;
}

int gort_pthread_cond_broadcast(pthread_cond_t *cond) {
    gort_cond_broadcast(&((struct cond *)cond)->waiters);
    return 0;
}
