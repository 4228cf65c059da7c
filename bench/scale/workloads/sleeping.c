/* sleeping.c: goroutines that wait for a time, on timers or in the kernel. */
#include <time.h>

#include "workloads.h"

static void doze(void *seed) {
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        gort_sleep(50 * US + random_below(&r, 100 * US));
        work(&r, 2 * US);
    }
}

static void sleepers(void) {
    start(100 * the.procs, doze);
}

static void tick(void *seed) {
    uint64_t r = (uintptr_t)seed;
    gort_timer *ticker = gort_timer_new(random_below(&r, MS), MS);
    for (gort_time when; GORT_RECV(gort_timer_chan(ticker), &when) == 0; machine_count(1)) {
        work(&r, 5 * US);
    }
}

static void tickers(void) {
    start(60 * the.procs, tick);
}

static void block_with(void *seed, bool announces) {
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        work(&r, 20 * US);
        if (announces) {
            gort_syscall_enter();
        }
        nanosleep(&(struct timespec){0, 100 * US + random_below(&r, 200 * US)}, NULL);
        if (announces) {
            gort_syscall_exit();
        } else {
            gort_checkpoint();
        }
    }
}

static void block_announced(void *seed) {
    block_with(seed, true);
}

static void block_silently(void *seed) {
    block_with(seed, false);
}

static void blocking(void) {
    start(6 * the.procs, block_announced);
}

static void blocking_silent(void) {
    start(6 * the.procs, block_silently);
}

const struct workload sleeping_workloads[] = {
    {"sleepers", sleepers, 10, SCALES, "100 a P: sleep 100 us, work 2 us"},
    {"tickers", tickers, 10, SCALES, "60 a P: 5 us each ms, so 30% load"},
    {"blocking", blocking, 30, SCALES, "6 a P: 20 us, then an announced call of 200 us"},
    {"blocking-silent", blocking_silent, 60, SHARES, "the same, unannounced"},
    {0},
};
