/* What goroutines cost, that their stacks are guarded, and what happens when memory runs out. */
#include "gate.h"
#include "go.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static gort_waitgroup wg;

static void open_gate(void) {
    CHECK_EQ(gort_chan_close(gate), 0);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}

/* Has the kernel read the byte, so that a guard gives an error and not a fault. */
static bool is_readable(const int pipe_ends[2], const char *address) {
    char byte = 0;
    return syscall(SYS_write, pipe_ends[1], address, 1) == 1 && read(pipe_ends[0], &byte, 1) == 1;
}

static void check_own_guard(void *limit_address) {
    size_t limit = *(size_t *)limit_address;
    size_t guard_size = limit >= 8 * MIB ? MIB : 64 * KIB;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int pipe_ends[2];
    CHECK_EQ(pipe(pipe_ends), 0);

    const char *top = __builtin_frame_address(0);
    size_t depth = 0;
    for (; is_readable(pipe_ends, top - depth); depth += page) {
        CHECK_LE(depth, 2 * limit + page);
    }
    CHECK_GE(depth + 4 * KIB, limit);
    for (size_t into_guard = 0; into_guard < guard_size; into_guard += page) {
        CHECK(!is_readable(pipe_ends, top - depth - into_guard));
    }
    close(pipe_ends[0]);
    close(pipe_ends[1]);
    wait_at_gate(NULL);
    gort_waitgroup_done(&wg);
}

/* All are alive at once, so that they have neighbours. The second round reuses their stacks. */
static void check_guards(size_t requested, size_t expected) {
    for (int round = 0; round < 2; round++) {
        gate = int_chan(0);
        started = 0;
        gort_waitgroup_add(&wg, 20);
        for (int i = 0; i < 20; i++) {
            gort_attr attr = {.stack_limit = requested};
            CHECK_EQ(gort_go_with(&attr, check_own_guard, &expected), 0);
        }
        WAIT_UNTIL(started == 20);
        open_gate();
    }
}

static void check_guards_of_each_size(void) {
    check_guards(0, 8 * MIB);
    check_guards(256 * KIB, 256 * KIB);
    check_guards(64 * KIB, 64 * KIB);
    check_guards(1000 * KIB, 1000 * KIB);
}

TEST(a_guard_lies_below_the_limit, "procs=1,2") {
    check_guards_of_each_size();
}

TEST(a_guard_lies_below_the_limit_without_markers, "procs=1,2", "GORT_DEBUG=guardmarkers=0") {
    check_guards_of_each_size();
}

TEST(the_environment_sets_the_default_limit, "procs=2", "GORT_STACK_SIZE=1 MiB") {
    check_guards(0, MIB);
}

CHILD(outnumber_the_mappings, "GORT_DEBUG=guardmarkers=0") {
    gate = int_chan(0);
    spawn_many(&wg, 70000, wait_at_gate, NULL);
    WAIT_UNTIL(started == 70000);
    open_gate();
    CHECK_EQ(finished, 70000);
}

/* More than the default vm.max_map_count has room to guard one by one. */
TEST_PLAIN(running_out_of_mappings_costs_one_warning_at_most, "heavy") {
    struct test_child child = RUN_CHILD(outnumber_the_mappings);
    CHECK_EQ(child.status, 0);
    CHECK_LE(test_occurrences(child.err, "gort: "), 1);
}

static void exhaust_address_space(void) {
    gate = int_chan(0);
    spawn(&wg, wait_at_gate, NULL);
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = (rlim_t)test_address_space_bytes() + 512 * MIB;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);

    int accepted = 1;
    int result = 0;
    while ((result = gort_waitgroup_go(&wg, wait_at_gate, NULL)) == 0) {
        CHECK_LT(++accepted, 1000000);
    }
    CHECK_EQ(result, -ENOMEM);
    WAIT_UNTIL(started == accepted);
    open_gate();
    CHECK_EQ(finished, accepted);

    /* What they held can be used again. */
    gate = int_chan(0);
    WAIT_UNTIL(gort_waitgroup_go(&wg, wait_at_gate, NULL) == 0);
    open_gate();
    CHECK_EQ(finished, accepted + 1);
}

TEST(a_spawn_fails_cleanly_without_address_space) {
    exhaust_address_space();
}

TEST_PLAIN(a_threads_spawn_fails_cleanly_without_address_space) {
    exhaust_address_space();
}

TEST(a_spawn_fails_cleanly_without_markers_too, "GORT_DEBUG=guardmarkers=0") {
    exhaust_address_space();
}

TEST(ended_goroutines_are_reused) {
    int64_t before = memory_in_use();
    for (int round = 0; round < 500; round++) {
        gate = int_chan(0);
        spawn_many(&wg, 200, wait_at_gate, NULL);
        gort_yield();
        open_gate();
    }
    CHECK_LT(memory_in_use() - before, 64 * sysconf(_SC_PAGESIZE) * 100);
}

TEST(parked_goroutines_take_9000_bytes_each, "heavy", "timeout=300") {
    enum { COUNT = 200000 };
    if (sysconf(_SC_PAGESIZE) != 4096) {
        test_skip("the figure is for 4 KiB pages");
    }
    int64_t before = memory_in_use();
    gate = int_chan(0);
    spawn_many(&wg, COUNT, wait_at_gate, NULL);
    WAIT_UNTIL(started == COUNT);
    CHECK_LE((memory_in_use() - before) / COUNT, 9000);
    open_gate();
    CHECK_EQ(finished, COUNT);
}

TEST(the_main_goroutine_may_have_the_default_size, "procs=2", "GORT_STACK_SIZE=8m") {
    CHECK_EQ(gort_id(), 1);
    check_guards(0, 8 * MIB);
}
