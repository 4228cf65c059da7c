/* gort_call_cancellable on libc: which calls fail, what they leave, and how far the scope reaches.
 */
#include "cancel.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int ends[2];
static gort_waitgroup wg;

static void open_pipe(void) {
    CHECK_EQ(pipe(ends), 0);
}

static void read_in_vain(void *unused) {
    (void)unused;
    char byte;
    CHECK_CANCELLED(read(ends[0], &byte, 1));
}

/* Any signal would end this with EINTR. */
static void nap(void) {
    CHECK_EQ(poll(NULL, 0, 3), 0);
}

/* ---- The calls ---- */

static void wait_in_every_way(void *unused) {
    read_in_vain(unused);
    CHECK_CANCELLED(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1));
    CHECK_CANCELLED(select(0, NULL, NULL, NULL, NULL));
    sigset_t none;
    sigemptyset(&none);
    CHECK_CANCELLED(sigsuspend(&none));
    CHECK_CANCELLED(nanosleep(&(struct timespec){3600, 0}, NULL));
    CHECK_GT(sleep(3600), 0);

    /* In a static program, it could be that of an event loop that aborts. */
    int epoll = epoll_create1(0);
    int expected = getauxval(AT_BASE) ? ECANCELED : EINTR;
    CHECK_EQ(epoll_wait(epoll, &(struct epoll_event){0}, 1, -1), -1);
    CHECK_EQ(errno, expected);
    int port;
    int listener = silent_listener(&port);
    CHECK_CANCELLED(accept(listener, NULL, NULL));
    int pair[2];
    char byte;
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    CHECK_CANCELLED(recv(pair[0], &byte, 1, 0));
    struct timeval hour = {3600, 0};
    CHECK_EQ(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour), 0);
    CHECK_CANCELLED(recv(pair[0], &byte, 1, 0));
}

TEST(every_wait_fails_from_then_on) {
    open_pipe();
    cancel_when_blocked(wait_in_every_way, NULL);
    nap();
}

TEST(it_needs_no_preemption, "procs=1", "GORT_DEBUG=asyncpreemptoff=1") {
    open_pipe();
    GORT_WITH_DEADLINE(gort_after(10 * BRIEFLY));
    CHECK_EQ(gort_call_cancellable(read_in_vain, NULL), -ECANCELED);
}

static void lock_in_vain(void *path) {
    int holder = open(path, O_RDWR);
    int waiter = open(path, O_RDWR);
    CHECK_EQ(unlink(path), 0);
    CHECK_EQ(flock(holder, LOCK_EX), 0);
    CHECK_CANCELLED(flock(waiter, LOCK_EX));
    CHECK_EQ(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    CHECK_CANCELLED(fcntl(waiter, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}));
    close(holder);
    CHECK_EQ(flock(waiter, LOCK_EX), 0); /* what need not wait still works */
}

static void open_in_vain(void *path) {
    CHECK_CANCELLED(open(path, O_RDONLY));
}

TEST(file_locks_and_opening_a_fifo_fail) {
    char path[] = "/tmp/gort-cancel-XXXXXX";
    CHECK_EQ(close(mkstemp(path)), 0);
    cancel_when_blocked(lock_in_vain, path);
    CHECK_EQ(mkfifo(path, 0600), 0);
    cancel_when_blocked(open_in_vain, path);
    CHECK_EQ(unlink(path), 0);
}

static void wait_for_child_in_vain(void *child) {
    CHECK_CANCELLED(waitpid(*(pid_t *)child, NULL, 0));
}

TEST(a_child_is_still_there_to_wait_for) {
    open_pipe();
    pid_t child = fork();
    if (child == 0) {
        char byte;
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) == 0 ? 7 : 1);
    }
    cancel_when_blocked(wait_for_child_in_vain, &child);
    close(ends[1]);
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(WEXITSTATUS(status), 7);
}

static void write_too_much(void *written) {
    static char bytes[1 << 22];
    *(ssize_t *)written = write(ends[1], bytes, sizeof bytes);
    CHECK_CANCELLED(write(ends[1], bytes, sizeof bytes));
}

TEST(a_call_that_has_moved_data_keeps_its_result) {
    open_pipe();
    ssize_t written = 0;
    cancel_when_blocked(write_too_much, &written);
    CHECK_EQ(written, fcntl(ends[0], F_GETPIPE_SZ));
}

