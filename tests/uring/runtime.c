/* gort-uring among the runtime's threads, stacks and Ps, and at its end. */
#include "../stack/stacks.h"
#include "bodies.h"
#include "uring.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>

static int ends[2];
static gort_waitgroup wg;

static void read_greeting(void *unused) {
    (void)unused;
    char text[8] = "";
    CHECK_EQ(perform_read(ends[0], text, 5, GORT_FOREVER), 5);
    CHECK_STR(text, "hello");
    gort_waitgroup_done(&wg);
}

static void start_reader(const gort_attr *attr) {
    CHECK_EQ(pipe(ends), 0);
    gort_waitgroup_add(&wg, 1);
    CHECK_EQ(gort_go_with(attr, read_greeting, NULL), 0);
    let_others_park();
}

static void greet_reader(void) {
    CHECK_EQ(write(ends[1], "hello", 5), 5);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(close(ends[0]) | close(ends[1]), 0);
}

static _Atomic(const void *) witness_local;

static void be_packed(void *unused) {
    (void)unused;
    char local = 0;
    witness_local = &local;
    gort_waitgroup_wait(&wg);
    witness_local = NULL;
}

/* The witness parks later than the reader, and shows that there has been time to pack both. */
TEST(a_buffer_may_be_on_a_private_stack, "native", "GORT_DEBUG=slice=200us") {
    need_io_uring();
    need_guard_markers();
    gort_attr private = {.flags = GORT_PRIVATE_STACK};
    start_reader(&private);
    CHECK_EQ(gort_go_with(&private, be_packed, NULL), 0);
    WAIT_UNTIL(witness_local && !is_resident(witness_local));
    greet_reader();
}

TEST(an_operation_outlasts_a_resize) {
    need_io_uring();
    start_reader(NULL);
    for (int procs = 5; procs > 0; procs -= 2) {
        CHECK_GT(gort_set_maxprocs(procs), 0);
        CHECK_EQ(perform_nop(GORT_FOREVER), 0);
    }
    greet_reader();
}

static void *open_ring_on_thread(void *unused) {
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
    start_reader(NULL);
    return unused;
}

static void perform_and_end_thread(void *unused) {
    (void)unused;
    gort_lock_thread();
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
}

TEST(an_operation_outlasts_the_threads_that_used_its_ring) {
    need_io_uring();
    thread_join(thread_start(open_ring_on_thread, NULL));
    run_many(4, perform_and_end_thread, NULL);
    greet_reader();
}

TEST_PLAIN(one_thread_for_goroutines_is_enough, "procs=1,2") {
    need_io_uring();
    CHECK_GT(gort_set_max_threads(1), 0);
    start_reader(NULL);
    gort_waitgroup other = {0};
    spawn(&other, do_nothing, NULL);
    gort_waitgroup_wait(&other);
    greet_reader();
}

static void *await_readable(void *os_fd) {
    struct io_uring_sqe poll = {0};
    io_uring_prep_poll_add(&poll, *(int *)os_fd, POLLIN);
    CHECK_EQ(gort_uring_perform(&poll, GORT_FOREVER), POLLIN);
    return NULL;
}

static void hold_thread(void *gate) {
    gort_lock_thread();
    gort_chan_recv(gate, NULL);
    gort_unlock_thread();
}

TEST_PLAIN(a_batch_comes_back_when_no_goroutine_can_run, "procs=1") {
    need_io_uring();
    CHECK_GT(gort_set_max_threads(1), 0);
    gort_chan *gate = int_chan(0);
    spawn(&wg, hold_thread, gate);
    WAIT_UNTIL(stats_now().threads_locked == 1);
    CHECK_EQ(pipe(ends), 0);
    int quiet[2]; /* a wait on this keeps the ring from waking because it is idle */
    CHECK_EQ(pipe(quiet), 0);
    pthread_t last = thread_start(await_readable, quiet), callers[4];
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        callers[i] = thread_start(await_readable, ends);
    }
    gort_sleep(10 * BRIEFLY);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        thread_join(callers[i]);
    }
    CHECK_EQ(write(quiet[1], "x", 1), 1);
    thread_join(last);
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}

static void sleep_in_ring(void *unused) {
    (void)unused;
    CHECK_EQ(perform_sleep(5 * GORT_MILLISECOND), -ETIME);
}

/* The kernel interrupts a submitter for each completion, and again after the ring is closed. */
TEST(other_system_calls_are_not_interrupted, "native") {
    need_io_uring();
    int epoll = epoll_create1(0);
    spawn_many(&wg, 8, sleep_in_ring, NULL);
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
    struct epoll_event event;
    CHECK_EQ(epoll_wait(epoll, &event, 1, 150), 0);
    gort_waitgroup_wait(&wg);
}

TEST(a_ring_leaves_the_standard_streams_free, "procs=2") {
    need_io_uring();
    CHECK_EQ(close(STDIN_FILENO), 0);
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
    /* The monitor may have a file in /proc there for a moment. */
    char target[64] = "";
    CHECK(readlink("/proc/self/fd/0", target, sizeof target - 1) < 0 || target[0] == '/');
}

TEST_PLAIN(the_runtime_can_stop_and_start_again, "native") {
    need_io_uring();
    int file = new_file();
    int64_t descriptors = test_descriptor_count(), threads = test_thread_count();
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(gort_uring_fsync(file, GORT_FOREVER), 0); /* this takes a kernel worker too */
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
        CHECK_EQ(test_descriptor_count(), descriptors);
        while (test_thread_count() > threads) { /* one is listed for a moment after its join */
            usleep(100);
        }
    }
}

/* Each pause is close to the 50 ms after which an idle ring closes. */
static void come_as_it_closes(void *unused) {
    (void)unused;
    struct test_random random = test_random_stream(0);
    for (int i = 0; i < 5; i++) {
        CHECK_EQ(perform_nop(GORT_FOREVER), 0);
        gort_sleep((49900 + test_random_below(&random, 300)) * GORT_MICROSECOND);
    }
}

TEST(a_ring_can_be_joined_as_it_closes, "procs=1,2") {
    need_io_uring();
    run_many(3, come_as_it_closes, NULL);
}

CHILD(wait_in_ring_and_then_for_ever) {
    CHECK_EQ(perform_sleep(150 * GORT_MILLISECOND), -ETIME);
    CHECK_EQ(gort_uring_fsync(new_file(), GORT_FOREVER), 0);
    fputs("the wait was no deadlock\n", stderr);
    gort_chan_recv(NULL, NULL);
}

TEST_PLAIN(a_ring_neither_fakes_a_deadlock_nor_hides_one, "native", "procs=2") {
    need_io_uring();
    struct test_child child = RUN_CHILD(wait_in_ring_and_then_for_ever);
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "the wait was no deadlock");
    CHECK_CONTAINS(child.err, "all goroutines are asleep");
}
