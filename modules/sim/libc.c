/* libc.c: gort-sim's link flags send the program's calls of these functions here (sync/wrap.h), and
 * not those of a shared library, which may need the true date to check a certificate. Outside a
 * goroutine each is libc's own. CMakeLists.txt lists them. */
#include "libc.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "sched/goroutine/enter.h"
#include "sync/waitq.h"
#include "sync/wrap.h"
#include "tasks.h"

/* The date at which the virtual clock reads 0 is the start of 2030, as it is for gort-pthread. */
#define FIRST_DATE (INT64_C(1893456000) * SECOND)

/* ---- Clocks ---- */

/* Returns how far ahead of gort's clock this one is, or -1 if it is not simulated. */
static int64_t offset_of(clockid_t clock) {
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
        return FIRST_DATE;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME:
        return 0;
    default:
        return -1;
    }
}

static struct timespec read_clock(const char *call, clockid_t clock, const void *site) {
    gort__sim_call_begin(call, OBJECT_QUIET, site);
    return gort__os_timespec(gort__sim.now + offset_of(clock));
}

#define SITE __builtin_return_address(0)

WRAPPER(int, clock_gettime, (clockid_t clock, struct timespec *now)) {
    if (offset_of(clock) < 0 || !gort__sim_in_program()) {
        return __real_clock_gettime(clock, now);
    }
    *now = read_clock("clock_gettime", clock, SITE);
    return 0;
}

WRAPPER(int, gettimeofday, (struct timeval * now, void *zone)) {
    int result = __real_gettimeofday(now, zone);
    if (now && gort__sim_in_program()) {
        struct timespec date = read_clock("gettimeofday", CLOCK_REALTIME, SITE);
        *now = (struct timeval){date.tv_sec, date.tv_nsec / MICROSECOND};
    }
    return result;
}

WRAPPER(time_t, time, (time_t * out)) {
    time_t now = gort__sim_in_program() ? read_clock("time", CLOCK_REALTIME, SITE).tv_sec
                                        : __real_time(NULL);
    if (out) {
        *out = now;
    }
    return now;
}

WRAPPER(int, timespec_get, (struct timespec * now, int base)) {
    if (base != TIME_UTC || !gort__sim_in_program()) {
        return __real_timespec_get(now, base);
    }
    *now = read_clock("timespec_get", CLOCK_REALTIME, SITE);
    return base;
}

/* It stops far short of overflowing. */
static int64_t nanoseconds_of(const struct timespec *time) {
    const int64_t most = INT64_MAX / SECOND - 2;
    return time->tv_sec < 0 ? 0 : gort__earlier(time->tv_sec, most) * SECOND + time->tv_nsec;
}

static int64_t real_time(clockid_t clock) {
    struct timespec now = {0};
    __real_clock_gettime(clock, &now);
    return gort__os_nanoseconds(now);
}

int64_t gort__sim_real_now(void) {
    return real_time(CLOCK_MONOTONIC);
}

/* A shared library has read the real clock, and the program the virtual one. */
int64_t gort__sim_deadline_of(clockid_t clock, const struct timespec *time) {
    int64_t by_virtual = nanoseconds_of(time) - (gort__sim.now + offset_of(clock));
    int64_t by_real = nanoseconds_of(time) - real_time(clock);
    return gort__sim_after(by_real >= 0 && by_real < llabs(by_virtual) ? by_real : by_virtual);
}

int gort__sim_clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC || !gort__current_m()) {
        return __real_clock_gettime(clock, time);
    }
    int64_t ended_at = gort__sim.ended_at;
    *time = gort__os_timespec(gort__sim.now + (ended_at ? gort__sim_real_now() - ended_at : 0));
    return 0;
}

/* ---- Sleeps, which no context ends ---- */

static int sleep_for(const char *call, int64_t duration, const void *site) {
    static _Atomic uint64_t nobody_wakes;
    gort__sim_call_begin(call, OBJECT_NONE, site);
    if (duration > 0) {
        struct g *self = gort__enter_parking();
        gort__waitq_wait(self, &nobody_wakes, 0, WAIT_SLEEP, 0, gort__sim_after(duration));
        gort__leave(self);
    } else {
        gort__sim_yield();
    }
    gort__sim_call_end(call, OBJECT_NONE, site, 0);
    return 0;
}

/* libc refuses the others at once. */
static bool is_simulated(const struct timespec *time) {
    return gort__sim_in_program() && time && time->tv_sec >= 0 && time->tv_nsec >= 0 &&
           time->tv_nsec < SECOND;
}

WRAPPER(int, clock_nanosleep,
        (clockid_t clock, int flags, const struct timespec *time, struct timespec *left)) {
    if (!is_simulated(time) || offset_of(clock) < 0) {
        return __real_clock_nanosleep(clock, flags, time, left);
    }
    int64_t start = flags & TIMER_ABSTIME ? gort__sim.now + offset_of(clock) : 0;
    return sleep_for("clock_nanosleep", nanoseconds_of(time) - start, SITE);
}

WRAPPER(int, nanosleep, (const struct timespec *time, struct timespec *left)) {
    return is_simulated(time) ? sleep_for("nanosleep", nanoseconds_of(time), SITE)
                              : __real_nanosleep(time, left);
}

WRAPPER(int, usleep, (useconds_t microseconds)) {
    return gort__sim_in_program() ? sleep_for("usleep", microseconds * MICROSECOND, SITE)
                                  : __real_usleep(microseconds);
}

WRAPPER(unsigned, sleep, (unsigned seconds)) {
    return gort__sim_in_program() ? (unsigned)sleep_for("sleep", seconds * SECOND, SITE)
                                  : __real_sleep(seconds);
}

WRAPPER(int, sched_yield, (void)) {
    return gort__sim_in_program() ? sleep_for("sched_yield", 0, SITE) : __real_sched_yield();
}

/* ---- Random numbers are libc's own, from a seed that the run's is mixed into ---- */

static unsigned salt(void) {
    return gort__sim_is_here() ? (unsigned)gort__sim.root : 0;
}

WRAPPER(void, srand, (unsigned seed)) {
    __real_srand(seed ^ salt());
}

WRAPPER(void, srandom, (unsigned seed)) {
    __real_srandom(seed ^ salt());
}

WRAPPER(void, srand48, (long seed)) {
    __real_srand48(seed ^ (long)salt());
}

void gort__sim_libc_begin(void) {
    unsigned seed = 1 ^ (unsigned)gort__sim.root;
    __real_srandom(seed);
    __real_srand48((long)seed);
#ifndef __GLIBC__ /* whose rand is random */
    __real_srand(seed);
#endif
}
