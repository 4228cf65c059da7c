/* shared.c: adopting a file that others hold too. They must see no change. */
#include "net.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { FLOOD = 300 << 10 }; /* more than a pipe or a socket holds */

static bool is_nonblocking(int os_fd) {
    int flags = fcntl(os_fd, F_GETFL);
    CHECK_GE(flags, 0);
    return flags & O_NONBLOCK;
}

static void read_flood(void *os_fd) {
    let_others_park();
    char buffer[4096];
    for (ssize_t left = FLOOD, got; left > 0; left -= got) {
        CHECK_EQ(gort_os_fd_wait(*(int *)os_fd, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
        got = read(*(int *)os_fd, buffer, left < 4096 ? (size_t)left : 4096);
        CHECK_GT(got, 0);
    }
}

/* A write that does not fit keeps to its deadline, and can be carried on. */
static void check_writing(gort_fd fd, int reader) {
    static const char flood[FLOOD];
    size_t written = 0;
    CHECK_EQ(gort_write(fd, flood, FLOOD, &written, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_waitgroup wg = {0};
    spawn(&wg, read_flood, &reader);
    struct iovec rest[] = {{NULL, 0}, {(void *)flood, 1}, {(void *)flood, FLOOD - written - 1}};
    CHECK_EQ(gort_writev(fd, rest, 3, NULL, GORT_FOREVER), 0);
    gort_waitgroup_wait(&wg);
}

static void write_a_line(void *os_fd) {
    let_others_park();
    CHECK_EQ(write(*(int *)os_fd, "line\n", 5), 5);
}

static void check_reading(gort_fd fd, int writer) {
    CHECK_EQ(read_byte(fd, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(read_byte(fd, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_waitgroup wg = {0};
    spawn(&wg, write_a_line, &writer);
    expect_text(fd, "line\n");
    gort_waitgroup_wait(&wg);
}

TEST(a_pipe_stays_blocking_for_its_other_holders) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    int plain = dup(ends[0]), closing = fcntl(ends[1], F_DUPFD_CLOEXEC, 0);
    gort_fd in = opened(gort_fd_adopt(plain)), out = opened(gort_fd_adopt(closing));
    CHECK(!is_nonblocking(ends[0]) && !is_nonblocking(ends[1]));
    CHECK_EQ(gort_fd_os(in), plain);
    CHECK(is_nonblocking(plain) && is_nonblocking(closing));
    CHECK_EQ(fcntl(plain, F_GETFD), 0);
    CHECK_EQ(fcntl(closing, F_GETFD), FD_CLOEXEC);
    check_reading(in, ends[1]);
    check_writing(out, ends[0]);
    CHECK_EQ(close(ends[1]), 0);
    CHECK_EQ(gort_close(out), 0);
    CHECK_EQ(read_byte(in, GORT_FOREVER), 0);
}

TEST(printf_loses_nothing_once_standard_output_is_adopted) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(dup2(ends[1], STDOUT_FILENO), STDOUT_FILENO);
    CHECK_EQ(close(ends[1]), 0);
    gort_fd out = opened(gort_fd_adopt(STDOUT_FILENO));
    CHECK(!is_nonblocking(STDOUT_FILENO) && is_nonblocking(gort_fd_os(out)));
    CHECK_EQ(gort_fd_adopt(STDOUT_FILENO), -EEXIST);
    CHECK_EQ(gort_fd_adopt(gort_fd_os(out)), -EEXIST);
    check_writing(out, ends[0]);

    gort_waitgroup wg = {0};
    spawn(&wg, read_flood, &ends[0]);
    CHECK_EQ(printf("%*s", FLOOD, ""), FLOOD);
    CHECK_EQ(fflush(stdout), 0);
    gort_waitgroup_wait(&wg);

    CHECK_EQ(gort_close(out), 0); /* both openings, so the reader sees the end */
    CHECK_EQ(read(ends[0], &(char){0}, 1), 0);
    WAIT_UNTIL(dup2(ends[0], STDOUT_FILENO) == STDOUT_FILENO);
    opened(gort_fd_adopt(STDOUT_FILENO));
}

TEST(a_standard_stream_that_is_a_socket_stays_blocking) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    CHECK_EQ(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){16 << 10}, sizeof(int)), 0);
    CHECK_EQ(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    gort_fd fd = opened(gort_fd_adopt(ends[0]));
    CHECK(!is_nonblocking(STDIN_FILENO));
    check_reading(fd, ends[1]);
    check_writing(fd, ends[1]);
    CHECK(is_nonblocking(gort_fd_os(opened(gort_fd_adopt(ends[1]))))); /* any other does not */
}

TEST(a_listener_on_standard_input_keeps_to_deadlines, "procs=1") {
    int os_fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK_EQ(bind(os_fd, (struct sockaddr *)&any_port, sizeof any_port), 0);
    CHECK_EQ(listen(os_fd, 8), 0);
    CHECK_EQ(dup2(os_fd, STDIN_FILENO), STDIN_FILENO);
    CHECK_EQ(gort_accept(opened(gort_fd_adopt(STDIN_FILENO)), gort_after(BRIEFLY)), -ETIMEDOUT);
}

TEST(a_terminal_stays_blocking_and_locked) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0) {
        test_skip("no pseudo-terminals");
    }
    CHECK_EQ(unlockpt(master), 0);
    int shells = open(ptsname(master), O_RDWR | O_NOCTTY);
    int own = open(ptsname(master), O_RDWR | O_NOCTTY);
    CHECK_EQ(dup2(shells, STDIN_FILENO), STDIN_FILENO);
    gort_fd in = opened(gort_fd_adopt(STDIN_FILENO));
    CHECK(!is_nonblocking(shells) && is_nonblocking(gort_fd_os(in)));
    check_reading(in, master);

    CHECK_EQ(flock(own, LOCK_EX), 0);
    gort_fd locked = opened(gort_fd_adopt(own));
    CHECK_EQ(flock(shells, LOCK_EX | LOCK_NB), -1);
    CHECK_EQ(gort_close(locked), 0);
    CHECK_EQ(flock(shells, LOCK_EX | LOCK_NB), 0);
}

/* The same happens without /proc, or without the right to open the pipe. */
TEST(a_pipe_that_cannot_be_opened_again_still_keeps_to_deadlines) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    tcp_pair(); /* opens the poller */
    int reader = dup(ends[0]), writer = dup(ends[1]);
    use_up_descriptors();
    gort_fd in = opened(gort_fd_adopt(reader)), out = opened(gort_fd_adopt(writer));
    CHECK(!is_nonblocking(ends[0]) && !is_nonblocking(ends[1]));
    check_reading(in, ends[1]);
    check_writing(out, ends[0]);
    CHECK_EQ(close(ends[0]), 0);
    CHECK_EQ(gort_close(in), 0);
    CHECK_EQ(gort_write(out, "x", 1, NULL, GORT_FOREVER), -EPIPE);
}

TEST(a_named_pipe_whose_other_end_has_gone_says_so, "procs=1") {
    char path[64];
    CHECK_GT(snprintf(path, sizeof path, "/tmp/gort-fifo-%d", getpid()), 0);
    CHECK_EQ(mkfifo(path, 0600), 0);
    int both = open(path, O_RDWR), reader = open(path, O_RDONLY);
    CHECK_EQ(close(both), 0);
    gort_fd in = opened(gort_fd_adopt(reader));
    int ready = gort_fd_wait(in, GORT_READABLE, GORT_NO_WAIT);
    int writer = open(path, O_WRONLY);
    CHECK_EQ(unlink(path), 0);
    CHECK_EQ(ready, GORT_READABLE);
    CHECK_EQ(gort_close(in), 0);
    CHECK_EQ(gort_write(opened(gort_fd_adopt(writer)), "x", 1, NULL, GORT_FOREVER), -EPIPE);
}

TEST(a_pipe_of_packets_stays_one, "procs=1", "native") {
    int ends[2];
    CHECK_EQ(pipe2(ends, O_DIRECT), 0);
    gort_fd out = opened(gort_fd_adopt(ends[1]));
    write_text(out, "one");
    write_text(out, "two");
    char buffer[8];
    CHECK_EQ(read(ends[0], buffer, sizeof buffer), 3);
}
