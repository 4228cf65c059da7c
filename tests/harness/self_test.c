/* The harness itself: a check that cannot fail would make every other test worthless. */
#include "test.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

CHILD_PLAIN(false_condition) {
    CHECK(getpid() < 0);
}

CHILD_PLAIN(unequal_numbers) {
    CHECK_EQ(1 + 1, 3);
}

CHILD_PLAIN(killed) {
    CHECK_EQ(raise(SIGKILL), 0);
}

TEST_PLAIN(failures_end_the_process) {
    CHECK_CHILD(false_condition, 1, "getpid() < 0");
    CHECK_CHILD(unequal_numbers, 1, "left 2, right 3");
    CHECK_EQ(RUN_CHILD(killed).status, 128 + SIGKILL);
}

CHILD_PLAIN(print_settings) {
    printf("%s|%s", getenv("GORT_DEBUG"), getenv("GREETING"));
}

TEST_PLAIN(debug_keys_add_up, "GORT_DEBUG=slice=100us") {
    struct test_child child = RUN_CHILD(print_settings, "GORT_DEBUG=shuffle=1", "GREETING=a b");
    CHECK_CONTAINS(child.out, "guardmarkers=0,slice=100us,shuffle=1|a b");
}

TEST_PLAIN(readers_see_the_process, "native") {
    int64_t descriptors = test_descriptor_count();
    CHECK_GE(dup(STDOUT_FILENO), 0);
    CHECK_EQ(test_descriptor_count(), descriptors + 1);
    CHECK_EQ(test_thread_count(), 1);
    CHECK_GT(test_mapping_count(), 2);
    CHECK_GT(test_address_space_bytes(), test_resident_bytes());
}

static void *spin_for_ever(void *unused) {
    for (;;) {
        __asm__ volatile("");
    }
    return unused;
}

TEST_PLAIN(a_thread_that_spins_is_not_at_rest, "native") {
    while (!test_others_rest_for(1)) {
    }
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, spin_for_ever, NULL), 0);
    bool rested = false;
    for (int i = 0; i < 10; i++) {
        rested |= test_others_rest_for(1);
    }
    CHECK(!rested);
}

TEST_PLAIN(random_streams_repeat_and_differ) {
    struct test_random first = test_random_stream(1);
    struct test_random again = test_random_stream(1);
    struct test_random other = test_random_stream(2);
    uint64_t value = test_random_next(&first);
    CHECK_EQ(test_random_next(&again), value);
    CHECK_NE(test_random_next(&other), value);
}
