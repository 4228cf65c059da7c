/* go.h: shorthand for cases that use the runtime. Each call fails the case if it cannot be done. */
#ifndef TEST_GO_H
#define TEST_GO_H

#include "test.h"

#include <gort.h>
#include <pthread.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A wait that is meant to run out, and one that is meant never to. */
#define BRIEFLY (2 * GORT_MILLISECOND)
#define AN_HOUR (3600 * GORT_SECOND)

/* Sleeps until the condition holds. If it never does, the case's timeout says so. */
#define WAIT_UNTIL(condition)               \
    while (!(condition)) {                  \
        gort_sleep(200 * GORT_MICROSECOND); \
    }

/* Makes it likely that goroutines just spawned have parked. No check may depend on it. */
static inline void let_others_park(void) {
    gort_sleep(BRIEFLY);
}

/* Starts `count` goroutines that all run fn(arg). */
static inline void spawn_many(gort_waitgroup *wg, int count, gort_fn fn, void *arg) {
    for (int i = 0; i < count; i++) {
        CHECK_EQ(gort_waitgroup_go(wg, fn, arg), 0);
    }
}

static inline void spawn(gort_waitgroup *wg, gort_fn fn, void *arg) {
    spawn_many(wg, 1, fn, arg);
}

/* Runs `count` goroutines to their end. */
static inline void run_many(int count, gort_fn fn, void *arg) {
    gort_waitgroup wg = {{0, 0}};
    spawn_many(&wg, count, fn, arg);
    gort_waitgroup_wait(&wg);
}

static inline pthread_t thread_start(void *(*fn)(void *), void *arg) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, fn, arg), 0);
    return thread;
}

static inline void thread_join(pthread_t thread) {
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static inline gort_chan *int_chan(size_t capacity) {
    gort_chan *ch = gort_chan_new(sizeof(int), capacity);
    CHECK(ch != NULL);
    return ch;
}

static inline void send_int(gort_chan *ch, int value) {
    CHECK_EQ(gort_chan_send(ch, &value), 0);
}

static inline int recv_int(gort_chan *ch) {
    int value = 0;
    CHECK_EQ(gort_chan_recv(ch, &value), 0);
    return value;
}

static inline gort_stats stats_now(void) {
    gort_stats stats;
    gort_read_stats(&stats, sizeof stats);
    return stats;
}

/* Exact. While the world runs, a goroutine on its way from a queue to a P counts as waiting too. */
static inline uint64_t parked_now(void) {
    CHECK_EQ(gort_stop_world(), 0);
    uint64_t count = stats_now().goroutines_waiting;
    gort_start_world();
    return count;
}

static inline int64_t memory_in_use(void) {
    return test_resident_bytes() + test_page_table_bytes();
}

/* Computes for this much of its thread's CPU time, with no call into the runtime. */
static inline void burn_cpu(gort_duration amount) {
    int64_t end = test_thread_cpu_ns() + amount;
    while (test_thread_cpu_ns() < end) {
        for (int i = 0; i < 10000; i++) {
            __asm__ volatile("");
        }
    }
}

#endif
