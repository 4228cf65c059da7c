/* clock.c: POSIX's clocks, and turning a time on one into gort's deadline.
 *
 * The clocks are libc's, except under gort-sim. There they must show the virtual time, or no
 * deadline that the program works out would ever be seen to pass. */
#include "internal.h"

#include <sys/time.h>

/* The date at which the virtual clock reads zero: the start of 2030. */
#define SIMULATED_EPOCH (INT64_C(1893456000) * GORT_SECOND)

/* Only whether it exists matters. */
extern const char sim_marker __asm__("gort_sim_run") __attribute__((weak, visibility("default")));

bool gort__pthread_is_simulated(void) {
    return &sim_marker != NULL;
}

static bool is_virtual(void) {
    return gort__pthread_is_simulated() && gort_id() != 0;
}

int gort_pthread_clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock == CLOCK_THREAD_CPUTIME_ID) {
        gort__pthread_tie();
    }
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    bool is_steady = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE ||
                     clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_BOOTTIME;
    if (!is_virtual() || !(is_date || is_steady)) {
        return clock_gettime(clock, now);
    }
    int64_t ns = gort_now().ns + (is_date ? SIMULATED_EPOCH : 0);
    *now = (struct timespec){ns / GORT_SECOND, ns % GORT_SECOND};
    return 0;
}

static struct timespec read_clock(clockid_t clock) {
    struct timespec now;
    gort_pthread_clock_gettime(clock, &now);
    return now;
}

EXPORT int gort_pthread_gettimeofday(struct timeval *now, void *zone) {
    int result = gettimeofday(now, zone);
    if (is_virtual()) {
        struct timespec date = read_clock(CLOCK_REALTIME);
        *now = (struct timeval){date.tv_sec, date.tv_nsec / GORT_MICROSECOND};
    }
    return result;
}

EXPORT time_t gort_pthread_time(time_t *out) {
    time_t now = is_virtual() ? read_clock(CLOCK_REALTIME).tv_sec : time(NULL);
    if (out) {
        *out = now;
    }
    return now;
}

EXPORT int gort_pthread_timespec_get(struct timespec *now, int base) {
    if (base != TIME_UTC) {
        return timespec_get(now, base);
    }
    *now = read_clock(CLOCK_REALTIME);
    return base;
}

/* ---- Limits ---- */

gort_duration gort__pthread_duration(const struct timespec *time) {
    if (time->tv_sec < 0) {
        return 0;
    }
    return time->tv_sec >= INT64_MAX / GORT_SECOND ? INT64_MAX
                                                   : time->tv_sec * GORT_SECOND + time->tv_nsec;
}

bool gort__pthread_limit_is_valid(struct limit limit) {
    return (limit.clock == CLOCK_REALTIME || limit.clock == CLOCK_MONOTONIC) &&
           (!limit.time || (limit.time->tv_nsec >= 0 && limit.time->tv_nsec < GORT_SECOND));
}

static gort_duration time_left(struct limit limit) {
    struct timespec now = read_clock(limit.clock);
    return gort__pthread_duration(limit.time) - gort__pthread_duration(&now);
}

gort_time gort__pthread_deadline(struct limit limit) {
    return limit.time ? gort_after(time_left(limit)) : GORT_FOREVER;
}

bool gort__pthread_has_passed(struct limit limit) {
    return limit.time && time_left(limit) <= 0;
}
