/* The virtual clock. */
#include <stdatomic.h>

#include "sim.h"

#define HOUR (3600 * GORT_SECOND)

static void check_took(gort_time start, gort_duration expected) {
    CHECK_GE(gort_since(start), expected);
    CHECK_LT(gort_since(start), expected + 100 * GORT_MICROSECOND);
}

static void wait_in_every_way(void *unused) {
    (void)unused;
    gort_time start = gort_now();
    CHECK_EQ(gort_sleep(30 * GORT_SECOND), 0);
    check_took(start, 30 * GORT_SECOND);

    start = gort_now();
    CHECK_EQ(gort_chan_recv_until(NULL, NULL, gort_after(HOUR)), -ETIMEDOUT);
    check_took(start, HOUR);

    start = gort_now();
    gort_timer *ticker = gort_timer_new(HOUR, HOUR);
    for (int tick = 1; tick <= 3; tick++) {
        CHECK_EQ(gort_chan_recv(gort_timer_chan(ticker), NULL), 0);
        check_took(start, tick * HOUR);
    }
    gort_timer_free(ticker);

    start = gort_now();
    GORT_WITH_DEADLINE(gort_after(HOUR));
    CHECK_EQ(gort_sleep(2 * HOUR), -ECANCELED);
    check_took(start, HOUR);
    GORT_SHIELD(GORT_FOREVER);
    CHECK_EQ(gort_sleep(HOUR), 0);
}

TEST_PLAIN(hours_pass_at_once_and_measure_true) {
    gort_sim_result result = check_passes(wait_in_every_way, NULL, SEEDS);
    CHECK_EQ(result.elapsed / GORT_SECOND, 6 * 3600 + 30);
}

static void raise_flag(void *flag) {
    *(atomic_bool *)flag = true;
}

static void poll_for_a_timer(void *poll) {
    atomic_bool fired = false;
    gort_time start = gort_now();
    gort_timer *timer = gort_timer_new_func(HOUR, raise_flag, &fired);
    while (!fired) {
        ((void (*)(void))poll)();
    }
    CHECK_GE(gort_since(start), HOUR);
    CHECK_LT(gort_since(start), HOUR + GORT_MILLISECOND);
    gort_timer_free(timer);
}

static void read_the_clock(void) {
    gort_now();
}

TEST_PLAIN(a_loop_that_polls_sees_a_distant_timer, "native") {
    check_passes(poll_for_a_timer, (void *)gort_yield, 10);
    check_passes(poll_for_a_timer, (void *)read_the_clock, 10);
}

static void work_under_a_deadline(void *unused) {
    (void)unused;
    GORT_WITH_DEADLINE(gort_after(100 * GORT_MILLISECOND));
    gort_mutex lock = {0};
    for (int i = 0; i < 100000; i++) {
        gort_mutex_lock(&lock);
        gort_mutex_unlock(&lock);
    }
    CHECK_EQ(gort_ctx_error(gort_ctx_current()), 0);
}

TEST_PLAIN(long_work_is_not_taken_for_polling, "native") {
    check_passes(work_under_a_deadline, NULL, 5);
}

/* ---- One instant ---- */

static void stop_as_it_fires(void *outcomes) {
    atomic_bool fired = false;
    gort_timer *timer = gort_timer_new_func(GORT_SECOND, raise_flag, &fired);
    gort_sleep(GORT_SECOND);
    bool stopped = gort_timer_stop(timer);
    gort_timer_free(timer);
    CHECK_NE(stopped, fired);
    *(int *)outcomes |= stopped ? 1 : 2;
}

TEST_PLAIN(timers_of_one_instant_fire_in_either_order) {
    int outcomes = 0;
    check_passes(stop_as_it_fires, &outcomes, SEEDS);
    CHECK_EQ(outcomes, 3);
}

/* ---- Stalls ---- */

static void race_an_hour(void *timeouts) {
    gort_time deadline = gort_after(HOUR);
    GORT_WITH_DEADLINE(deadline);
    gort_yield();
    *(int *)timeouts += gort_ctx_error(gort_ctx_current()) != 0;
    CHECK_EQ(gort_sleep(2 * HOUR), -ECANCELED); /* late or not, timers keep their order */
}

TEST_PLAIN(time_passes_beside_a_runnable_goroutine_only_under_stalls) {
    int timeouts = 0;
    check_passes(race_an_hour, &timeouts, 4 * SEEDS);
    CHECK_EQ(timeouts, 0);
    gort_sim_options options = {.runs = 4 * SEEDS, .flags = GORT_SIM_STALLS};
    CHECK_EQ(gort_sim_run(&options, race_an_hour, &timeouts, NULL), 0);
    CHECK_GT(timeouts, 0);
    CHECK_LT(timeouts, 2 * SEEDS);
}

struct lease {
    gort_duration term, heartbeat;
    gort_time expires;
    bool is_used;
};

static void use_lease(void *arg) {
    struct lease *lease = arg;
    if (gort_since(lease->expires) < 0) {
        gort_checkpoint();
        if (gort_since(lease->expires) >= 0) {
            gort_panic("the lease has run out");
        }
    }
    lease->is_used = true;
}

/* No timer marks the end of the lease. */
static void hold_a_lease(void *arg) {
    struct lease *lease = arg;
    lease->is_used = false;
    gort_sleep(lease->heartbeat);
    lease->expires = gort_after(lease->term);
    gort_go(use_lease, lease);
    while (!lease->is_used) {
        gort_sleep(lease->heartbeat);
    }
}

TEST_PLAIN(stalls_outlast_a_lease_of_any_scale, "GORT_SIM_SHRINK=0") {
    gort_sim_options options = {.runs = 1000, .flags = GORT_SIM_STALLS};
    for (gort_duration term = 120 * GORT_SECOND; term < 1000 * HOUR; term *= 30) {
        struct lease lease = {.term = term, .heartbeat = term / 100};
        CHECK_EQ(gort_sim_run(&options, hold_a_lease, &lease, NULL), GORT_SIM_PANIC);
    }
}

static void tick_beside_a_long_timer(void *unused) {
    (void)unused;
    GORT_WITH_DEADLINE(gort_after(HOUR));
    atomic_bool is_done = false;
    gort_go(raise_flag, &is_done);
    GORT_SHIELD(GORT_FOREVER);
    while (!is_done) {
        gort_sleep(GORT_MILLISECOND);
    }
}

TEST_PLAIN(a_long_stall_does_not_make_a_run_endless) {
    gort_sim_options options = {.runs = 300, .max_steps = 5000, .flags = GORT_SIM_STALLS};
    CHECK_EQ(gort_sim_run(&options, tick_beside_a_long_timer, NULL, NULL), 0);
}

static void sleep_to_the_end_of_time(void *unused) {
    (void)unused;
    gort_sleep(INT64_MAX / 2);
}

TEST_PLAIN(a_sleep_of_centuries_is_a_deadlock) {
    CHECK_EQ(gort_sim_run(NULL, sleep_to_the_end_of_time, NULL, NULL), GORT_SIM_DEADLOCK);
}
