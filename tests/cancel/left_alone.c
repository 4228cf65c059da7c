/* The waits that gort_call_cancellable leaves to end by themselves, and what they cost meanwhile.
 */
#include "cancel.h"

#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int ends[2];

static void call_cancelled(gort_fn fn, void *arg) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    CHECK_EQ(gort_call_cancellable(fn, arg), -ECANCELED);
}

static void cancel_self(void) {
    gort_ctx_cancel(gort_ctx_current());
}

static void read_in_vain(void) {
    char byte;
    CHECK_CANCELLED(read(ends[0], &byte, 1));
}

/* ---- Locks ---- */

static struct timespec soon(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 30 * GORT_MILLISECOND;
    deadline.tv_sec += deadline.tv_nsec / GORT_SECOND;
    deadline.tv_nsec %= GORT_SECOND;
    return deadline;
}

static void wait_on_a_condition(void *unused) {
    (void)unused;
    cancel_self();
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec deadline = soon();
    pthread_mutex_lock(&mutex);
    CHECK_EQ(pthread_cond_timedwait(&never, &mutex, &deadline), ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
    read_in_vain();
}

TEST(a_pthread_wait_goes_on_and_the_next_call_fails) {
    CHECK_EQ(pipe(ends), 0);
    call_cancelled(wait_on_a_condition, NULL);
}

static sem_t pool;
static _Atomic int waiting;

static void wait_for_the_pool(void *unused) {
    (void)unused;
    waiting++;
    CHECK_EQ(sem_wait(&pool), 0);
    read_in_vain();
}

static int call_as_member(void *unused) {
    return gort_call_cancellable(wait_for_the_pool, unused);
}

static int io;

/* Before the process gives up root, if it does. */
__attribute__((constructor(101))) static void open_counters(void) {
    io = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
}

/* Looking at a call is a read of /proc. */
static int64_t reads_so_far(void) {
    char text[256] = "";
    CHECK_GT(pread(io, text, sizeof text - 1, 0), 0);
    return strtoll(strstr(text, "syscr: ") + strlen("syscr: "), NULL, 10);
}

TEST(calls_asleep_in_locks_are_not_looked_at_until_they_wake, "procs=2", "native") {
    enum { CALLS = 50 };
    if (io < 0) {
        test_skip("reads are not counted");
    }
    CHECK(pipe(ends) == 0 && sem_init(&pool, 0, 0) == 0);
    gort_group *group = gort_group_new(NULL, 0);
    for (int i = 0; i < CALLS; i++) {
        CHECK_EQ(gort_group_go(group, call_as_member, NULL), 0);
    }
    WAIT_UNTIL(waiting == CALLS);
    gort_ctx_cancel(gort_group_ctx(group));
    gort_sleep(100 * GORT_MILLISECOND);
    int64_t before = reads_so_far();
    gort_sleep(200 * GORT_MILLISECOND);
    CHECK_LT(reads_so_far() - before, 10 * CALLS);
    for (int i = 0; i < CALLS; i++) {
        sem_post(&pool);
    }
    CHECK_EQ(gort_group_join(group), -ECANCELED);
}

/* ---- stdio ---- */

static void *drain_late(void *total) {
    usleep(30000);
    char bytes[4096];
    for (ssize_t got; (got = read(ends[0], bytes, sizeof bytes)) > 0;) {
        *(ssize_t *)total += got;
    }
    return NULL;
}

static void print_a_line(void *stream) {
    cancel_self();
    CHECK(fputs("ours\n", stream) != EOF && fflush(stream) == 0);
}

static void print_behind_others(void) {
    ssize_t written = 0;
    static const char filler[4096];
    CHECK_EQ(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    for (ssize_t put; (put = write(ends[1], filler, sizeof filler)) > 0;) {
        written += put;
    }
    CHECK_EQ(fcntl(ends[1], F_SETFL, 0), 0);
    FILE *stream = fdopen(ends[1], "w");
    CHECK(fputs("somebody else's, ", stream) != EOF);
    ssize_t total = 0;
    pthread_t reader = thread_start(drain_late, &total);
    call_cancelled(print_a_line, stream);
    CHECK_EQ(fclose(stream), 0);
    thread_join(reader);
    CHECK_EQ(total - written, strlen("somebody else's, ours\n"));
}

TEST(what_others_left_in_a_stream_is_not_lost) {
    CHECK_EQ(pipe(ends), 0);
    print_behind_others();
}

/* There any signal gives EINTR. */
TEST(nor_is_it_on_a_socket_with_a_timeout) {
#ifndef __GLIBC__
    if (prctl(PR_GET_DUMPABLE) == 0) {
        test_skip("nothing tells musl's write from a read once it has failed");
    }
#endif
    struct timeval hour = {3600, 0};
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    CHECK_EQ(setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &hour, sizeof hour), 0);
    print_behind_others();
}

/* ---- Code that takes no notice ---- */

/* The wait ends when gort has said why it goes on. */
static void wait_with_signals_blocked(void *unused) {
    (void)unused;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &all, &before), 0);
    cancel_self();
    char said[256] = "";
    CHECK_GT(read(ends[0], said, sizeof said - 1), 0);
    CHECK_CONTAINS(said, "blocks gort's signal");
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
    read_in_vain();
}

TEST(a_function_that_blocks_the_signal_is_reported, "procs=2", "native") {
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
    call_cancelled(wait_with_signals_blocked, NULL);
}

static void poll_until_the_timeout(void *unused) {
    (void)unused;
    cancel_self();
    int errors = 0;
    while (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 20) != 0) {
        CHECK_LT(errors++, 200);
    }
    read_in_vain();
}

TEST(a_wait_that_ignores_its_errors_is_left_to_time_out) {
    CHECK_EQ(pipe(ends), 0);
    call_cancelled(poll_until_the_timeout, NULL);
}

static void sleep_often(void *unused) {
    (void)unused;
    cancel_self();
    for (int i = 0; i < 110; i++) {
        CHECK_GT(sleep(3600), 0);
    }
}

TEST(but_sleeps_go_on_failing, "procs=2") {
    call_cancelled(sleep_often, NULL);
}
