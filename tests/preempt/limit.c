/* At the thread limit, whatever could free a thread still runs, and nothing hangs unexplained. */
#include "go.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { OWN_THREADS = 2 };

static gort_waitgroup wg;
static atomic_bool released;
static atomic_int started;
static int release_pipe[2];

static void spin(void *arg) {
    (void)arg;
    for (started++; !released;) {
    }
}

static void block(void *arg) {
    (void)arg;
    started++;
    char byte;
    CHECK_EQ(read(release_pipe[0], &byte, 1), 0);
}

static gort_waitgroup unreleased;

static void park_locked(void *arg) {
    (void)arg;
    gort_lock_thread();
    started++;
    gort_waitgroup_wait(&unreleased);
    gort_unlock_thread();
}

static void release(void *arg) {
    (void)arg;
    released = true;
    CHECK_EQ(close(release_pipe[1]), 0);
    gort_waitgroup_done(&unreleased);
}

static void prepare(int limit) {
    CHECK_GT(gort_set_max_threads(limit), 0);
    CHECK_EQ(pipe(release_pipe), 0);
    gort_waitgroup_add(&unreleased, 1);
    released = false;
    started = 0;
}

static void finish(int limit) {
    gort_waitgroup_wait(&wg);
    CHECK(released);
    CHECK_LE(stats_now().threads, limit);
    CHECK_EQ(close(release_pipe[0]), 0);
}

static void release_on_receipt(void *ch) {
    started++;
    recv_int(ch);
    release(NULL);
}

static void release_after_sleep(void *all) {
    started++;
    WAIT_UNTIL(started > *(int *)all);
    release(NULL);
}

enum rescuer { BY_SLEEPER, BY_RECEIVER, BY_SIGNAL, BY_TIMER, BY_HOOK, RESCUERS };

static void check_rescue(int limit, gort_fn holder, enum rescuer rescuer) {
    prepare(limit);
    int all = limit - OWN_THREADS - (limit >= 10 ? 2 : 1); /* that may start */
    gort_chan *ch = int_chan(1);
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_hook *hook = rescuer == BY_HOOK ? gort_ctx_on_cancel(ctx, release, NULL) : NULL;
    if (rescuer == BY_SIGNAL) {
        CHECK_EQ(gort_signal_notify(ch, SIGTERM), 0);
    }
    int waiting = rescuer <= BY_SIGNAL;
    spawn_many(&wg, waiting, rescuer == BY_SLEEPER ? release_after_sleep : release_on_receipt,
               rescuer == BY_SLEEPER ? (void *)&all : ch);
    WAIT_UNTIL(started == waiting);
    spawn_many(&wg, 3 * limit, holder, NULL);
    WAIT_UNTIL(started >= all + waiting);
    let_others_park();

    gort_timer *timer = rescuer == BY_TIMER ? gort_timer_new_func(BRIEFLY, release, NULL) : NULL;
    gort_ctx_cancel(ctx);
    if (rescuer == BY_RECEIVER) {
        send_int(ch, 0);
    } else if (rescuer == BY_SIGNAL) {
        CHECK_EQ(kill(getpid(), SIGTERM), 0);
    }
    gort_waitgroup_wait(&unreleased);
    finish(limit);
    CHECK_EQ(gort_signal_stop(ch), 0);
    gort_timer_free(timer);
    gort_hook_free(hook);
    gort_ctx_release(ctx);
    gort_chan_release(ch);
}

/* The reserve is one thread from a limit of 5, and two from 10. */
static void check_every_rescue(gort_fn holder) {
    for (enum rescuer rescuer = 0; rescuer < RESCUERS; rescuer++) {
        static const int limits[] = {5, 9, 10};
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            printf("rescuer %d, limit %d\n", rescuer, limits[i]);
            check_rescue(limits[i], holder, rescuer);
            CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
        }
    }
}

