/* stream.c: reading, writing and closing. */
#include "net.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

static void check_gives_ebadf(gort_fd fd) {
    char byte = 0;
    gort_addr addr = {0};
    CHECK_EQ(read_byte(fd, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_write(fd, &byte, 1, NULL, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_recvfrom(fd, &byte, 1, NULL, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_sendto(fd, &byte, 1, &addr, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_accept(fd, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_fd_wait(fd, GORT_WRITABLE, GORT_FOREVER), -EBADF);
    CHECK_EQ(gort_fd_os(fd), -EBADF);
    CHECK_EQ(gort_local_addr(fd, &addr), -EBADF);
    CHECK_EQ(gort_peer_addr(fd, &addr), -EBADF);
    CHECK_EQ(gort_close_write(fd), -EBADF);
    CHECK_EQ(gort_close(fd), -EBADF);
}

TEST(a_closed_fd_stays_closed_when_its_number_is_reused) {
    struct pair first = unix_pair(SOCK_STREAM), other = unix_pair(SOCK_STREAM);
    int number = fcntl(gort_fd_os(first.near), F_DUPFD, 100); /* the monitor takes low ones */
    gort_fd old = opened(gort_fd_adopt(number));
    CHECK_EQ(gort_close(old), 0);
    check_gives_ebadf(old);
    CHECK_EQ(dup2(gort_fd_os(other.near), number), number);
    gort_fd reused = opened(gort_fd_adopt(number));
    write_text(other.far, "mine");
    check_gives_ebadf(old);
    expect_text(reused, "mine");
}

TEST(the_two_kinds_of_descriptor_cannot_be_mixed_up, "procs=1") {
    struct pair pair = tcp_pair();
    CHECK_EQ(write((int)pair.near, "x", 1), -1);
    CHECK_EQ(errno, EBADF);
    CHECK_EQ(gort_os_fd_wait((int)pair.near, GORT_WRITABLE, GORT_FOREVER), -EBADF);
    const gort_fd wrong[] = {
        gort_fd_os(pair.near), (int)pair.near, 0, -EINVAL, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        check_gives_ebadf(wrong[i]);
    }
}

TEST_PLAIN(a_closed_fd_stays_closed_after_a_restart) {
    int64_t descriptor_count = test_descriptor_count();
    struct pair old = tcp_pair();
    write_text(old.near, "plain");
    expect_text(old.far, "plain");
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EBUSY);
    close_pair(old);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(test_descriptor_count(), descriptor_count);
    struct pair fresh = tcp_pair();
    check_gives_ebadf(old.near);
    check_gives_ebadf(old.far);
    close_pair(fresh);
}

TEST(ready_beats_the_deadline_and_the_context_beats_both) {
    struct pair pair = tcp_pair();
    CHECK_EQ(read_byte(pair.far, GORT_NO_WAIT), -EAGAIN);
    gort_time deadline = gort_after(BRIEFLY);
    CHECK_EQ(read_byte(pair.far, deadline), -ETIMEDOUT);
    CHECK_GE(gort_since(deadline), 0);
    for (int i = 0; i < 100; i++) { /* each read leaves the stream known to be empty */
        write_text(pair.near, "x");
        while (recv(gort_fd_os(pair.far), &(char){0}, 1, MSG_PEEK) != 1) {
        }
        CHECK_EQ(read_byte(pair.far, i % 2 ? deadline : GORT_NO_WAIT), 1);
    }

    be_cancelled_soon();
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), -ECANCELED);
    size_t written = 99;
    CHECK_EQ(gort_write(pair.near, "y", 1, &written, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(written, 0);
    CHECK_EQ(gort_write(pair.near, "z", 1, &written, GORT_NO_WAIT), 0);
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), -ECANCELED);
    leave_context();
    expect_text(pair.far, "z");
}

TEST(empty_transfers_return_at_once, "procs=1") {
    struct pair pair = tcp_pair();
    CHECK_EQ(gort_read(pair.near, NULL, 0, GORT_FOREVER), 0);
    CHECK_EQ(gort_write(pair.near, NULL, 0, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_writev(pair.near, NULL, 0, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_writev(pair.near, NULL, 1, NULL, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_writev(pair.near, &(struct iovec){0}, -1, NULL, GORT_FOREVER), -EINVAL);
    CHECK_EQ(read_byte(pair.far, GORT_NO_WAIT), -EAGAIN);
}

TEST(half_closing_leaves_the_other_direction_open) {
    struct pair pair = tcp_pair();
    write_text(pair.near, "question");
    CHECK_EQ(gort_close_write(pair.near), 0);
    CHECK_EQ(gort_write(pair.near, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    expect_text(pair.far, "question");
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), 0);
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), 0);
    write_text(pair.far, "answer");
    expect_text(pair.near, "answer");
}

/* One event announces both the data and what follows it, and no other is to come. */
TEST(a_read_that_takes_all_the_data_hides_nothing_behind_it) {
    for (int pause = 0; pause < 2; pause++) {
        struct pair ended = tcp_pair(), was_reset = tcp_pair(), urgent = tcp_pair();
        write_text(ended.near, "abc");
        CHECK_EQ(gort_close(ended.near), 0);
        write_text(was_reset.near, "abc");
        reset(was_reset.near);
        CHECK_EQ(send(gort_fd_os(urgent.near), "abc!", 4, MSG_OOB), 4);
        write_text(urgent.near, "def");
        gort_sleep(pause * BRIEFLY);

        char buffer[64];
        CHECK_EQ(gort_read(ended.far, buffer, sizeof buffer, GORT_FOREVER), 3);
        CHECK_EQ(read_byte(ended.far, GORT_FOREVER), 0);
        CHECK_EQ(gort_read(was_reset.far, buffer, sizeof buffer, GORT_FOREVER), 3);
        CHECK_EQ(read_byte(was_reset.far, GORT_FOREVER), -ECONNRESET);
        CHECK_EQ(gort_read(urgent.far, buffer, sizeof buffer, GORT_FOREVER), 3);
        expect_text(urgent.far, "def");
    }
}

static void write_until_it_fails(void *fd) {
    static const char zeros[1 << 16];
    int result;
    while ((result = gort_write(*(gort_fd *)fd, zeros, sizeof zeros, NULL, GORT_FOREVER)) == 0) {
    }
    CHECK(result == -EPIPE || result == -ECONNRESET);
}

/* SIGPIPE would end the case. */
TEST(a_vanished_reader_is_an_error_and_no_signal) {
    for (int parked = 0; parked < 2; parked++) {
        struct pair pairs[] = {tcp_pair(), unix_pair(SOCK_STREAM), pipe_pair()};
        for (size_t i = 0; i < COUNT_OF(pairs); i++) {
            gort_waitgroup wg = {0};
            spawn(&wg, write_until_it_fails, &pairs[i].far);
            gort_sleep(parked * BRIEFLY);
            CHECK_EQ(gort_close(pairs[i].near), 0);
            gort_waitgroup_wait(&wg);
            struct iovec two[] = {{"a", 1}, {"b", 1}};
            CHECK_EQ(gort_writev(pairs[i].far, two, 2, NULL, GORT_FOREVER), -EPIPE);
        }
    }
}

TEST(a_reader_that_never_reads_gives_a_timeout_and_the_count) {
    enum { SIZE = 64 << 20 };
    char *data = calloc(1, SIZE);
    struct pair pair = tcp_pair();
    size_t written = 0;
    CHECK_EQ(gort_write(pair.near, data, SIZE, &written, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_GT(written, 0);
    CHECK_EQ(gort_close_write(pair.near), 0);
    read_exactly(pair.far, data, written);
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), 0);
    free(data);
}

static void write_until_closed(void *fd) {
    static const char zeros[1 << 16];
    int result;
    while ((result = gort_write(*(gort_fd *)fd, zeros, sizeof zeros, NULL, GORT_FOREVER)) == 0) {
    }
    CHECK_EQ(result, -EBADF);
}

/* This peer has said that it will write no more, never reads, and stays silent. */
TEST_PLAIN(waiting_on_a_half_open_peer_does_not_spin, "native") {
    struct pair pair = tcp_pair();
    CHECK_EQ(gort_close_write(pair.far), 0);
    gort_waitgroup writer = {0};
    spawn(&writer, write_until_closed, &pair.near);
    while (!test_others_rest_for(100)) {
    }
    CHECK_EQ(gort_close(pair.near), 0);
    gort_waitgroup_wait(&writer);
}

static void read_expecting_ebadf(void *fd) {
    CHECK_EQ(read_byte(*(gort_fd *)fd, GORT_FOREVER), -EBADF);
}

static void write_expecting_ebadf(void *fd) {
    CHECK_EQ(gort_write(*(gort_fd *)fd, "x", 1, NULL, gort_after(AN_HOUR)), -EBADF);
}

static void wait_expecting_ebadf(void *fd) {
    CHECK_EQ(gort_fd_wait(*(gort_fd *)fd, GORT_READABLE | GORT_WRITABLE, GORT_FOREVER), -EBADF);
}

static void *read_on_thread(void *fd) {
    read_expecting_ebadf(fd);
    return NULL;
}

TEST(close_wakes_every_waiter) {
    struct pair pair = unix_pair(SOCK_STREAM);
    fill(pair.near);
    gort_waitgroup wg = {0};
    spawn_many(&wg, 5, read_expecting_ebadf, &pair.near);
    spawn_many(&wg, 5, write_expecting_ebadf, &pair.near);
    spawn_many(&wg, 5, wait_expecting_ebadf, &pair.near);
    pthread_t thread = thread_start(read_on_thread, &pair.near);
    let_others_park();
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(gort_write(pair.far, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    gort_waitgroup_wait(&wg);
    thread_join(thread);
}

static void read_one_byte(void *fd) {
    CHECK_EQ(read_byte(*(gort_fd *)fd, GORT_FOREVER), 1);
}

TEST(one_event_serves_several_readers_and_each_keeps_its_deadline) {
    struct pair pair = tcp_pair();
    gort_waitgroup wg = {0};
    spawn_many(&wg, 10, read_one_byte, &pair.far);
    let_others_park();
    CHECK_EQ(read_byte(pair.far, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(read_byte(pair.far, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), -ECANCELED);
    leave_context();
    write_text(pair.near, "0123456789");
    gort_waitgroup_wait(&wg);
}

enum { MESSAGE_SIZE = 300000, WRITER_COUNT = 8 };

static void write_own_letter(void *fd) {
    static atomic_int next_letter = 'a';
    char *message = malloc(MESSAGE_SIZE);
    memset(message, next_letter++, MESSAGE_SIZE);
    CHECK_EQ(gort_write(*(gort_fd *)fd, message, MESSAGE_SIZE, NULL, GORT_FOREVER), 0);
    free(message);
}

TEST(concurrent_writes_do_not_interleave) {
    struct pair pair = unix_pair(SOCK_STREAM);
    gort_waitgroup wg = {0};
    spawn_many(&wg, WRITER_COUNT, write_own_letter, &pair.near);
    static char message[MESSAGE_SIZE];
    for (int i = 0; i < WRITER_COUNT; i++) {
        read_exactly(pair.far, message, sizeof message);
        CHECK_EQ(memcmp(message, message + 1, sizeof message - 1), 0);
    }
    gort_waitgroup_wait(&wg);
}

enum { PIECE_COUNT = 2 * IOV_MAX + 5, LONGEST_PIECE = 700 };
static unsigned char sent[PIECE_COUNT * LONGEST_PIECE];
static struct iovec pieces[PIECE_COUNT];
static size_t sent_size;

static void write_pieces(void *fd) {
    size_t written = 0;
    CHECK_EQ(gort_writev(*(gort_fd *)fd, pieces, PIECE_COUNT, &written, GORT_FOREVER), 0);
    CHECK_EQ(written, sent_size);
}

TEST(writev_resumes_inside_a_buffer_and_takes_any_number) {
    struct test_random random = test_random_stream(0);
    for (size_t i = 0; i < sizeof sent; i++) {
        sent[i] = (unsigned char)(i % 251);
    }
    for (int i = 0; i < PIECE_COUNT; i++) {
        size_t size = i % 5 == 0 ? 0 : (size_t)test_random_below(&random, LONGEST_PIECE);
        pieces[i] = (struct iovec){sent + sent_size, size};
        sent_size += size;
    }
    struct pair pairs[] = {unix_pair(SOCK_STREAM), pipe_pair()};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        static unsigned char received[sizeof sent];
        memset(received, 0, sizeof received);
        gort_waitgroup wg = {0};
        spawn(&wg, write_pieces, &pairs[i].far);
        read_exactly(pairs[i].near, received, sent_size);
        CHECK_EQ(memcmp(received, sent, sent_size), 0);
        gort_waitgroup_wait(&wg);
    }
}

TEST(failures_leave_errno_alone) {
    struct pair pair = tcp_pair(), pipe = pipe_pair();
    CHECK_EQ(gort_close(pipe.near), 0);
    errno = EDOM;
    CHECK_EQ(read_byte(pair.far, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_write(pipe.far, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    CHECK_EQ(gort_accept(pair.far, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_fd_adopt(INT_MAX), -EBADF);
    CHECK_EQ(errno, EDOM);
}