static void get_events_in_vain(void *ring) {
    long event[4];
    CHECK_CANCELLED(syscall(SYS_io_getevents, *(long *)ring, 1L, 1L, event, NULL, NULL));
    CHECK_CANCELLED(syscall(SYS_io_pgetevents, *(long *)ring, 1L, 1L, event, NULL, NULL));
}

TEST(waits_for_asynchronous_io_fail) {
    long ring = 0;
    if (syscall(SYS_io_setup, 1, &ring) != 0) {
        test_skip("there is no AIO");
    }
    cancel_when_blocked(get_events_in_vain, &ring);
}

static void receive_one_of_two(void *fd) {
    char byte;
    struct iovec into = {&byte, 1};
    struct mmsghdr one = {.msg_hdr = {.msg_iov = &into, .msg_iovlen = 1}};
    struct mmsghdr two[] = {one, one};
    CHECK_EQ(recvmmsg(*(int *)fd, two, 2, 0, NULL), 1);
}

/* Linux 6.1 leaves ERESTARTSYS there, and later kernels nothing. */
TEST(a_batch_that_is_cut_short_leaves_no_error_in_the_socket, "native") {
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK_EQ(bind(fd, (struct sockaddr *)&own, sizeof own), 0);
    CHECK_EQ(getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    CHECK_EQ(connect(fd, (struct sockaddr *)&own, sizeof own), 0);
    CHECK_EQ(send(fd, "a", 1, 0), 1);
    cancel_when_blocked(receive_one_of_two, &fd);
    CHECK_EQ(send(fd, "b", 1, 0), 1);
}

static void get_line_in_vain(void *stream) {
    char line[16];
    CHECK(fgets(line, sizeof line, stream) == NULL);
    CHECK_EQ(errno, ECANCELED);
}

TEST(a_stream_reads_on_after_clearerr) {
    open_pipe();
    FILE *stream = fdopen(ends[0], "r");
    cancel_when_blocked(get_line_in_vain, stream);
    CHECK(ferror(stream) && !feof(stream));
    clearerr(stream);
    char line[16];
    CHECK_EQ(write(ends[1], "next\n", 5), 5);
    CHECK_STR(fgets(line, sizeof line, stream), "next\n");
    fclose(stream);
}

/* ---- The scope ---- */

static void count(void *calls) {
    nap();
    ++*(int *)calls;
    errno = EDOM;
}

TEST(the_function_is_called_only_under_a_live_context) {
    int calls = 0;
    CHECK_EQ(gort_call_cancellable(NULL, NULL), -EINVAL);
    CHECK_EQ(gort_call_cancellable(count, &calls), 0);
    GORT_WITH_DEADLINE(gort_after(AN_HOUR));
    CHECK_EQ(gort_call_cancellable(count, &calls), 0);
    CHECK_EQ(errno, EDOM);
    gort_ctx_cancel(gort_ctx_current());
    CHECK_EQ(gort_call_cancellable(count, &calls), -ECANCELED);
    CHECK_EQ(calls, 2);
}

static void cancel_an_inner_call(void *unused) {
    cancel_when_blocked(read_in_vain, unused);
    nap();
}

static void read_in_an_inner_call(void *unused) {
    {
        GORT_WITH_DEADLINE(gort_after(AN_HOUR));
        CHECK_EQ(gort_call_cancellable(read_in_vain, unused), -ECANCELED);
    }
    read_in_vain(unused);
}

TEST(calls_nest) {
    open_pipe();
    GORT_WITH_DEADLINE(gort_after(AN_HOUR));
    CHECK_EQ(gort_call_cancellable(cancel_an_inner_call, NULL), 0);
    cancel_when_blocked(read_in_an_inner_call, NULL);
}

static void clean_up_behind_shields(void *unused) {
    for (int i = 0; i < 20; i++) {
        read_in_vain(unused);
        GORT_SHIELD(GORT_FOREVER);
        nap();
    }
    GORT_SHIELD(gort_after(BRIEFLY));
    read_in_vain(unused);
}

TEST(a_shield_inside_protects_its_block_until_its_deadline) {
    open_pipe();
    cancel_when_blocked(clean_up_behind_shields, NULL);
}

static void read_and_panic(void *unused) {
    gort_ctx_cancel(gort_ctx_current());
    read_in_vain(unused);
    gort_panic("no input");
}

static void read_and_exit(void *unused) {
    gort_ctx_cancel(gort_ctx_current());
    read_in_vain(unused);
    gort_exit();
}

static void call_and_never_return(void *exits) {
    int calls = 0;
    GORT_WITH_DEADLINE(GORT_FOREVER);
    GORT_DEFER(count, &calls);
    gort_call_cancellable(exits ? read_and_exit : read_and_panic, NULL);
    FAIL("it returned");
}

TEST(a_panic_or_an_exit_ends_the_scope) {
    open_pipe();
    CHECK(gort_recover(call_and_never_return, NULL, NULL, 0));
    run_many(4, call_and_never_return, "exit");
    cancel_when_blocked(read_in_vain, NULL);
}

static void park_and_read(void *unused) {
    int64_t thread = test_thread_id();
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
    gort_yield();
    CHECK_EQ(test_thread_id(), thread);
    read_in_vain(unused);
}

static void call_that_parks(void *unused) {
    GORT_DEFER_DONE(&wg);
    GORT_WITH_DEADLINE(gort_after(20 * BRIEFLY));
    CHECK_EQ(gort_call_cancellable(park_and_read, unused), -ECANCELED);
}

TEST(the_function_may_park_even_on_a_private_stack) {
    open_pipe();
    gort_waitgroup_add(&wg, 8);
    for (int i = 0; i < 8; i++) {
        CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_PRIVATE_STACK}, call_that_parks, NULL), 0);
    }
    gort_waitgroup_wait(&wg);
}

