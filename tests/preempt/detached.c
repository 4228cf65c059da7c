/* A goroutine that keeps blocking unannounced runs without a P, and can do all that others can. */
#include "go.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { CALLERS = 20, CALLS = 300 };

static void call_and_send(void *ch) {
    for (int i = 0; i < CALLS; i++) {
        usleep(200);
        send_int(ch, 1);
    }
}

TEST(repeated_calls_do_not_each_cost_a_hand_off, "native") {
    gort_chan *ch = int_chan(CALLERS * CALLS);
    run_many(CALLERS, call_and_send, ch);
    CHECK_EQ(gort_chan_len(ch), CALLERS * CALLS);
    CHECK_LT(stats_now().handoffs, CALLERS * CALLS / 10);
    gort_chan_release(ch);
}

static void make_announced_calls(void *work) {
    for (int i = 0; i < CALLS; i++) {
        gort_syscall_enter();
        usleep(200);
        gort_syscall_exit();
        if (work) {
            burn_cpu(200 * GORT_MICROSECOND);
        }
    }
}

TEST(nor_do_announced_ones, "native") {
    run_many(CALLERS, make_announced_calls, NULL);
    CHECK_LT(stats_now().handoffs, CALLERS * CALLS / 10);
}

/* The Nth caller has lost the one P once there have been N hand-offs. */
static void make_calls_once_noticed(void *work) {
    static _Atomic uint64_t callers;
    uint64_t place = ++callers;
    gort_syscall_enter();
    while (stats_now().handoffs < place) {
        usleep(3000);
    }
    gort_syscall_exit();
    make_announced_calls(work);
}

/* Each waits for the P, and hands it on unasked, so that the monitor has nothing more to notice. */
TEST(work_between_announced_calls_is_done_with_a_p, "native", "procs=1") {
    run_many(2, make_calls_once_noticed, "");
    CHECK_GT(stats_now().handoffs, 2 * CALLS * 9 / 10);
}

TEST(after_a_call_that_blocked_the_next_gives_up_its_p_at_once, "native", "procs=1") {
    gort_syscall_enter();
    while (stats_now().handoffs == 0) {
        usleep(3000);
    }
    gort_syscall_exit();

    uint64_t before = stats_now().handoffs;
    gort_syscall_enter();
    CHECK_EQ(stats_now().handoffs, before + 1);
    gort_syscall_exit();
}

static void lose_the_p(void) {
    for (uint64_t before = stats_now().handoffs; stats_now().handoffs == before;) {
        usleep(3000);
    }
}

static void send_after_a_while(void *ch) {
    let_others_park();
    send_int(ch, 7);
}

TEST(a_detached_goroutine_waits_like_any_other) {
    gort_chan *ch = int_chan(0);
    gort_waitgroup wg = {0};
    lose_the_p();
    spawn(&wg, send_after_a_while, ch);
    CHECK_EQ(recv_int(ch), 7);

    lose_the_p();
    CHECK_EQ(gort_chan_recv_until(ch, NULL, gort_after(BRIEFLY)), -ETIMEDOUT);

    gort_lock_thread();
    int64_t thread = test_thread_id();
    lose_the_p();
    CHECK_EQ(gort_sleep(BRIEFLY), 0);
    CHECK_EQ(test_thread_id(), thread);
    gort_unlock_thread();

    lose_the_p();
    {
        GORT_WITH_DEADLINE(gort_after(BRIEFLY));
        CHECK_EQ(gort_chan_recv(ch, NULL), -ECANCELED);
    }
    lose_the_p();
    gort_yield();
    gort_waitgroup_wait(&wg);
    gort_chan_release(ch);
}

static atomic_bool stop;

static void block_once_and_compute(void *arg) {
    (void)arg;
    lose_the_p();
    while (!stop) {
    }
}

/* Only a goroutine that has a P can be preempted. */
TEST(a_detached_goroutine_that_goes_on_computing_takes_a_p, "native", "procs=1") {
    gort_waitgroup wg = {0};
    spawn(&wg, block_once_and_compute, NULL);
    WAIT_UNTIL(stats_now().preemptions >= 3);
    stop = true;
    gort_waitgroup_wait(&wg);
    CHECK_GE(stats_now().handoffs, 1);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int total;

static void work_between_calls(void *arg) {
    (void)arg;
    for (int i = 0; i < 10; i++) {
        usleep(500);
        burn_cpu(GORT_MILLISECOND);
        CHECK_EQ(pthread_mutex_lock(&lock), 0);
        burn_cpu(100 * GORT_MICROSECOND);
        total++;
        CHECK_EQ(pthread_mutex_unlock(&lock), 0);
    }
}

/* They want far more CPU time than their budget, and some are held back with the lock. */
TEST(throttled_goroutines_all_finish) {
    run_many(50, work_between_calls, NULL);
    CHECK_EQ(total, 500);
}

CHILD(block_and_then_wait_for_nobody) {
    usleep(500000);
    gort_chan_recv(int_chan(0), NULL);
}

TEST_PLAIN(a_deadlock_that_a_detached_goroutine_completes_is_reported, "native", "procs=1") {
    CHECK_CHILD(block_and_then_wait_for_nobody, 2, "all goroutines are asleep");
}

static void block_the_signal_and_compute(void *arg) {
    (void)arg;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    gort_lock_thread();
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &all, &before), 0);
    lose_the_p();
    while (!stop) {
        gort_checkpoint();
    }
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
    gort_unlock_thread();
}

TEST(a_detached_goroutine_takes_a_p_without_the_signal_too, "native", "procs=1") {
    gort_waitgroup wg = {0};
    spawn(&wg, block_the_signal_and_compute, NULL);
    WAIT_UNTIL(stats_now().preemptions >= 3);
    stop = true;
    gort_waitgroup_wait(&wg);
    CHECK_GE(stats_now().handoffs, 1);
}
