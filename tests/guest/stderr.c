/* Whoever reads standard error has stalled. The monitor must not wait for it, or nothing would be
 * preempted. */
#include "../preempt/spinning.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int reader, real_stderr;

static void fill(int fd) {
    static const char junk[512] = {0};
    int flags = fcntl(fd, F_GETFL);
    CHECK_EQ(fcntl(fd, F_SETFL, flags | O_NONBLOCK), 0);
    while (write(fd, junk, sizeof junk) > 0) {
    }
    CHECK_EQ(fcntl(fd, F_SETFL, flags), 0);
}

static void stall(const int ends[2]) {
    reader = ends[0];
    fill(ends[1]);
    real_stderr = dup(STDERR_FILENO);
    CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
}

static void stall_pipe(void) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    stall(ends);
}

/* Reads until `part` has come, and then gives standard error back, so that a check can be seen. */
static void resume_until(const char *part) {
    size_t length = strlen(part);
    for (size_t matched = 0; matched < length;) {
        char piece[4096];
        ssize_t size = read(reader, piece, sizeof piece);
        CHECK_GT(size, 0);
        for (ssize_t i = 0; i < size && matched < length; i++) {
            matched = piece[i] == part[matched] ? matched + 1 : piece[i] == part[0];
        }
    }
    int flags = fcntl(STDERR_FILENO, F_GETFL);
    CHECK_EQ(dup2(real_stderr, STDERR_FILENO), STDERR_FILENO);
    CHECK(!(flags & O_NONBLOCK));
}

static void check_scheduling_goes_on(const char *later) {
    for (int i = 0; i < 3; i++) {
        check_is_preempted(spin_without_calls);
    }
    resume_until(later);
}

TEST_PLAIN(schedtrace_does_not_wait_for_a_pipe, "GORT_DEBUG=schedtrace=1,scheddetail=1") {
    stall_pipe();
    check_scheduling_goes_on("SCHED ");
}

TEST_PLAIN(nor_for_a_socket, "GORT_DEBUG=schedtrace=1") {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    stall(ends);
    check_scheduling_goes_on("SCHED ");
}

TEST_PLAIN(nor_for_a_terminal, "GORT_DEBUG=schedtrace=1") {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0) {
        test_skip("no pseudo-terminals");
    }
    CHECK_EQ(unlockpt(master), 0);
    stall((int[]){master, open(ptsname(master), O_RDWR | O_NOCTTY)});
    check_scheduling_goes_on("SCHED ");
}

TEST_PLAIN(a_warning_is_kept_for_later) {
    stall_pipe();
    run_many(1, free, NULL);
    CHECK(signal(SIGURG, SIG_IGN) != SIG_ERR); /* which the monitor warns of */
    check_scheduling_goes_on("gort: long loops");
}

static void lock_twice(void *mutex) {
    gort_mutex_lock(mutex);
    gort_mutex_lock(mutex);
}

TEST_PLAIN(and_so_is_a_report, "GORT_DEBUG=lockcycles=1") {
    static gort_mutex mutex;
    stall_pipe();
    CHECK_EQ(gort_go(lock_twice, &mutex), 0);
    gort_sleep(700 * GORT_MILLISECOND); /* by when the cycle has most likely been found */
    check_scheduling_goes_on("created by");
}

CHILD_PLAIN(break_a_rule) {
    stall_pipe();
    gort_start_world();
}

TEST_PLAIN(a_fatal_error_still_ends_the_process) {
    CHECK_EQ(RUN_CHILD(break_a_rule).status, 2);
}
