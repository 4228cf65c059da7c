/* Address space goes back to the process after a burst, and is not pinned by mlockall. */
#include "bodies.h"
#include "gate.h"
#include "stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

static gort_waitgroup wg, survivors;
static gort_chan *last_gate;

static void limit_address_space_to_more(size_t bytes) {
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = (rlim_t)test_address_space_bytes() + bytes;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

static bool can_map(size_t size) {
    void *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start != MAP_FAILED && munmap(start, size) == 0;
}

/* These spawns allocate nothing, so that malloc's own reservations stay out of the figures. */
static void wait_and_end(void *arg) {
    wait_at_gate(arg);
    gort_waitgroup_done(&wg);
}

/* Returns how many fitted. */
static int start_burst(int most, gort_fn fn) {
    gate = int_chan(0);
    started = 0;
    int count = 0;
    for (int error = 0; count < most && error == 0; count += error == 0) {
        gort_waitgroup_add(&wg, 1);
        error = gort_go(fn, NULL);
        if (error != 0) {
            CHECK_EQ(error, -ENOMEM);
            gort_waitgroup_done(&wg);
        }
    }
    WAIT_UNTIL(started == count);
    return count;
}

static void end_burst(void) {
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}

TEST(what_a_burst_took_up_to_the_limit_comes_back, "GORT_DEBUG=slice=1ms") {
    limit_address_space_to_more(512 * MIB);
    for (int round = 0; round < 3; round++) {
        CHECK_GT(start_burst(100000, wait_and_end), 500);
        CHECK(!can_map(100 * MIB));
        end_burst();
        WAIT_UNTIL(can_map(256 * MIB));
    }
}

TEST(a_crowd_at_the_limit_leaves_room_for_malloc, "procs=1") {
    limit_address_space_to_more(256 * MIB);
    start_burst(100000, wait_and_end);
    CHECK(can_map(8 * MIB));
    CHECK(!can_map(32 * MIB));
    end_burst();
}

static void maybe_survive(void *arg) {
    static atomic_int count;
    uint64_t words[16];
    fill_words(words, COUNT_OF(words), gort_id());
    bool survives = ++count % 20 == 0;
    gort_waitgroup_add(&survivors, survives);
    wait_and_end(arg);
    if (survives) {
        gort_chan_recv(last_gate, NULL);
        touch_stack(200 * KIB);
        check_words(words, COUNT_OF(words), gort_id());
        gort_waitgroup_done(&survivors);
    }
}

static void outlive_bursts(void) {
    last_gate = int_chan(0);
    limit_address_space_to_more(1024 * MIB);
    for (int round = 0; round < 3; round++) {
        CHECK_GT(start_burst(100000, maybe_survive), 1000);
        end_burst();
        WAIT_UNTIL(can_map(512 * MIB));
    }
    gort_chan_close(last_gate);
    gort_waitgroup_wait(&survivors);
}

TEST(scattered_survivors_keep_only_their_own_stacks, "GORT_DEBUG=slice=1ms") {
    outlive_bursts();
}

TEST(and_likewise_without_markers, "procs=2", "GORT_DEBUG=slice=1ms,guardmarkers=0") {
    outlive_bursts();
}

static void yield_until_told(void *stop) {
    while (!*(atomic_bool *)stop) {
        gort_yield();
    }
}

TEST(it_comes_back_while_every_p_is_busy, "procs=1,2", "GORT_DEBUG=slice=1ms") {
    static atomic_bool stop;
    spawn_many(&survivors, gort_maxprocs(), yield_until_told, &stop);
    limit_address_space_to_more(512 * MIB);
    start_burst(100000, wait_and_end);
    end_burst();
    WAIT_UNTIL(can_map(256 * MIB));
    stop = true;
    gort_waitgroup_wait(&survivors);
}

TEST(one_size_of_stack_makes_way_for_another, "procs=2", "GORT_DEBUG=slice=1ms") {
    limit_address_space_to_more(512 * MIB);
    start_burst(100000, wait_and_end);
    end_burst();
    WAIT_UNTIL(gort_go_with(&(gort_attr){.stack_limit = 256 * MIB}, do_nothing, NULL) == 0);
}

TEST(it_comes_back_without_a_limit_too, "procs=2", "GORT_DEBUG=slice=200us") {
    int64_t before = test_address_space_bytes();
    CHECK_EQ(start_burst(10000, wait_and_end), 10000);
    CHECK_GT(test_address_space_bytes() - before, 10000 * (8 * MIB));
    end_burst();
    /* A busy P may keep 64 stacks and 64 reservations. */
    WAIT_UNTIL(test_address_space_bytes() - before < (int64_t)(300 * (10 * MIB)));
}

static void recurse_on_segments(void *depth) {
    uint64_t words[16];
    fill_words(words, COUNT_OF(words), gort_id());
    if (depth) {
        CHECK_EQ(gort_grow_stack(10 * MIB, recurse_on_segments, (char *)depth - 1), 0);
    }
    gort_sleep(test_thread_id() % 5 * GORT_MILLISECOND);
    check_words(words, COUNT_OF(words), gort_id());
}

static void live_briefly(void *depth) {
    recurse_on_segments(depth);
    gort_waitgroup_done(&wg);
}

static void come_and_go_at_random(void) {
    struct test_random random = test_random_stream(0);
    for (int round = 0; round < 20; round++) {
        for (int count = test_random_below(&random, 1500); count > 0; count--) {
            gort_attr attr = {.stack_limit = test_random_below(&random, 4) ? 0 : 64 * KIB,
                              .flags = test_random_below(&random, 2) ? GORT_PRIVATE_STACK : 0};
            gort_waitgroup_add(&wg, 1);
            CHECK_EQ(gort_go_with(&attr, live_briefly, (void *)(uintptr_t)(count % 9 == 0)), 0);
        }
        gort_sleep(test_random_below(&random, 40) * GORT_MILLISECOND);
    }
    gort_waitgroup_wait(&wg);
}

TEST(spawning_races_with_unmapping, "GORT_DEBUG=slice=100us") {
    come_and_go_at_random();
}

/* ---- mlockall ---- */

static void lock_all_memory(void) {
    const struct rlimit no_limit = {RLIM_INFINITY, RLIM_INFINITY};
    setrlimit(RLIMIT_MEMLOCK, &no_limit);
    void *large = mmap(NULL, 2048 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
        test_skip("RLIMIT_MEMLOCK is too low");
    }
    CHECK_EQ(munmap(large, 2048 * MIB), 0);
}

/* A locked page cannot be discarded. */
static void check_lock_and_wait(void *arg) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t below = ((uintptr_t)__builtin_frame_address(0) - 128 * KIB) / page * page;
    CHECK_EQ(madvise((void *)below, page, MADV_DONTNEED), -1);
    wait_and_end(arg);
}

TEST_PLAIN(mlockall_locks_only_the_pages_that_goroutines_touch, "procs=2", "GORT_DEBUG=slice=1ms") {
    enum { COUNT = 2000 };
    lock_all_memory();
    int64_t before = test_resident_bytes();
    CHECK_EQ(start_burst(COUNT, check_lock_and_wait), COUNT);
    CHECK_LT(test_resident_bytes() - before, COUNT * (3 * sysconf(_SC_PAGESIZE)));
    end_burst();
    WAIT_UNTIL(test_resident_bytes() - before < COUNT * sysconf(_SC_PAGESIZE));
}