TEST_PLAIN(loops_leave_a_thread_for_what_ends_them, "native", "GORT_DEBUG=slice=1ms") {
    check_every_rescue(spin);
}

TEST_PLAIN(blocked_calls_leave_a_thread_for_what_ends_them) {
    check_every_rescue(block);
}

TEST_PLAIN(locked_goroutines_leave_a_thread_for_what_ends_them) {
    check_every_rescue(park_locked);
}

static atomic_bool may_close;

/* A send could make way for others, and so free its thread. */
static void close_and_spin(void *ch) {
    for (started++; !may_close;) {
    }
    gort_chan_close(ch);
    while (!released) {
    }
}

static void expect_no_loan_and_release(void *ch) {
    started++;
    CHECK_EQ(gort_chan_recv(ch, NULL), -EPIPE);
    CHECK_EQ(started, 3);
    release(NULL);
}

/* The receiver waits on the closer's P, and the other P has only what the last thread may not
 * start. */
TEST_PLAIN(a_thread_of_the_reserve_steals_what_has_started, "procs=2", "native") {
    for (int round = 0; round < 3; round++) {
        prepare(5);
        may_close = false;
        gort_chan *ch = int_chan(0);
        spawn(&wg, expect_no_loan_and_release, ch);
        WAIT_UNTIL(started == 1 && parked_now() == 1);
        spawn(&wg, close_and_spin, ch);
        WAIT_UNTIL(started == 2);
        spawn_many(&wg, 20, block, NULL);
        WAIT_UNTIL(started == 3 && stats_now().goroutines_in_calls == 1);
        spawn_many(&wg, 20, block, NULL);
        may_close = true;
        WAIT_UNTIL(released || started > 3);
        CHECK(released);
        finish(5);
        gort_chan_release(ch);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    }
}

static pthread_barrier_t barrier;

static void meet(void *arg) {
    (void)arg;
    pthread_barrier_wait(&barrier);
    started++;
}

TEST_PLAIN(a_program_may_still_use_every_thread, "procs=2") {
    enum { LIMIT = 10, ALL = LIMIT - OWN_THREADS };
    CHECK_GT(gort_set_max_threads(LIMIT), 0);
    gort_timer *pending = gort_timer_new_func(AN_HOUR, release, NULL);
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, ALL), 0);
    for (int round = 1; round <= 30; round++) {
        run_many(ALL, meet, NULL);
        CHECK_EQ(started, round * ALL);
    }
    CHECK_LE(stats_now().threads, LIMIT);
    gort_timer_free(pending);
}

static void count_start(void *arg) {
    (void)arg;
    gort_sleep(1);
    started++;
}

TEST_PLAIN(short_goroutines_need_no_loan_under_any_limit) {
    for (int limit = 1; limit <= 11; limit++) {
        CHECK_GT(gort_set_max_threads(limit), 0);
        started = 0;
        run_many(500, count_start, NULL);
        CHECK_EQ(started, 500);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    }
}

static bool has_said(const char *text) {
    char said[1024] = "";
    CHECK_GE(pread(STDERR_FILENO, said, sizeof said - 1, 0), 0);
    return test_occurrences(said, text) > 0;
}

CHILD_PLAIN(wait_long_and_get_a_signal) {
    prepare(10);
    gort_chan *ch = int_chan(1);
    CHECK_EQ(gort_signal_notify(ch, SIGTERM), 0);
    spawn(&wg, release_on_receipt, ch);
    WAIT_UNTIL(started == 1);
    spawn_many(&wg, 2, park_locked, NULL);
    WAIT_UNTIL(started == 3);
    spawn_many(&wg, 20, block, NULL);
    WAIT_UNTIL(has_said("have waited"));
    CHECK_EQ(kill(getpid(), SIGTERM), 0);
    finish(10);
}

TEST_PLAIN(a_long_wait_is_explained_and_a_signal_still_arrives, "procs=2") {
    CHECK_CHILD(wait_long_and_get_a_signal, 0,
                "5 are blocked in calls, 0 hold preempted goroutines, 2 are locked to parked ones");
}

