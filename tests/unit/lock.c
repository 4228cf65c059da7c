/* The runtime's own locks: waiters sleep, and are woken by the unlock. */
#include "go.h"

#undef COUNT_OF /* the runtime has its own */
#include "base/lock.h"

#include <unistd.h>

enum { THREADS = 6 };

static struct lock lock;
static long total; /* under the lock */

static void *add_one(void *arg) {
    gort__lock(&lock, RANK_LEAF);
    total++;
    gort__unlock(&lock, RANK_LEAF);
    return arg;
}

/* Napping, each would have woken hundreds of times. Their timeouts double, so eight are 227 ms. */
TEST_PLAIN(waiters_sleep_through_a_long_hold, "native") {
    pthread_t threads[THREADS];
    gort__lock(&lock, RANK_LEAF);
    int64_t before = test_context_switches();
    for (int i = 0; i < THREADS; i++) {
        threads[i] = thread_start(add_one, NULL);
    }
    while (!load_relaxed(gort__lock_slot((uintptr_t)&lock))) {
        usleep(20000);
    }
    usleep(200000);
    CHECK_LT(test_context_switches() - before, THREADS * 100);
    gort__unlock(&lock, RANK_LEAF);
    for (int i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    CHECK_EQ(total, THREADS);
    CHECK_EQ(load_relaxed(gort__lock_slot((uintptr_t)&lock)), 0);
}

enum { TURNS = 20000 };

static void *add_many(void *arg) {
    for (int i = 0; i < TURNS; i++) {
        gort__lock(&lock, RANK_LEAF);
        long old = total;
        if (i % 1000 == 0) {
            usleep(100);
        }
        total = old + 1;
        gort__unlock(&lock, RANK_LEAF);
    }
    return arg;
}

TEST_PLAIN(sleepers_and_spinners_exclude_each_other) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = thread_start(add_many, NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    CHECK_EQ(total, THREADS * TURNS);
    CHECK_EQ(load_relaxed(gort__lock_slot((uintptr_t)&lock)), 0); /* so unlocks are cheap again */
}
