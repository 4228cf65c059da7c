/* common.h: what the cases share. Like them, it uses only POSIX. */
#ifndef TESTS_PTHREAD_COMMON_H
#define TESTS_PTHREAD_COMMON_H

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "test.h"

#define OK(call) CHECK_EQ(call, 0)

static inline pthread_t start(void *(*routine)(void *), void *arg) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, routine, arg));
    return thread;
}

static inline void *finish(pthread_t thread) {
    void *result;
    OK(pthread_join(thread, &result));
    return result;
}

static inline void *in_thread(void *(*routine)(void *), void *arg) {
    return finish(start(routine, arg));
}

/* Main stays a plain thread under gort-pthread, so it takes other paths. */
static inline void on_main_and_in_thread(void *(*routine)(void *)) {
    routine(NULL);
    in_thread(routine, NULL);
}

/* Runs the routine in CROWD threads at once, of which the caller is one. */
enum { CROWD = 8 };
static inline void in_crowd(void *(*routine)(void *), void *arg) {
    pthread_t threads[CROWD - 1];
    for (int i = 0; i < CROWD - 1; i++) {
        threads[i] = start(routine, arg);
    }
    routine(arg);
    for (int i = 0; i < CROWD - 1; i++) {
        finish(threads[i]);
    }
}

static inline void await_value(_Atomic int *variable, int value) {
    while (*variable != value) {
        usleep(100);
    }
}

static inline int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline struct timespec after_ms(clockid_t clock, int64_t milliseconds) {
    struct timespec now;
    OK(clock_gettime(clock, &now));
    int64_t ns = nanoseconds(now) + milliseconds * 1000000;
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

static inline bool has_passed(clockid_t clock, struct timespec time) {
    return nanoseconds(after_ms(clock, 0)) >= nanoseconds(time);
}

/* Checks that `call`, which uses `&limit`, gives `result`, and not before that time. */
#define CHECK_WAITS(clock, call, result)            \
    do {                                            \
        struct timespec limit = after_ms(clock, 2); \
        CHECK_EQ(call, result);                     \
        CHECK(has_passed(clock, limit));            \
    } while (0)

static const struct timespec malformed = {0, 1000000000};
static const struct timespec far_future = {INT64_MAX, 0};

#endif