/* They lock only once they have started, so the reserve does not hold them back. */
static void start_and_then_lock(void *gate) {
    gort_waitgroup_wait(gate);
    park_locked(NULL);
}

CHILD(lock_every_thread) {
    prepare(6);
    gort_waitgroup gate = {0};
    gort_waitgroup_add(&gate, 1);
    spawn_many(&wg, 10, start_and_then_lock, &gate);
    let_others_park();
    gort_waitgroup_done(&gate);
    WAIT_UNTIL(started == 10);
}

TEST_PLAIN(having_no_thread_left_is_a_deadlock, "native") {
    CHECK_CHILD(lock_every_thread, 2, "every thread that gort_set_max_threads allows is locked");
}

static void poll_until_all_have_started(void *all) {
    static gort_mutex lock;
    for (started++; started < *(int *)all;) {
        usleep(2000);
        gort_mutex_lock(&lock);
        gort_mutex_unlock(&lock);
    }
}

TEST_PLAIN(goroutines_that_keep_blocking_take_turns_with_the_threads, "procs=1,2") {
    int all = 12;
    CHECK_GT(gort_set_max_threads(6), 0);
    run_many(all, poll_until_all_have_started, &all);
    CHECK_EQ(started, all);
}

static void block_or_release(void *arg) {
    (started < 2 ? block : released ? count_start : release)(arg);
}

TEST_PLAIN(the_last_thread_is_lent_in_the_end, "procs=1", "native") {
    prepare(5);
    gort_timer *pending = gort_timer_new_func(AN_HOUR, release, NULL);
    spawn_many(&wg, 4, block_or_release, NULL);
    finish(5);
    gort_timer_free(pending);
}

static void linger(void *arg) {
    (void)arg;
    usleep(400000);
}

static void end_with_the_thread(void *key) {
    gort_lock_thread();
    CHECK_EQ(pthread_setspecific(*(pthread_key_t *)key, key), 0);
}

TEST(a_thread_that_is_slow_to_end_is_no_deadlock, "procs=1") {
    pthread_key_t key;
    CHECK_EQ(pthread_key_create(&key, linger), 0);
    CHECK_GT(gort_set_max_threads(3), 0);
    gort_lock_thread();
    run_many(1, end_with_the_thread, &key);
    run_many(1, count_start, NULL);
    CHECK_EQ(started, 1);
}

static atomic_int hooks_done;

static void block_briefly(void *arg) {
    (void)arg;
    usleep(2000);
    hooks_done++;
}

/* A thread comes free after each hook, and the sleeper's lane has used less than theirs. */
TEST(hooks_that_block_do_not_take_every_thread_that_comes_free, "procs=1,2") {
    enum { HOOKS = 100 };
    CHECK_GT(gort_set_max_threads(3), 0);
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_hook *hooks[HOOKS];
    for (int i = 0; i < HOOKS; i++) {
        hooks[i] = gort_ctx_on_cancel(ctx, block_briefly, NULL);
    }
    gort_ctx_cancel(ctx);
    int beats = 0;
    for (; hooks_done < HOOKS; beats++) {
        gort_sleep(1);
    }
    CHECK_GE(beats, HOOKS / 10);
    for (int i = 0; i < HOOKS; i++) {
        CHECK(!gort_hook_free(hooks[i]));
    }
    gort_ctx_release(ctx);
}

/* No thread is left to fire the timer, but the monitor's. */
TEST_PLAIN(a_plain_threads_deadline_passes_while_every_thread_is_blocked) {
    prepare(3);
    spawn(&wg, block, NULL);
    WAIT_UNTIL(started == 1);
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(BRIEFLY));
    CHECK_EQ(gort_chan_recv(gort_ctx_done(ctx), NULL), -EPIPE);
    release(NULL);
    finish(3);
    gort_ctx_release(ctx);
}
