/* A dump shows goroutines that are asleep in the kernel, and does not make their calls fail. This
 * file is compiled twice: with frame pointers, which /proc does not show, and without. */
#include "report.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

static int ends[2];
static atomic_bool finished;
static atomic_int started;
static gort_waitgroup wg;

OWN_FRAME static void in_poll(void) {
    CHECK_EQ(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 100000), 1);
    NO_TAIL_CALL();
}

OWN_FRAME static void in_recv(void) {
    char unwritten[6000];
    CHECK_EQ(recv(ends[0], unwritten, sizeof unwritten, MSG_PEEK), 1);
    NO_TAIL_CALL();
}

OWN_FRAME static void in_epoll(void) {
    int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK_EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event), 0);
    CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
    close(epoll);
}

OWN_FRAME static void call_each_way(void *which) {
    started++;
    if (*(int *)which == 0) {
        in_poll();
    } else if (*(int *)which == 1) {
        void (*volatile through_a_pointer)(void) = in_recv;
        through_a_pointer();
    } else {
        gort_syscall_enter();
        in_epoll();
        gort_syscall_exit();
    }
    NO_TAIL_CALL();
}

static void start_sleepers(void) {
    static int ways[] = {0, 1, 2};
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct timeval timeout = {.tv_sec = 100};
    CHECK_EQ(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout), 0);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        spawn(&wg, call_each_way, &ways[i]);
    }
    WAIT_UNTIL(started == COUNT_OF(ways));
    let_others_park();
}

static void finish(void) {
    finished = true;
    CHECK_EQ(write(ends[1], "", 1), 1);
    gort_waitgroup_wait(&wg);
}

TEST(their_calls_go_on) {
    start_sleepers();
    for (int i = 0; i < 3; i++) {
        CHECK_CONTAINS(dump_now(), "goroutine");
    }
    finish();
}

static void check_frames(const char *function) {
    const char *entry = entry_with(dump_when(function), function);
    CHECK_CONTAINS(entry, "\ncall_each_way(...)\n");
    CHECK_STR(strstr(entry, "unavailable") ? entry : "", "");
}

TEST(their_stacks_are_shown, "native", "procs=2") {
    if (!HAVE_NAMES) {
        test_skip("no libbacktrace");
    }
    start_sleepers();
    check_frames("\nin_poll(");
    check_frames("\nin_recv(");
    check_frames("\nin_epoll(");
    finish();
}

TEST(even_where_proc_does_not_tell, "native", "procs=2") {
    CHECK(getuid() != 0 || setuid(65534) == 0);
    CHECK_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
    start_sleepers();
    CHECK_CONTAINS(dump_when("asleep in the kernel"), "stack unavailable");
    finish();
}

OWN_FRAME static void nap_and_compute(void *arg) {
    (void)arg;
    struct test_random random = test_random_stream(gort_id());
    started++;
    while (!finished) {
        CHECK_EQ(usleep((useconds_t)test_random_below(&random, 300)), 0);
        burn_cpu(test_random_below(&random, 100000));
    }
}

static void check_restless_sleepers(void) {
    start_sleepers();
    spawn_many(&wg, 3, nap_and_compute, NULL);
    WAIT_UNTIL(started == 6);
    for (int i = 0; i < 30; i++) {
        const char *dump = dump_now();
        CHECK_STR(strstr(dump, "stack unavailable") ? dump : "", "");
    }
    finish();
}

TEST(nor_are_those_disturbed_that_keep_waking, "native", "procs=1,8") {
    check_restless_sleepers();
}

TEST(with_preemption_off_too, "native", "procs=8", "GORT_DEBUG=asyncpreemptoff=1") {
    check_restless_sleepers();
}
