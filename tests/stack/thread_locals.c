/* libc takes a thread's thread-locals out of the stack that gort gives it. */
#include "stacks.h"

static __thread char large[1800 * KIB];

static void use_the_stack(void *unused) {
    (void)unused;
    memset(large, 7, sizeof large);
    escape(large);
    touch_stack(1800 * KIB);
    for (size_t i = 0; i < sizeof large; i += KIB) {
        CHECK_EQ(large[i], 7);
    }
}

static void visit_the_thread_stack(void *unused) {
    CHECK_EQ(gort_call_on_thread_stack(use_the_stack, unused), 0);
}

TEST_PLAIN(large_ones_leave_the_threads_stack_its_size) {
    run_many(1, visit_the_thread_stack, NULL);
}
