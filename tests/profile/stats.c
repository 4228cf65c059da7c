/* What gort_stats says of goroutines, threads, stacks and waits. */
#include "bodies.h"
#include "go.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static gort_waitgroup wg;
static _Atomic int arrived;
static _Atomic bool finished;

static void receive(void *ch) {
    arrived++;
    gort_chan_recv(ch, NULL);
}

static void receive_locked(void *ch) {
    gort_lock_thread();
    receive(ch);
    gort_unlock_thread();
}

static void read_to_end(void *fd) {
    char byte;
    gort_syscall_enter();
    CHECK_EQ(read(*(int *)fd, &byte, 1), 0);
    gort_syscall_exit();
}

static void spin(void *unused) {
    (void)unused;
    for (arrived++; !finished;) {
    }
}

static bool shows_one_of_each(gort_stats stats) {
    return stats.goroutines_running == 1 && stats.goroutines_waiting == 12 &&
           stats.goroutines_in_calls == 3 && stats.goroutines_runnable == 4 &&
           stats.threads_running == 1 && stats.threads_locked == 2 && stats.threads_in_calls == 3 &&
           stats.threads_preempted == 4 && stats.threads_own == 2 &&
           stats.threads + 1 == 12 + stats.threads_idle;
}

TEST(goroutines_and_threads_are_told_apart, "procs=1", "native") {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    gort_chan *ch = int_chan(0);
    spawn_many(&wg, 10, receive, ch);
    spawn_many(&wg, 2, receive_locked, ch);
    spawn_many(&wg, 3, read_to_end, &ends[0]);
    spawn_many(&wg, 4, spin, NULL);
    WAIT_UNTIL(arrived == 16 && shows_one_of_each(stats_now()));
    CHECK_EQ(stats_now().thread_limit, 10000);
    CHECK_EQ(stats_now().thread_limit_ns, 0);
    finished = true;
    close(ends[1]);
    gort_chan_close(ch);
    gort_waitgroup_wait(&wg);
}

TEST(work_that_waits_for_a_thread_is_timed, "procs=1,2") {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    gort_set_max_threads(12);
    spawn_many(&wg, 30, read_to_end, &ends[0]);
    WAIT_UNTIL(stats_now().thread_limit_ns > 20 * GORT_MILLISECOND);
    CHECK_EQ(stats_now().thread_limit, 12);
    WAIT_UNTIL(stats_now().goroutines_runnable >= 30 - 12);
    close(ends[1]);
    gort_waitgroup_wait(&wg);
}

static void touch_and_receive(void *ch) {
    char used[128 << 10];
    memset(used, 1, sizeof used);
    __asm__ volatile("" : : "r"(used) : "memory");
    receive(ch);
    __asm__ volatile("" : : "r"(used) : "memory");
}

static void check_stack_memory(void) {
    enum { COUNT = 100 };
    gort_chan *ch = int_chan(0);
    spawn_many(&wg, COUNT, touch_and_receive, ch);
    WAIT_UNTIL(arrived == COUNT && stats_now().stack_resident >= COUNT * (128 << 10));
    CHECK_LT(stats_now().stack_resident, COUNT * (160 << 10));
    CHECK_GT(stats_now().stack_reserved, COUNT * (256 << 10));
    gort_chan_close(ch);
    gort_waitgroup_wait(&wg);
}

TEST(stack_memory_is_what_was_touched, "procs=2", "native") {
    check_stack_memory();
}

/* Such a process may not open its own page map. */
TEST(and_likewise_once_privileges_are_dropped, "procs=2", "native") {
    enum { NOBODY = 65534 };
    if (getuid() == 0 && setuid(NOBODY) != 0) {
        test_skip("there is no other user to become");
    }
    CHECK_EQ(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L), 0);
    check_stack_memory();
}

static uint64_t waits_from(int bucket) {
    gort_stats stats = stats_now();
    uint64_t count = 0;
    for (; bucket < GORT_WAIT_BUCKETS; bucket++) {
        count += stats.waits[bucket];
    }
    return count;
}

static void yield_often(void *unused) {
    (void)unused;
    for (int i = 0; i < 100000; i++) {
        gort_yield();
    }
}

TEST(the_sampled_waits_add_up_to_the_switches, "native") {
    run_many(4, yield_often, NULL);
    for (int i = 0; i < 200; i++) {
        run_many(1000, do_nothing, NULL);
    }
    gort_chan *ch = int_chan(0);
    for (int i = 0; i < 100000; i++) {
        CHECK_EQ(gort_go(send_one, ch), 0);
        recv_int(ch);
    }
    uint64_t switches = stats_now().switches;
    CHECK_GT(waits_from(0), switches * 85 / 100);
    CHECK_LT(waits_from(0), switches * 115 / 100);
}

/* Holding the only P for 17 ms of CPU time makes a wait longer than bucket 14's 16.384 ms. */
TEST(a_long_wait_for_a_p_is_in_its_bucket, "procs=1", "GORT_DEBUG=slice=100s") {
    uint64_t before = waits_from(15);
    spawn(&wg, do_nothing, NULL);
    burn_cpu(17 * GORT_MILLISECOND);
    gort_waitgroup_wait(&wg);
    CHECK_GT(waits_from(15), before);
    CHECK_GT(stats_now().waits_ns, 17 * GORT_MILLISECOND);
    CHECK_EQ(waits_from(GORT_WAIT_BUCKETS - 1), 0);
}
