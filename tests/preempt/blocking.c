/* A goroutine that blocks its thread cannot stall the others, whether it says so or not. */
#include "bodies.h"
#include "spinning.h"

#include <unistd.h>

enum { BLOCKERS = 24 };

static gort_waitgroup wg;
static atomic_int blocked;
static atomic_int heartbeats;
static atomic_bool released;
static void (*block_until_released)(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t release_condition = PTHREAD_COND_INITIALIZER;
static int release_pipe[2];

static void block_in_cond_wait(void) {
    CHECK_EQ(pthread_mutex_lock(&lock), 0);
    while (!released) {
        CHECK_EQ(pthread_cond_wait(&release_condition, &lock), 0);
    }
    CHECK_EQ(pthread_mutex_unlock(&lock), 0);
}

static void block_in_read(void) {
    char byte = 0;
    CHECK_EQ(read(release_pipe[0], &byte, 1), 0);
}

static void block_in_sleep(void) {
    while (!released) {
        CHECK_EQ(usleep(30000), 0);
    }
}

static void block_in_announced_read(void) {
    gort_syscall_enter();
    block_in_read();
    errno = EDOM;
    gort_syscall_exit();
    CHECK_EQ(errno, EDOM);
}

static void release_blockers(void *arg) {
    (void)arg;
    CHECK_EQ(pthread_mutex_lock(&lock), 0);
    released = true;
    CHECK_EQ(pthread_cond_broadcast(&release_condition), 0);
    CHECK_EQ(pthread_mutex_unlock(&lock), 0);
    CHECK_EQ(close(release_pipe[1]), 0);
}

static void blocker(void *arg) {
    (void)arg;
    blocked++;
    block_until_released();
}

static void heartbeat(void *arg) {
    (void)arg;
    while (!released) {
        heartbeats++;
        gort_sleep(GORT_MILLISECOND);
    }
}

static void check_others_run_beside(void (*block)(void)) {
    block_until_released = block;
    CHECK_EQ(pipe(release_pipe), 0);
    spawn(&wg, heartbeat, NULL);
    for (int started = BLOCKERS / 3; started <= BLOCKERS; started += BLOCKERS / 3) {
        spawn_many(&wg, BLOCKERS / 3, blocker, NULL);
        WAIT_UNTIL(blocked == started);
        heartbeats = 0;
        WAIT_UNTIL(heartbeats >= 3);
    }
    spawn(&wg, release_blockers, NULL);
    gort_waitgroup_wait(&wg);
    gort_stats stats = stats_now();
    CHECK_GT(stats.handoffs + stats.preemptions, 0);
}

TEST(others_run_beside_pthread_cond_wait) {
    check_others_run_beside(block_in_cond_wait);
}

TEST(others_run_beside_read) {
    check_others_run_beside(block_in_read);
}

TEST(others_run_beside_sleep) {
    check_others_run_beside(block_in_sleep);
}

TEST(others_run_beside_an_announced_call) {
    check_others_run_beside(block_in_announced_read);
}

TEST_PLAIN(blocking_is_noticed_without_the_signal, "GORT_DEBUG=asyncpreemptoff=1") {
    check_others_run_beside(block_in_read);
}

static void write_byte(void *fd) {
    CHECK_EQ(write(*(int *)fd, "x", 1), 1);
}

/* On one P, this returns only after the caller has lost that P. */
static void block_until_another_goroutine_runs(bool by_timer) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    gort_waitgroup writer = {0};
    gort_timer *timer = NULL;
    if (by_timer) {
        timer = gort_timer_new_func(GORT_MILLISECOND, write_byte, &ends[1]);
    } else {
        spawn(&writer, write_byte, &ends[1]);
    }
    char byte = 0;
    CHECK_EQ(read(ends[0], &byte, 1), 1);

    /* Calls that cannot park must work without a P, and keep the thread. */
    int64_t thread = test_thread_id();
    gort_chan *ch = int_chan(1);
    CHECK_EQ(gort_chan_send_until(ch, &ends[0], GORT_NO_WAIT), 0);
    gort_chan_release(ch);
    gort_timer *unused = gort_timer_new(AN_HOUR, 0);
    CHECK(gort_timer_stop(unused));
    spawn(&writer, write_byte, &ends[1]);
    CHECK_EQ(read(ends[0], &byte, 1), 1);
    CHECK_EQ(test_thread_id(), thread);
    CHECK_NE(gort_id(), 0);

    gort_waitgroup_wait(&writer);
    gort_timer_free(unused);
    if (timer != NULL) {
        gort_timer_free(timer);
    }
    close(ends[0]);
    close(ends[1]);
}

TEST(a_goroutine_queued_behind_a_blocked_one_runs) {
    for (int i = 0; i < 5; i++) {
        block_until_another_goroutine_runs(false);
    }
}

static void set_a_timer_and_block(void *fired) {
    gort_timer *timer = gort_timer_new_func(50 * GORT_MILLISECOND, send_one, fired);
    CHECK(timer != NULL);
    block_in_read();
    gort_timer_free(timer);
}

/* The Ps are taken in batches and go idle with their timers. A batch and a word of the set of
 * active Ps both hold 64. */
TEST(timers_fire_on_each_of_many_ps_that_block_at_once, "procs=64,65,130", "native") {
    gort_chan *fired = int_chan((size_t)gort_maxprocs());
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(pipe(release_pipe), 0);
        spawn_many(&wg, gort_maxprocs(), set_a_timer_and_block, fired);
        for (int i = 0; i < gort_maxprocs(); i++) {
            CHECK_EQ(recv_int(fired), 1);
        }
        CHECK_EQ(close(release_pipe[1]), 0);
        gort_waitgroup_wait(&wg);
        CHECK_EQ(close(release_pipe[0]), 0);
    }
    gort_chan_release(fired);
}

TEST(a_timer_on_a_blocked_p_fires) {
    for (int i = 0; i < 5; i++) {
        block_until_another_goroutine_runs(true);
    }
}

static void spin_on_short_announced_calls(const atomic_bool *stop) {
    while (!*stop) {
        gort_syscall_enter();
        test_thread_id();
        gort_syscall_exit();
    }
}

TEST(a_stream_of_short_announced_calls_cannot_hog, "GORT_DEBUG=asyncpreemptoff=1") {
    check_is_preempted(spin_on_short_announced_calls);
}

static gort_mutex total_lock;
static int total;

/* Sleeps for about as long as the monitor takes to notice, so that it races with the return. */
static void block_briefly_and_work(void *ch) {
    struct test_random random = test_random_stream(gort_id());
    for (int i = 0; i < 100; i++) {
        bool announce = test_random_below(&random, 2) == 0;
        if (announce) {
            gort_syscall_enter();
        }
        CHECK_EQ(usleep((useconds_t)test_random_below(&random, 100)), 0);
        if (announce) {
            gort_syscall_exit();
        }
        send_int(ch, 1);
        gort_mutex_lock(&total_lock);
        total += recv_int(ch);
        gort_mutex_unlock(&total_lock);
    }
}

TEST(returning_races_safely_with_losing_the_p) {
    gort_chan *ch = int_chan(4);
    run_many(12, block_briefly_and_work, ch);
    CHECK_EQ(total, 1200);
    gort_chan_release(ch);
}

TEST_PLAIN(hints_do_nothing_on_a_plain_thread, "procs=1") {
    errno = EDOM;
    gort_syscall_enter();
    gort_syscall_exit();
    gort_checkpoint();
    gort_yield();
    gort_lock_thread();
    gort_unlock_thread();
    CHECK_EQ(errno, EDOM);
}
