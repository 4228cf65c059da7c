/* At RLIMIT_SIGPENDING the kernel makes no timer, sends no real-time signal, and sends any other
 * without its details. */
#include "../preempt/spinning.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_int host_signals;
static atomic_uint_fast64_t progress;

static void count_signal(int signo) {
    (void)signo;
    host_signals++;
}

static void reach_the_limit(void) {
    CHECK_EQ(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}), 0);
}

static void make_progress(const atomic_bool *stop) {
    while (!*stop) {
        progress++;
    }
}

static void sleep_in_kernel(const atomic_bool *stop) {
    while (!*stop) {
        usleep(20000);
    }
}

TEST_PLAIN(the_world_stops_and_the_host_hears_nothing_of_it, "procs=1,2") {
    CHECK(signal(SIGURG, count_signal) != SIG_ERR);
    reach_the_limit();
    struct spinners workers, sleepers;
    spinners_start(&workers, make_progress);
    spinners_start(&sleepers, sleep_in_kernel);
    for (int i = 0; i < 10; i++) {
        CHECK_EQ(gort_stop_world(), 0);
        uint64_t before = progress;
        usleep(500);
        CHECK_EQ(progress, before);
        gort_start_world();
        WAIT_UNTIL(progress != before);
    }
    spinners_stop(&workers);
    spinners_stop(&sleepers);
    CHECK_EQ(host_signals, 0);
    CHECK_EQ(kill(getpid(), SIGURG), 0);
    WAIT_UNTIL(host_signals == 1);
}

CHILD_PLAIN(dump_spinners) {
    reach_the_limit();
    struct spinners spinners;
    spinners_start(&spinners, spin_without_calls);
    CHECK_EQ(gort_dump(STDOUT_FILENO), 0);
    spinners_stop(&spinners);
}

TEST_PLAIN(a_dump_is_whole_and_the_limit_is_named, "procs=1") {
    struct test_child child = RUN_CHILD(dump_spinners);
    CHECK_EQ(child.status, 0);
    CHECK_CONTAINS(child.out, "goroutine");
    CHECK(!strstr(child.out, "stack unavailable"));
    CHECK_CONTAINS(child.err, "RLIMIT_SIGPENDING");
}

TEST_PLAIN(a_real_time_signal_gives_an_error, "procs=1", "GORT_PREEMPT_SIGNAL=SIGRTMIN+2") {
    reach_the_limit();
    struct spinners sleepers;
    spinners_start(&sleepers, sleep_in_kernel);
    CHECK_EQ(gort_stop_world(), -EAGAIN);
    spinners_stop(&sleepers);
}

static void *wait_on(void *wg) {
    gort_waitgroup_wait(wg);
    return NULL;
}

/* The report asks the waiting thread for its stack, by a signal that is fatal by default. */
CHILD(deadlock_beside_a_thread) {
    reach_the_limit();
    static gort_waitgroup never;
    gort_waitgroup_add(&never, 1);
    thread_start(wait_on, &never);
    gort_waitgroup_wait(&never);
}

TEST_PLAIN(a_deadlock_is_reported_in_full, "procs=1") {
    CHECK_CHILD(deadlock_beside_a_thread, 2, "\nthread ");
}
