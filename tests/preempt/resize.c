/* The P count can change at any time, and no goroutine or timer is lost. */
#include "bodies.h"
#include "spinning.h"

#include <unistd.h>

static gort_waitgroup load;
static atomic_bool stop;
static atomic_llong promised;
static atomic_llong delivered;

TEST(a_count_outside_1_to_1024_is_refused) {
    int before = gort_maxprocs();
    CHECK_EQ(gort_set_maxprocs(0), -EINVAL);
    CHECK_EQ(gort_set_maxprocs(-1), -EINVAL);
    CHECK_EQ(gort_set_maxprocs(1025), -EINVAL);
    CHECK_EQ(gort_set_maxprocs(before), before);
    CHECK_EQ(gort_set_maxprocs(1024), before);
    CHECK_EQ(gort_maxprocs(), 1024);
    CHECK_EQ(gort_set_maxprocs(1), 1024);
}

static void deliver(void *arg) {
    (void)arg;
    delivered++;
}

static void deliver_after_sleep(void *arg) {
    gort_sleep(100 * GORT_MICROSECOND);
    deliver(arg);
}

static void keep_spawning(void *arg) {
    (void)arg;
    while (!stop) {
        promised += 320;
        run_many(300, deliver, NULL);
        run_many(20, deliver_after_sleep, NULL);
    }
}

static void keep_setting_timers(void *arg) {
    (void)arg;
    gort_chan *fired = int_chan(0);
    gort_timer *once = gort_timer_new_func(0, send_one, fired);
    gort_timer *ticker = gort_timer_new(0, 300 * GORT_MICROSECOND);
    for (recv_int(fired); !stop; recv_int(fired)) {
        CHECK_EQ(gort_chan_recv_until(fired, NULL, gort_after(GORT_MICROSECOND)), -ETIMEDOUT);
        gort_timer_reset(once, AN_HOUR);
        CHECK_EQ(gort_chan_recv(gort_timer_chan(ticker), NULL), 0);
        CHECK(gort_timer_reset(once, 200 * GORT_MICROSECOND));
    }
    gort_timer_free(ticker);
    gort_timer_free(once);
    gort_chan_release(fired);
}

static void keep_blocking(void *arg) {
    (void)arg;
    while (!stop) {
        CHECK_EQ(usleep(200), 0);
        gort_syscall_enter();
        CHECK_EQ(usleep(200), 0);
        gort_syscall_exit();
    }
}

static void keep_sleeping_while_locked(void *arg) {
    (void)arg;
    gort_lock_thread();
    while (!stop) {
        gort_sleep(200 * GORT_MICROSECOND);
    }
    gort_unlock_thread();
}

static void resize_repeatedly(void *times) {
    struct test_random random = test_random_stream(gort_id());
    for (int i = 0; i < *(int *)times; i++) {
        CHECK_GE(gort_set_maxprocs(1 + test_random_below(&random, 8)), 1);
        gort_sleep(test_random_below(&random, 100000));
    }
}

/* The caller and a goroutine each resize this many times, in competition. */
static void check_resizing_under_load(int times) {
    spawn(&load, keep_spawning, NULL);
    spawn_many(&load, 4, keep_setting_timers, NULL);
    spawn_many(&load, 2, keep_blocking, NULL);
    spawn(&load, keep_sleeping_while_locked, NULL);

    gort_waitgroup rival = {0};
    spawn(&rival, resize_repeatedly, &times);
    resize_repeatedly(&times);
    gort_waitgroup_wait(&rival);

    stop = true;
    gort_waitgroup_wait(&load);
    CHECK_EQ(delivered, promised);
}

TEST(goroutines_resize_under_load, "procs=1,8") {
    check_resizing_under_load(40);
}

TEST_PLAIN(a_thread_resizes_under_load, "procs=1,8") {
    check_resizing_under_load(40);
}

TEST_PLAIN(thousands_of_resizes_lose_nothing, "heavy", "timeout=300") {
    check_resizing_under_load(2000);
}

TEST(spinners_do_not_hold_up_a_resize, "procs=1,2") {
    struct spinners spinners;
    spinners_start(&spinners, spin_without_calls);
    int times = 5;
    resize_repeatedly(&times);
    spinners_stop(&spinners);
}

static void meet_without_yielding(void *count) {
    promised++;
    while (promised < *(int *)count) {
    }
}

TEST(added_ps_are_put_to_work, "procs=1", "GORT_DEBUG=asyncpreemptoff=1") {
    int count = 4;
    CHECK_EQ(gort_set_maxprocs(count), 1);
    run_many(count, meet_without_yielding, &count);
    CHECK_EQ(promised, count);
}

static atomic_int call_step;

static void block_twice_and_compute(void *unused) {
    (void)unused;
    gort_syscall_enter();
    for (call_step = 1; call_step == 1;) {
        usleep(100);
    }
    gort_syscall_exit();
    for (int i = 0; i < 3; i++) {
        gort_syscall_enter();
        usleep(100);
        gort_syscall_exit();
    }
    burn_cpu(30 * GORT_MILLISECOND);
    call_step = 3;
}

/* It goes on without a P, though the monitor has never had to take one. */
TEST_PLAIN(a_call_that_loses_its_p_to_a_resize_may_be_followed_by_more, "procs=1") {
    gort_waitgroup caller = {0};
    spawn(&caller, block_twice_and_compute, NULL);
    while (call_step == 0) {
        usleep(100);
    }
    CHECK_EQ(gort_set_maxprocs(2), 1);
    call_step = 2;
    gort_waitgroup_wait(&caller);
    CHECK_EQ(call_step, 3);
}
