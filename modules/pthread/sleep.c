/* sleep.c: sleeping, yielding, spinning and poll. Only a goroutine does these in gort's way. Main
 * does them in libc's, so that a signal still interrupts it. */
#include "internal.h"

#include <sched.h>
#include <unistd.h>

static int with_errno(int error) {
    if (error) {
        errno = error;
    }
    return error ? -1 : 0;
}

int gort_pthread_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                                 struct timespec *left) {
    struct limit limit = {clock, time};
    if (!gort__pthread_may_park() || !time || time->tv_sec < 0 ||
        !gort__pthread_limit_is_valid(limit)) {
        return clock_nanosleep(clock, flags, time, left);
    }
    WITHOUT_CONTEXT;
    if (flags & TIMER_ABSTIME) {
        while (!gort__pthread_has_passed(limit)) {
            gort_sleep_until(gort__pthread_deadline(limit));
        }
    } else if (gort__pthread_duration(time) > 0) {
        gort_sleep(gort__pthread_duration(time));
    } else {
        gort_yield(); /* which is what programs mean by a sleep of no length */
    }
    return 0;
}

EXPORT int gort_pthread_nanosleep(const struct timespec *time, struct timespec *left) {
    return with_errno(gort_pthread_clock_nanosleep(CLOCK_MONOTONIC, 0, time, left));
}

EXPORT int gort_pthread_usleep(useconds_t microseconds) {
    struct timespec time = {microseconds / 1000000, microseconds % 1000000 * GORT_MICROSECOND};
    return gort_pthread_nanosleep(&time, NULL);
}

EXPORT unsigned gort_pthread_sleep(unsigned seconds) {
    struct timespec time = {seconds, 0};
    return gort_pthread_nanosleep(&time, &time) == 0 ? 0 : (unsigned)time.tv_sec;
}

int gort_pthread_sched_yield(void) {
    if (!gort__pthread_may_park()) {
        return sched_yield();
    }
    gort_yield();
    return 0;
}

/* The lock is libc's. Its holder may be waiting for this very P. */
EXPORT int gort_pthread_spin_lock(pthread_spinlock_t *lock) {
    while (pthread_spin_trylock(lock) != 0) {
        gort_pthread_sched_yield();
    }
    return 0;
}

EXPORT int gort_pthread_poll(struct pollfd *fds, nfds_t count, int milliseconds) {
    if (!gort__pthread_may_park()) {
        return poll(fds, count, milliseconds);
    }
    WITHOUT_CONTEXT;
    gort_time deadline =
        milliseconds < 0 ? GORT_FOREVER : gort_after(milliseconds * GORT_MILLISECOND);
    int result = gort_poll(fds, count, deadline);
    return result >= 0 ? result : with_errno(result == -ETIMEDOUT ? 0 : -result);
}
