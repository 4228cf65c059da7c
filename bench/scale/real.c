/* real.c: machine.h on the machine that is really there. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "machine.h"

enum { STRIPES = 4096, WARMING_US = 100000, WINDOW_US = 200000 };

static struct { _Alignas(128) _Atomic int64_t value; } counts[STRIPES];
static _Atomic int thread_count;
static double turns_per_ns;

static long long read_clock(clockid_t id) {
    struct timespec time;
    clock_gettime(id, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline void finish_instructions(void) {
#ifdef __x86_64__
    __asm__ volatile("lfence");
#else
    __asm__ volatile("isb");
#endif
}

/* It overlaps no cache miss before or after it, as in the model. */
static __attribute__((noinline)) void spin(int64_t turns) {
    finish_instructions();
    for (uint64_t x = 3; turns-- > 0; x *= x) {
        __asm__ volatile("" : "+r"(x));
    }
    finish_instructions();
}

static __attribute__((constructor)) void calibrate(void) {
    enum { TRIES = 20, TURNS = 300000 };
    for (int i = 0; i < TRIES; i++) {
        long long began = read_clock(CLOCK_MONOTONIC);
        spin(TURNS);
        double rate = TURNS / (double)(read_clock(CLOCK_MONOTONIC) - began);
        turns_per_ns = rate > turns_per_ns ? rate : turns_per_ns;
    }
}

void machine_work(int64_t ns) {
    spin((int64_t)((double)ns * turns_per_ns));
}

void machine_count(int64_t operations) {
    static __thread _Atomic int64_t *own;
    if (!own) {
        own = &counts[thread_count++ % STRIPES].value;
    }
    atomic_fetch_add_explicit(own, operations, memory_order_relaxed);
}

static long long sum(void) {
    long long all = 0;
    for (int i = 0; i < thread_count && i < STRIPES; i++) {
        all += counts[i].value;
    }
    return all;
}

bool machine_has_counted(int64_t operations) {
    static _Alignas(128) long long seen;
    if (seen < operations) {
        seen = sum();
    }
    return seen >= operations;
}

static void *measure(void *unused) {
    (void)unused;
    usleep(WARMING_US);
    long long began = read_clock(CLOCK_MONOTONIC), before = sum();
    usleep(WINDOW_US);
    long long after = sum(), ended = read_clock(CLOCK_MONOTONIC);
    printf("{\"ns\":%lld,\"operations\":%lld}\n", ended - began, after - before);
    fflush(stdout);
    _exit(0);
}

void machine_measure(int64_t window_ns) {
    (void)window_ns;
    if (pthread_create(&(pthread_t){0}, NULL, measure, NULL) != 0) {
        fputs("cannot start the thread that measures\n", stderr);
        _exit(1);
    }
}
