/* system.c: system calls, blocked threads and memory. The twin of ../go/system.go. */
#include "support.h"
#include "workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

double bench_syscall(int64_t n) {
    uint64_t want = (uint64_t)getppid() * (uint64_t)n;
    uint64_t sum = 0;
    gort_time start = gort_now();
    for (int64_t i = 0; i < n; i++) {
        gort_syscall_enter();
        sum += (uint64_t)syscall(SYS_getppid);
        gort_syscall_exit();
    }
    gort_duration elapsed = gort_since(start);
    check(sum, want);
    return ns_per(elapsed, n);
}

/* ---- blocking ---- */

static void sleep_thread(gort_duration pause) {
    struct timespec left = {.tv_nsec = pause};
    while (nanosleep(&left, &left) != 0) {
        if (errno != EINTR)
            fail("nanosleep: %s", strerror(errno));
    }
}

static void block_repeatedly(void *arg) {
    enum { SLEEPS = 10 };
    const gort_duration pause = 10 * GORT_MILLISECOND;
    const bool announce = *(const bool *)arg;
    gort_time begin = gort_now();
    for (int i = 0; i < SLEEPS; i++) {
        if (announce)
            gort_syscall_enter();
        sleep_thread(pause);
        if (announce)
            gort_syscall_exit();
    }
    check(gort_since(begin) >= SLEEPS * pause, true);
}

static double blocking(int64_t n, bool announce) {
    gort_waitgroup wg = {0};
    gort_time start = gort_now();
    for (int64_t i = 0; i < n; i++)
        MUST(gort_waitgroup_go(&wg, block_repeatedly, &announce));
    gort_waitgroup_wait(&wg);
    return millis(gort_since(start));
}

double bench_blocking(int64_t n) {
    return blocking(n, true);
}

/* blocking, but the runtime is not told and has to notice. */
double bench_blocking_unannounced(int64_t n) {
    return blocking(n, false);
}

/* ---- parked ---- */

/* A field of /proc/self/status, in bytes. */
static int64_t status_bytes(const char *key) {
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        fail("/proc/self/status: %s", strerror(errno));
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            fclose(status);
            return strtoll(line + strlen(key), NULL, 10) * 1024;
        }
    }
    fail("/proc/self/status has no %s", key);
}

static int64_t footprint(void) {
    return status_bytes("VmRSS:") + status_bytes("VmPTE:");
}

static void park_and_report(struct crowd *crowd, int64_t n, unsigned flags, const char *name) {
    gort_time start = gort_now();
    crowd_park(crowd, n, flags);
    report(name, millis(gort_since(start)), "ms");
}

double bench_parked(int64_t n) {
    struct crowd crowd = {0};
    int64_t before = footprint();
    park_and_report(&crowd, n, 0, "parked-time");
    MUST(gort_sleep(50 * GORT_MILLISECOND));
    int64_t growth = footprint() - before;
    crowd_wake(&crowd);
    return (double)growth / (double)n;
}

/* Returns the footprint once it has gone three seconds without falling by 1%. */
static int64_t settled_footprint(void) {
    int64_t level = footprint();
    for (gort_time fell = gort_now(); gort_since(fell) < 3 * GORT_SECOND;) {
        MUST(gort_sleep(100 * GORT_MILLISECOND));
        int64_t current = footprint();
        if (current < level - level / 100) {
            level = current;
            fell = gort_now();
        }
    }
    return footprint();
}

/* parked with GORT_PRIVATE_STACK, measured once the footprint has settled. A line before the
 * result gives the peak until then: VmHWM, plus the page tables when the last had started. */
double bench_parked_private(int64_t n) {
    struct crowd crowd = {0};
    int64_t before = footprint();
    park_and_report(&crowd, n, GORT_PRIVATE_STACK, "parked-private-time");
    int64_t page_tables = status_bytes("VmPTE:");
    int64_t growth = settled_footprint() - before;
    int64_t peak = status_bytes("VmHWM:") + page_tables - before;
    crowd_wake(&crowd);
    report("parked-private-peak", (double)peak / (double)n, "bytes/goroutine");
    return (double)growth / (double)n;
}
