/* support.h: what Go's workloads get from their language or from go/main.go. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include "cli.h"

#include <gort.h>
#include <stdatomic.h>
#include <string.h>

/* Returns the result of a gort call, or fails if it is an error. */
#define MUST(call) must((call), #call)

static inline int64_t must(int64_t result, const char *call) {
    if (result < 0)
        fail("%s: %s", call, strerror((int)-result));
    return result;
}

/* ---- Channels of 8-byte values ---- */

static inline gort_chan *make_chan(size_t capacity) {
    gort_chan *ch = gort_chan_new(sizeof(uint64_t), capacity);
    if (!ch)
        fail("no memory for a channel");
    return ch;
}

static inline void put(gort_chan *ch, uint64_t value) {
    MUST(gort_chan_send(ch, &value));
}

static inline uint64_t take(gort_chan *ch) {
    uint64_t value = 0;
    MUST(gort_chan_recv(ch, &value));
    return value;
}

/* The sum of the next n values. */
static inline uint64_t collect(gort_chan *ch, int64_t n) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += take(ch);
    return sum;
}

struct producer {
    gort_chan *out;
    int64_t count;
};

/* A goroutine that sends 0 to count - 1. Takes a struct producer. */
void produce(void *arg);

/* A goroutine that writes back what it reads, and then closes. Takes a pointer to a gort_fd. */
void echo_back(void *arg);

/* ---- Computation ---- */

#define LCG_MUL UINT64_C(6364136223846793005)
#define LCG_ADD UINT64_C(1442695040888963407)

static inline uint64_t lcg(uint64_t x) {
    return x * LCG_MUL + LCG_ADD;
}

/* Applies lcg to x this many times, each step waiting for the one before. */
uint64_t compute(uint64_t x, int64_t steps);

/* The sum of compute(i, steps) for i below count, found without taking the steps. */
uint64_t sum_after_steps(int64_t count, int64_t steps);

/* ---- Measuring ---- */

/* User and system time of the whole process. */
gort_duration cpu_time(void);

/* ---- Goroutines in the background; both structs start zeroed ---- */

/* Goroutines that wait on one channel. */
struct crowd {
    gort_chan *gate;
    gort_waitgroup started, finished;
    _Atomic uint64_t woken;
    uint64_t size;
};

/* Returns once all have started. flags are those of gort_attr. */
void crowd_park(struct crowd *crowd, int64_t size, uint64_t flags);
/* Closes the channel, and checks that this, and nothing before it, woke them all. */
void crowd_wake(struct crowd *crowd);

/* Goroutines that spin on a flag, with no calls in the loop. */
struct hogs {
    atomic_bool stop;
    gort_waitgroup started, stopped;
};

void hogs_start(struct hogs *hogs, int count);
void hogs_stop(struct hogs *hogs);

#endif
