/* What is left when one of gort's threads ends. */
#include "go.h"

#include <stdatomic.h>

static void end_thread(void *unused) {
    pthread_exit(unused);
}

CHILD_PLAIN(exit_a_goroutines_thread) {
    run_many(1, end_thread, NULL);
}

CHILD(exit_the_main_goroutines_thread) {
    end_thread(NULL);
}

TEST_PLAIN(pthread_exit_in_a_goroutine_is_reported, "procs=2") {
    CHECK_CHILD(exit_a_goroutines_thread, 2, "pthread_exit");
    CHECK_CHILD(exit_the_main_goroutines_thread, 2, "pthread_exit");
}

enum { THREADS = 8 };

static pthread_barrier_t all_started;
static atomic_int noted_count;
static volatile int *errno_addresses[THREADS];

static void note_errno_address(void *unused) {
    (void)unused;
    pthread_barrier_wait(&all_started); /* so that each has a thread of its own */
    errno_addresses[noted_count++] = (volatile int *)&errno;
}

/* Code that does not include gort.h may keep such an address across a callback that parks. */
TEST_PLAIN(a_retired_threads_errno_can_still_be_read, "heavy", "procs=1") {
#ifndef __GLIBC__
    test_skip("this C library may map a thread's locals, and unmap them, by itself");
#endif
    CHECK_EQ(pthread_barrier_init(&all_started, NULL, THREADS), 0);
    run_many(THREADS, note_errno_address, NULL);
    WAIT_UNTIL(stats_now().threads < THREADS);
    for (int i = 0; i < THREADS; i++) {
        CHECK_GE(*errno_addresses[i], 0);
    }
}
