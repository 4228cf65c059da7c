/* keeps.h: seeing whether parks keep their threads. */
#ifndef TEST_KEEPS_H
#define TEST_KEEPS_H

#include "go.h"

static inline void yield_once(void *unused) {
    (void)unused;
    gort_yield();
}

static inline void nap(void *unused) {
    (void)unused;
    gort_sleep(100 * GORT_MICROSECOND);
}

/* Yields, and returns whether that kept the thread. No other goroutine may be keeping one. */
static inline bool a_yield_keeps(void) {
    uint64_t before = stats_now().keeps;
    gort_yield();
    return stats_now().keeps > before;
}

static inline void note_if_kept(void *kept) {
    *(bool *)kept = a_yield_keeps();
}

struct crowd {
    gort_waitgroup arrived, let_go;
};

/* Each of a crowd calls this from beneath whatever is being tried. */
static inline void join_crowd(void *arg) {
    struct crowd *crowd = (struct crowd *)arg;
    gort_waitgroup_done(&crowd->arrived);
    gort_waitgroup_wait(&crowd->let_go);
}

/* Has `count` goroutines park at once in fn(crowd), and checks that none has kept a thread. */
static inline void check_crowd_keeps_none(int count, gort_fn fn) {
    static struct crowd crowd;
    gort_waitgroup all = {{0, 0}};
    gort_waitgroup_add(&crowd.arrived, count);
    gort_waitgroup_add(&crowd.let_go, 1);
    spawn_many(&all, count, fn, &crowd);
    while (gort_waitgroup_wait_until(&crowd.arrived, gort_after(BRIEFLY)) != 0) {
        CHECK_EQ(stats_now().keeps, 0); /* sooner than the limit on threads would say so */
    }
    gort_waitgroup_done(&crowd.let_go);
    gort_waitgroup_wait(&all);
    CHECK_EQ(stats_now().keeps, 0);
}

#endif
