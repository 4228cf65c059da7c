/* gort_uring_perform: results, deadlines, cancellation, and more operations than a ring holds. */
#include "uring.h"

#include <stdatomic.h>

static int ends[2];

static void make_pipe(void) {
    need_io_uring();
    CHECK_EQ(pipe(ends), 0);
}

TEST(bad_operations_are_refused, "procs=2") {
    make_pipe();
    CHECK_EQ(gort_uring_perform(NULL, GORT_FOREVER), -EINVAL);
    CHECK_EQ(perform_nop(GORT_NO_WAIT), -EAGAIN);
    struct io_uring_sqe operation = {.opcode = UINT8_MAX};
    CHECK_EQ(gort_uring_perform(&operation, GORT_FOREVER), -EINVAL);
    io_uring_prep_poll_multishot(&operation, ends[1], POLLOUT);
    CHECK_EQ(gort_uring_perform(&operation, GORT_FOREVER), -EINVAL);
    io_uring_prep_multishot_accept(&operation, -1, NULL, NULL, 0);
    CHECK_EQ(gort_uring_perform(&operation, GORT_FOREVER), -EINVAL);
    io_uring_prep_nop(&operation);
    for (unsigned flag = 1; flag <= UINT8_MAX; flag *= 2) {
        io_uring_sqe_set_flags(&operation, flag);
        CHECK_EQ(gort_uring_perform(&operation, GORT_FOREVER), flag == IOSQE_ASYNC ? 0 : -EINVAL);
    }
}

TEST(a_broken_pipe_raises_no_signal, "procs=2") {
    make_pipe();
    CHECK_EQ(close(ends[0]), 0);
    struct io_uring_sqe write = {0};
    io_uring_prep_write(&write, ends[1], "x", 1, 0);
    CHECK_EQ(gort_uring_perform(&write, GORT_FOREVER), -EPIPE);
}

/* If the kernel still held the read, it would take this byte. */
static void check_no_read_is_left(const char *buffer) {
    CHECK_EQ(write(ends[1], "x", 1), 1);
    let_others_park();
    CHECK_EQ(*buffer, 0);
    char byte = 0;
    CHECK_EQ(perform_read(ends[0], &byte, 1, GORT_FOREVER), 1);
    CHECK_EQ(byte, 'x');
}

TEST(a_read_that_is_given_up_has_left_its_buffer) {
    make_pipe();
    char buffer = 0;
    CHECK_EQ(perform_read(ends[0], &buffer, 1, gort_after(BRIEFLY)), -ETIMEDOUT);
    check_no_read_is_left(&buffer);
    {
        GORT_WITH_DEADLINE(gort_after(BRIEFLY));
        gort_ctx *ctx = gort_ctx_current();
        CHECK_EQ(perform_read(ends[0], &buffer, 1, GORT_FOREVER), -ECANCELED);
        CHECK(gort_ctx_current() == ctx);
    }
    check_no_read_is_left(&buffer);
}

TEST(an_operation_that_blocks_a_kernel_worker_is_taken_back) {
    make_pipe();
    int other[2];
    CHECK_EQ(pipe(other), 0);
    struct io_uring_sqe splice = {0};
    io_uring_prep_splice(&splice, ends[0], -1, other[1], -1, 1, 0);
    CHECK_EQ(gort_uring_perform(&splice, gort_after(BRIEFLY)), -ETIMEDOUT);
    check_no_read_is_left("");
}

TEST(an_operation_that_is_ready_wins_over_the_deadline) {
    need_io_uring();
    CHECK_EQ(perform_nop(gort_after(-GORT_SECOND)), 0);
}

enum { BYTES = 200 };

static void trickle(void *unused) {
    (void)unused;
    struct test_random random = test_random_stream(1);
    for (int i = 0; i < BYTES; i++) {
        gort_sleep(test_random_below(&random, 100) * GORT_MICROSECOND);
        CHECK_EQ(write(ends[1], &(unsigned char){(unsigned char)i}, 1), 1);
    }
    CHECK_EQ(close(ends[1]), 0);
}

TEST(no_byte_is_lost_when_a_read_races_its_deadline) {
    make_pipe();
    gort_waitgroup wg = {0};
    spawn(&wg, trickle, NULL);
    struct test_random random = test_random_stream(0);
    int count = 0;
    for (int result = 1; result != 0;) {
        unsigned char byte = UINT8_MAX;
        gort_time deadline = gort_after(test_random_below(&random, 100) * GORT_MICROSECOND);
        result = perform_read(ends[0], &byte, 1, deadline);
        CHECK(result == 0 || result == 1 || result == -ETIMEDOUT);
        CHECK_EQ(byte, result == 1 ? count++ : UINT8_MAX);
    }
    CHECK_EQ(count, BYTES);
    gort_waitgroup_wait(&wg);
}

/* More than the 256 entries of a ring and its 512 completions, twice over. */
enum { CROWD = 1200 };
static atomic_int begun;

static int await_readable(void *expected) {
    struct io_uring_sqe poll = {0};
    io_uring_prep_poll_add(&poll, ends[0], POLLIN);
    begun++;
    CHECK_EQ(gort_uring_perform(&poll, GORT_FOREVER), *(int *)expected);
    return 0;
}

static gort_group *start_crowd(int *expected) {
    make_pipe();
    gort_group *crowd = gort_group_new(NULL, 0);
    for (int i = 0; i < CROWD; i++) {
        CHECK_EQ(gort_group_go(crowd, await_readable, expected), 0);
    }
    WAIT_UNTIL(begun == CROWD && stats_now().goroutines_waiting >= CROWD);
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
    CHECK_EQ(stats_now().threads_locked, 0);
    return crowd;
}

TEST(more_than_a_ring_holds_can_complete_at_once) {
    int expected = POLLIN;
    gort_group *crowd = start_crowd(&expected);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    CHECK_EQ(gort_group_join(crowd), 0);
}

TEST(more_than_a_ring_holds_can_be_cancelled_at_once) {
    int expected = -ECANCELED;
    gort_group *crowd = start_crowd(&expected);
    gort_ctx_cancel(gort_group_ctx(crowd));
    CHECK_EQ(gort_group_join(crowd), 0);
}

TEST(a_send_without_copying_keeps_its_count, "procs=2") {
    need_io_uring();
    gort_fd listener = gort_listen("tcp4", "127.0.0.1:0");
    GORT_DEFER_CLOSE(listener);
    gort_addr addr;
    char address[64];
    CHECK_EQ(gort_local_addr(listener, &addr), 0);
    CHECK_GT(gort_addr_format(&addr, address, sizeof address), 0);
    gort_fd conn = gort_dial("tcp4", address, GORT_FOREVER);
    GORT_DEFER_CLOSE(conn);
    struct io_uring_sqe send = {0};
    io_uring_prep_send_zc(&send, gort_fd_os(conn), "hello", 5, 0, 0);
    CHECK_EQ(gort_uring_perform(&send, GORT_FOREVER), 5);
    CHECK_EQ(perform_nop(GORT_FOREVER), 0);
}
