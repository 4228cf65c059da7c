/* Stopping the runtime and starting it again. */
#include "bodies.h"
#include "go.h"
#include "workload.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int runs;

TEST_PLAIN(a_stopped_runtime_starts_again, "GORT_DEBUG=slice=100us") {
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    for (int i = 0; i < 3; i++) {
        workload_run_and_stop();
    }
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

/* The stop meets threads that are still being created, or have yet to go to sleep. */
TEST_PLAIN(stop_waits_for_a_goroutine_just_spawned) {
    for (int i = 1; i <= 50; i++) {
        CHECK_EQ(gort_go(count_run, &runs), 0);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
        CHECK_EQ(runs, i);
    }
}

static void wait_for_group(void *wg) {
    gort_waitgroup_wait(wg);
    run_many(1, count_run, &runs);
}

TEST_PLAIN(a_stop_that_times_out_changes_nothing) {
    gort_waitgroup gate = {0};
    gort_waitgroup_add(&gate, 1);
    CHECK_EQ(gort_go(wait_for_group, &gate), 0);
    CHECK_EQ(gort_runtime_stop(gort_after(BRIEFLY)), -ETIMEDOUT);
    run_many(1, count_run, &runs);

    gort_waitgroup_done(&gate);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(runs, 2);
}

TEST_PLAIN(a_live_object_makes_it_busy) {
    gort_chan *ch = int_chan(1);
    send_int(ch, 4);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EBUSY);
    CHECK_EQ(recv_int(ch), 4);
    gort_chan_release(ch);

    gort_timer *timer = gort_timer_new_func(AN_HOUR, count_run, &runs);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EBUSY);
    CHECK(gort_timer_reset(timer, 0));
    WAIT_UNTIL(runs == 1);
    gort_timer_free(timer);

    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EBUSY);
    gort_hook *hook = gort_ctx_on_cancel(ctx, count_run, &runs);
    gort_ctx_release(ctx);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EBUSY);
    CHECK(!gort_hook_free(hook));
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST_PLAIN(a_restart_reads_the_settings_again, "procs=2") {
    CHECK_EQ(gort_maxprocs(), 2);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(setenv("GORT_MAXPROCS", "3", 1), 0);
    CHECK_EQ(gort_maxprocs(), 3);
}

static void first_handler(int number) {
    (void)number;
}

static void second_handler(int number) {
    (void)number;
    runs++;
}

TEST_PLAIN(a_handler_is_restored_only_if_it_is_still_ours, "procs=2") {
    CHECK(signal(SIGURG, first_handler) != SIG_ERR);
    workload_run_and_stop();
    CHECK(signal(SIGURG, first_handler) == first_handler);

    run_many(1, count_run, &runs);
    CHECK(signal(SIGURG, second_handler) != first_handler);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK(signal(SIGURG, SIG_DFL) == second_handler);
}

static void *use_two_runtimes(void *barrier) {
    run_many(1, count_run, &runs);
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    run_many(1, count_run, &runs);
    CHECK_EQ(gort_sleep(GORT_MICROSECOND), 0);
    return NULL;
}

TEST_PLAIN(another_thread_may_outlive_a_runtime_it_used) {
    pthread_barrier_t barrier;
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, 2), 0);
    pthread_t thread = thread_start(use_two_runtimes, &barrier);
    pthread_barrier_wait(&barrier);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    pthread_barrier_wait(&barrier);
    thread_join(thread);
    CHECK_EQ(runs, 2);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

static pthread_key_t thread_key;

static void use_gort_in_destructor(void *arg) {
    gort_chan_release(int_chan(1));
    (void)arg;
    runs++;
}

static void set_thread_key(void *arg) {
    (void)arg;
    CHECK_EQ(pthread_setspecific(thread_key, &thread_key), 0);
}

TEST_PLAIN(a_thread_local_destructor_may_call_gort_during_a_stop) {
    CHECK_EQ(pthread_key_create(&thread_key, use_gort_in_destructor), 0);
    run_many(1, set_thread_key, NULL);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(runs, 1);
}
