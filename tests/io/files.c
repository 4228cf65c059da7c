/* files.c: adopting what is not a socket. */
#include "net.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool is_nonblocking(int os_fd) {
    return fcntl(os_fd, F_GETFL) & O_NONBLOCK;
}

TEST(regular_files_can_be_read_and_written) {
    char path[] = "/tmp/gort-io-XXXXXX";
    gort_fd file = opened(gort_fd_adopt(mkstemp(path)));
    CHECK_EQ(unlink(path), 0);
    write_text(file, "one ");
    CHECK_EQ(gort_writev(file, (struct iovec[]){{"tw", 2}, {"o", 1}}, 2, NULL, GORT_NO_WAIT), 0);
    CHECK_EQ(lseek(gort_fd_os(file), 0, SEEK_SET), 0);
    expect_text(file, "one two");
    CHECK_EQ(read_byte(file, GORT_NO_WAIT), 0);
    CHECK_EQ(gort_fd_wait(file, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    CHECK_EQ(gort_close_write(file), -ENOTSOCK);
    be_cancelled_soon();
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
    CHECK_EQ(read_byte(file, GORT_FOREVER), -ECANCELED);
    leave_context();
    CHECK_EQ(gort_close(file), 0);
}

TEST(devices_and_folders_give_their_own_results, "procs=1") {
    gort_fd null = opened(gort_fd_adopt(open("/dev/null", O_RDWR)));
    write_text(null, "gone");
    CHECK_EQ(read_byte(null, GORT_FOREVER), 0);
    gort_fd full = opened(gort_fd_adopt(open("/dev/full", O_WRONLY)));
    CHECK_EQ(gort_write(full, "x", 1, NULL, GORT_FOREVER), -ENOSPC);
    CHECK_EQ(read_byte(opened(gort_fd_adopt(open("/", O_RDONLY))), GORT_FOREVER), -EISDIR);
}

TEST(closing_restores_the_flags, "procs=1") {
    for (int nonblocking = 0; nonblocking < 2; nonblocking++) {
        int ends[2];
        CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | (nonblocking ? SOCK_NONBLOCK : 0), 0, ends), 0);
        gort_fd fd = opened(gort_fd_adopt(dup(ends[0])));
        CHECK_EQ(read_byte(fd, gort_after(BRIEFLY)), -ETIMEDOUT);
        CHECK_EQ(gort_close(fd), 0);
        CHECK_EQ(is_nonblocking(ends[0]), nonblocking);
    }
}

TEST(adopting_twice_harms_nothing, "procs=1") {
    struct pair pair = pipe_pair();
    CHECK_EQ(gort_fd_adopt(-1), -EBADF);
    CHECK_EQ(gort_fd_adopt(gort_fd_os(pair.near)), -EEXIST);
    CHECK_EQ(read_byte(pair.near, GORT_NO_WAIT), -EAGAIN);
    write_text(pair.far, "still");
    expect_text(pair.near, "still");
    CHECK_EQ(gort_close(pair.far), 0);
    CHECK_EQ(read_byte(pair.near, GORT_FOREVER), 0);
}

static bool sigpipe_is_pending(void) {
    sigset_t pending;
    CHECK_EQ(sigpending(&pending), 0);
    return sigismember(&pending, SIGPIPE);
}

TEST_PLAIN(a_broken_pipe_leaves_the_callers_signals_as_they_were, "procs=1") {
    struct pair pair = pipe_pair();
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(gort_write(pair.far, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    sigset_t sigpipe, before;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &sigpipe, &before), 0);
    CHECK(!sigismember(&before, SIGPIPE));
    CHECK_EQ(gort_write(pair.far, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    CHECK(!sigpipe_is_pending());
    CHECK_EQ(raise(SIGPIPE), 0);
    CHECK_EQ(gort_write(pair.far, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    CHECK(sigpipe_is_pending());
}

static void type_a_line(void *terminal) {
    let_others_park();
    write_text(*(gort_fd *)terminal, "line\n");
}

TEST(terminals_can_be_waited_on) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0) {
        test_skip("no pseudo-terminals");
    }
    CHECK_EQ(unlockpt(master), 0);
    gort_fd program = opened(gort_fd_adopt(open(ptsname(master), O_RDWR | O_NOCTTY)));
    gort_fd keyboard = opened(gort_fd_adopt(master));
    CHECK_EQ(read_byte(program, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_waitgroup wg = {0};
    spawn(&wg, type_a_line, &keyboard);
    expect_text(program, "line\n");
    gort_waitgroup_wait(&wg);
}

static void add_seven(void *counter) {
    let_others_park();
    CHECK_EQ(gort_write(*(gort_fd *)counter, &(uint64_t){7}, 8, NULL, GORT_FOREVER), 0);
}

TEST(an_eventfd_can_be_waited_on) {
    gort_fd counter = opened(gort_fd_adopt(eventfd(0, 0)));
    gort_waitgroup wg = {0};
    spawn(&wg, add_seven, &counter);
    uint64_t value = 0;
    CHECK_EQ(gort_read(counter, &value, sizeof value, GORT_FOREVER), 8);
    CHECK_EQ(value, 7);
    gort_waitgroup_wait(&wg);
}

TEST(a_pidfd_says_when_its_process_ends) {
    pid_t child;
    CHECK_EQ(posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "60", NULL}, environ),
             0);
    int os_fd = (int)syscall(SYS_pidfd_open, child, 0);
    gort_fd process = gort_fd_adopt(os_fd);
    int early = gort_fd_wait(process, GORT_READABLE, gort_after(BRIEFLY));
    CHECK_EQ(kill(child, SIGKILL), 0);
    if (os_fd < 0) {
        test_skip("no pidfd_open");
    }
    CHECK_EQ(early, -ETIMEDOUT);
    CHECK_EQ(gort_fd_wait(process, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    CHECK_EQ(waitpid(child, NULL, 0), child);
}
