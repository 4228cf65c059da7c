/* Large limits, and the segments of gort_grow_stack. */
#include "stacks.h"

#include <sys/resource.h>

#define BEYOND_ANY_STACK (10 * MIB)

static gort_waitgroup wg;

static void count_call(void *calls) {
    ++*(int *)calls;
}

TEST(bad_arguments_are_refused, "procs=2") {
    int calls = 0;
    CHECK_EQ(gort_grow_stack(1, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_grow_stack(1024 * MIB + 1, count_call, &calls), -EINVAL);
    CHECK_EQ(gort_grow_stack(SIZE_MAX, count_call, &calls), -EINVAL);
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = 1024 * MIB + 1}, count_call, &calls),
             -EINVAL);
    CHECK_EQ(calls, 0);
    CHECK_EQ(gort_grow_stack(0, count_call, &calls), 0);
    CHECK_EQ(calls, 1);
}

static void touch_100_mib(void *before) {
    CHECK_LT(memory_in_use() - *(int64_t *)before, 10 * MIB);
    touch_stack(100 * MIB);
    gort_waitgroup_done(&wg);
}

TEST(a_limit_of_1_gib_costs_only_what_is_touched, "procs=2", "native") {
    int64_t before = memory_in_use();
    gort_waitgroup_add(&wg, 1);
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = 1024 * MIB}, touch_100_mib, &before), 0);
    gort_waitgroup_wait(&wg);
}

/* It calls nothing, since a sanitizer's memset needs more than the KiB that is left. */
static void use_room(void *room) {
    size_t size = *(size_t *)room - KIB;
    volatile char *bytes = alloca(size);
    for (size_t i = 0; i < size; i += 64) {
        bytes[i] = 1;
    }
}

static void try_many_rooms(void *arg) {
    (void)arg;
    for (size_t power = 4 * KIB; power <= 2 * MIB; power *= 2) {
        for (size_t room = power - 2 * KIB; room <= power + KIB; room += KIB / 2) {
            CHECK_EQ(gort_grow_stack(room, use_room, &room), 0);
        }
    }
}

TEST(the_room_asked_for_is_there, "procs=2") {
    run_many(1, try_many_rooms, NULL);
}

TEST_PLAIN(a_plain_thread_can_grow_too, "procs=2") {
    try_many_rooms(NULL);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

struct descent {
    size_t levels; /* still to go, of 4 KiB each */
    void (*at_bottom)(void);
    int *unwound;
};

static void descend(void *arg) {
    struct descent next = *(struct descent *)arg;
    uint64_t words[512];
    fill_words(words, COUNT_OF(words), next.levels);
    GORT_DEFER(count_call, next.unwound);
    if (next.levels-- == 0) {
        next.at_bottom();
    } else {
        CHECK_EQ(gort_grow_stack(64 * KIB, descend, &next), 0);
    }
    check_words(words, COUNT_OF(words), next.levels + 1);
}

TEST(a_recursion_of_500_mb, "heavy") {
    int64_t before = memory_in_use();
    int unwound = 0;
    descend(&(struct descent){500 * MIB / (4 * KIB), let_others_park, &unwound});
    CHECK_EQ(unwound, 500 * MIB / (4 * KIB) + 1);
    WAIT_UNTIL(memory_in_use() - before < (int64_t)(10 * MIB));
}

static void descend_and_park(void *arg) {
    (void)arg;
    for (int round = 0; round < 5; round++) {
        int unwound = 0;
        descend(&(struct descent){200, let_others_park, &unwound});
        CHECK_EQ(unwound, 201);
    }
}

TEST(many_can_park_and_be_preempted_on_segments, "GORT_DEBUG=slice=200us") {
    run_many(20, descend_and_park, NULL);
}

static void panic_now(void) {
    gort_panic("at the bottom");
}

static void descend_from_a_large_segment(void *descent) {
    CHECK_EQ(gort_grow_stack(100 * MIB, descend, descent), 0);
}

static void recover_from_the_bottom(void *arg) {
    (void)arg;
    int unwound = 0;
    char message[32];
    CHECK(gort_recover(descend, &(struct descent){500, panic_now, &unwound}, message, 32));
    CHECK_STR(message, "at the bottom");
    CHECK_EQ(unwound, 501);
}

TEST(a_panic_runs_the_defers_of_every_segment, "procs=2") {
    run_many(1, recover_from_the_bottom, NULL);
}

/* More rounds than there would be room for, if a panic kept its segments. */
TEST(a_panic_frees_the_segments, "procs=2", "native") {
    int unwound = 0;
    for (int round = 0; round < 20; round++) {
        struct descent descent = {0, panic_now, &unwound};
        CHECK(gort_recover(descend_from_a_large_segment, &descent, NULL, 0));
    }
    CHECK_EQ(unwound, 20);
}

TEST(an_exit_runs_the_defers_and_frees_the_segments, "native") {
    int unwound = 0;
    run_many(1, descend, &(struct descent){500, gort_exit, &unwound});
    CHECK_EQ(unwound, 501);
    int64_t before = test_address_space_bytes();
    for (int round = 0; round < 200; round++) {
        run_many(1, descend_from_a_large_segment, &(struct descent){0, gort_exit, &unwound});
    }
    CHECK_LT(test_address_space_bytes() - before, 200 * 128 * MIB / 4);
}

static void panic_on_a_segment(void *arg) {
    (void)arg;
    panic_now();
}

CHILD(crash_on_a_segment) {
    gort_grow_stack(BEYOND_ANY_STACK, panic_on_a_segment, NULL);
    FAIL("it returned");
}

TEST_PLAIN(a_backtrace_crosses_segments, "procs=2", "native") {
    struct test_child child = RUN_CHILD(crash_on_a_segment);
    CHECK_EQ(child.status, 2);
    CHECK_GE(test_occurrences(child.err, "\n\t"), 4); /* frames; three at most are on the segment */
}

static void grow_until_refused(void *depth) {
    ++*(int *)depth;
    escape(alloca(MIB + 8 * KIB)); /* what a segment may have beyond its limit */
    int result = gort_grow_stack(128 * MIB - 4 * KIB, grow_until_refused, depth);
    CHECK(result == 0 || result == -ENOMEM);
}

TEST(segments_total_1_gib_at_most, "procs=2", "native") {
    int depth = 0;
    grow_until_refused(&depth);
    CHECK_EQ(depth, 1 + 8);
}

TEST(growing_fails_cleanly_without_address_space, "procs=2", "native") {
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = (rlim_t)test_address_space_bytes() + 256 * MIB;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    int calls = 0;
    CHECK_EQ(gort_grow_stack(300 * MIB, count_call, &calls), -ENOMEM);
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = 300 * MIB}, count_call, &calls), -ENOMEM);
    CHECK_EQ(calls, 0);
    CHECK_EQ(gort_grow_stack(BEYOND_ANY_STACK, count_call, &calls), 0);
    CHECK_EQ(calls, 1);
}

static int64_t page_faults(void) {
    struct rusage usage;
    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_minflt;
}

/* Had the segment gone back to the kernel, each crossing would fault. */
TEST(a_loop_across_a_boundary_keeps_its_segment, "procs=2", "native") {
    int calls = 0;
    int64_t before = page_faults();
    for (int i = 0; i < 1000000; i++) {
        CHECK_EQ(gort_grow_stack(BEYOND_ANY_STACK, count_call, &calls), 0);
    }
    CHECK_EQ(calls, 1000000);
    CHECK_LT(page_faults() - before, 1000);
}