/* ---- Threads ---- */

TEST_PLAIN(a_plain_thread_may_have_every_signal_blocked) {
    open_pipe();
    cancel_when_blocked(wait_in_every_way, NULL);
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    cancel_when_blocked(read_in_vain, NULL);
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    CHECK(sigismember(&mask, SIGURG));
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    cancel_when_blocked(read_in_vain, NULL);
}

static _Atomic int inside;

static void arrive_and_read(void *unused) {
    inside++;
    read_in_vain(unused);
}

static int read_as_member(void *unused) {
    return gort_call_cancellable(arrive_and_read, unused);
}

TEST(more_calls_than_one_pass_looks_at_are_all_cancelled) {
    enum { CALLS = 100 };
    open_pipe();
    gort_group *group = gort_group_new(NULL, 0);
    for (int i = 0; i < CALLS; i++) {
        CHECK_EQ(gort_group_go(group, read_as_member, NULL), 0);
    }
    WAIT_UNTIL(inside == CALLS);
    gort_ctx_cancel(gort_group_ctx(group));
    CHECK_EQ(gort_group_join(group), -ECANCELED);
}

static void read_until_deadline(void *unused) {
    GORT_WITH_DEADLINE(gort_after(BRIEFLY));
    CHECK_EQ(gort_call_cancellable(read_in_vain, unused), -ECANCELED);
}

TEST_PLAIN(a_deadline_frees_the_only_thread, "procs=1,2") {
    open_pipe();
    gort_set_max_threads(1);
    run_many(5, read_until_deadline, NULL);
}

static void read_on_thread_stack(void *unused) {
    CHECK_EQ(gort_call_on_thread_stack(read_in_vain, unused), 0);
    read_in_vain(unused);
}

static void cancel_a_read(void *unused) {
    cancel_when_blocked(read_in_vain, unused);
}

TEST(it_combines_with_a_call_on_the_thread_stack) {
    open_pipe();
    cancel_when_blocked(read_on_thread_stack, NULL);
    CHECK_EQ(gort_call_on_thread_stack(cancel_a_read, NULL), 0);
}

static void sleep_through_a_stop(void *thread) {
    *(_Atomic int64_t *)thread = test_thread_id();
    int result;
    while ((result = poll(NULL, 0, 3600 * 1000)) < 0 && errno == EINTR) {
    }
    CHECK_CANCELLED(result);
}

static int sleep_as_member(void *thread) {
    return gort_call_cancellable(sleep_through_a_stop, thread);
}

/* After Ctrl-Z and fg, the kernel no longer says which call a timed wait is. */
TEST(a_wait_that_was_stopped_and_continued_is_cancelled, "procs=2") {
    _Atomic int64_t thread = 0;
    gort_group *group = gort_group_new(NULL, 0);
    CHECK_EQ(gort_group_go(group, sleep_as_member, (void *)&thread), 0);
    WAIT_UNTIL(thread != 0);
    await_blocked(thread);
    pid_t child = fork();
    if (child == 0) {
        kill(getppid(), SIGSTOP);
        usleep(20000);
        _exit(kill(getppid(), SIGCONT));
    }
    CHECK_EQ(waitpid(child, NULL, 0), child);
    await_blocked(thread);
    gort_ctx_cancel(gort_group_ctx(group));
    CHECK_EQ(gort_group_join(group), -ECANCELED);
}
