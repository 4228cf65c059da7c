/* Time, sleeping, and Go's rules for timers and tickers. */
#include "bodies.h"
#include "go.h"

#include <stdatomic.h>

static gort_waitgroup wg;

static gort_time next_tick(gort_timer *timer) {
    gort_time tick = {0};
    CHECK_EQ(gort_chan_recv(gort_timer_chan(timer), &tick), 0);
    return tick;
}

static void check_silent(gort_timer *timer) {
    CHECK_EQ(gort_chan_recv_until(gort_timer_chan(timer), NULL, gort_after(BRIEFLY)), -ETIMEDOUT);
}

TEST_PLAIN(deadlines_saturate, "procs=1") {
    CHECK_EQ(gort_after(INT64_MAX).ns, GORT_FOREVER.ns);
    CHECK_NE(gort_after(INT64_MIN).ns, GORT_NO_WAIT.ns);
    CHECK_GT(gort_since(gort_after(INT64_MIN)), 0);
    CHECK_LT(gort_since(GORT_FOREVER), 0);
    CHECK_GE(gort_since(gort_now()), 0);
}

static void sleep_at_random(void *arg) {
    (void)arg;
    struct test_random random = test_random_stream(gort_id());
    for (int i = 0; i < 10; i++) {
        gort_duration duration = test_random_below(&random, 2000000);
        gort_time start = gort_now();
        CHECK_EQ(gort_sleep(duration), 0);
        CHECK_GE(gort_since(start), duration);
    }
}

TEST_PLAIN(sleep_is_never_short) {
    spawn_many(&wg, 500, sleep_at_random, NULL);
    sleep_at_random(NULL);
    gort_waitgroup_wait(&wg);
}

static int short_sleeps_before_a_timer(void) {
    gort_timer *timer = gort_timer_new(900 * GORT_MICROSECOND, 0);
    int sleeps = 0;
    while (gort_sleep(50 * GORT_MICROSECOND) == 0 &&
           gort_chan_recv_until(gort_timer_chan(timer), NULL, GORT_NO_WAIT) == -EAGAIN) {
        sleeps++;
    }
    gort_timer_free(timer);
    return sleeps;
}

/* Load can spoil any one try, but only rounding to milliseconds spoils them all. */
TEST(sleep_is_finer_than_a_millisecond, "native") {
    for (int tries = 0; short_sleeps_before_a_timer() < 3; tries++) {
        CHECK_LT(tries, 5000);
    }
}

TEST(sleeping_for_no_time_returns) {
    CHECK_EQ(gort_sleep(0), 0);
    CHECK_EQ(gort_sleep(-1), 0);
    CHECK_EQ(gort_sleep(INT64_MIN), 0);
}

TEST(sleeping_until_a_time_ends_no_sooner_and_heeds_the_context) {
    gort_time time = gort_after(BRIEFLY);
    CHECK_EQ(gort_sleep_until(time), 0);
    CHECK_GE(gort_since(time), 0);
    CHECK_EQ(gort_sleep_until(time), 0);
    CHECK_EQ(gort_sleep_until(GORT_NO_WAIT), 0);
    GORT_WITH_DEADLINE(gort_after(BRIEFLY));
    CHECK_EQ(gort_sleep_until(GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_sleep_until(time), -ECANCELED);
}

static void check_fires_once(void) {
    gort_time earliest = gort_after(BRIEFLY);
    gort_timer *timer = gort_timer_new(BRIEFLY, 0);
    gort_time tick = next_tick(timer);
    CHECK_GE(tick.ns, earliest.ns);
    CHECK_GE(gort_since(tick), 0);
    check_silent(timer);
    CHECK(!gort_timer_stop(timer));
    gort_timer_free(timer);
}

TEST(a_timer_fires_once_and_not_early) {
    check_fires_once();
}

TEST_PLAIN(a_thread_can_wait_for_a_timer) {
    check_fires_once();
}

TEST(a_timer_for_no_time_is_due_now) {
    gort_timer *timer = gort_timer_new(-GORT_SECOND, 0);
    gort_chan *ch = gort_timer_chan(timer);
    CHECK_EQ(gort_chan_recv_until(ch, NULL, GORT_NO_WAIT), 0);
    CHECK(!gort_timer_reset(timer, 0));
    gort_case cases[] = {GORT_CASE_RECV(NULL, NULL), GORT_CASE_RECV(ch, NULL)};
    CHECK_EQ(gort_select(cases, 2, GORT_NO_WAIT), 1);
    gort_timer_free(timer);
}

TEST(the_longest_timer_does_not_wrap_round) {
    gort_timer *timer = gort_timer_new(INT64_MAX, 0);
    check_silent(timer);
    gort_timer_free(timer);

    gort_timer *ticker = gort_timer_new(0, INT64_MAX);
    next_tick(ticker);
    check_silent(ticker);
    gort_timer_free(ticker);
}

TEST(stop_says_whether_it_was_armed) {
    gort_timer *timer = gort_timer_new(AN_HOUR, 0);
    CHECK(gort_timer_stop(timer));
    CHECK(!gort_timer_stop(timer));
    check_silent(timer);
    CHECK(!gort_timer_reset(timer, AN_HOUR));
    CHECK(gort_timer_reset(timer, BRIEFLY));
    next_tick(timer);
    gort_timer_free(timer);
}

TEST(stop_and_reset_void_a_tick_not_yet_received) {
    gort_timer *timer = gort_timer_new(GORT_MICROSECOND, 0);
    gort_sleep(BRIEFLY);
    CHECK(gort_timer_stop(timer));
    check_silent(timer);

    gort_timer_reset(timer, GORT_MICROSECOND);
    gort_sleep(BRIEFLY);
    CHECK(gort_timer_reset(timer, AN_HOUR));
    check_silent(timer);
    gort_timer_free(timer);
}

TEST(no_stale_tick_survives_a_race_with_reset) {
    struct test_random random = test_random_stream(0);
    gort_timer *timer = gort_timer_new(AN_HOUR, 0);
    gort_chan *ch = gort_timer_chan(timer);
    for (int i = 0; i < 300; i++) {
        gort_timer_reset(timer, test_random_below(&random, 40000));
        int result = gort_chan_recv_until(ch, NULL, gort_after(test_random_below(&random, 40000)));
        bool pending = i % 2 == 0 ? gort_timer_stop(timer) : gort_timer_reset(timer, AN_HOUR);
        CHECK_EQ(pending, result == -ETIMEDOUT);
        CHECK_EQ(gort_chan_recv_until(ch, NULL, gort_after(GORT_MICROSECOND)), -ETIMEDOUT);
    }
    gort_timer_free(timer);
}

static void await_tick(void *timer) {
    next_tick(timer);
}

TEST(reset_reaches_a_receiver_that_is_already_waiting) {
    gort_timer *timer = gort_timer_new(AN_HOUR, 0);
    spawn(&wg, await_tick, timer);
    let_others_park();
    CHECK(gort_timer_stop(timer));
    CHECK(!gort_timer_reset(timer, BRIEFLY));
    gort_waitgroup_wait(&wg);
    gort_timer_free(timer);
}

TEST(the_earliest_timer_ends_a_select) {
    gort_timer *late = gort_timer_new(AN_HOUR, 0);
    gort_timer *soon = gort_timer_new(BRIEFLY, 0);
    gort_case cases[] = {GORT_CASE_RECV(gort_timer_chan(late), NULL),
                         GORT_CASE_RECV(gort_timer_chan(soon), NULL)};
    CHECK_EQ(gort_select(cases, 2, gort_after(AN_HOUR)), 1);
    gort_timer_free(late);
    gort_timer_free(soon);
}

TEST(a_ticker_keeps_its_phase_and_drops_missed_ticks) {
    const gort_duration period = GORT_MILLISECOND;
    gort_timer *ticker = gort_timer_new(period, period);
    gort_time first = next_tick(ticker);
    for (int i = 0; i < 3; i++) {
        gort_sleep(5 * period);
        gort_time awake = gort_now();
        CHECK_EQ((next_tick(ticker).ns - first.ns) % period, 0);
        gort_time fresh = next_tick(ticker);
        CHECK_EQ((fresh.ns - first.ns) % period, 0);
        CHECK_GT(fresh.ns, awake.ns - period);
    }
    CHECK(gort_timer_stop(ticker));
    check_silent(ticker);

    gort_timer_reset(ticker, 0);
    first = next_tick(ticker);
    CHECK_GE(next_tick(ticker).ns, first.ns + period);
    gort_timer_free(ticker);
}

TEST(a_ticker_serves_many_receivers) {
    gort_timer *ticker = gort_timer_new(0, 100 * GORT_MICROSECOND);
    gort_time start = gort_now();
    run_many(30, await_tick, ticker);
    CHECK_GE(gort_since(start), 27 * (100 * GORT_MICROSECOND));
    gort_timer_free(ticker);
}

static void send_id(void *ch) {
    gort_yield();
    send_int(ch, (int)gort_id());
}

TEST(a_function_runs_in_a_new_goroutine_each_time) {
    gort_chan *ids = int_chan(0);
    gort_timer *timer = gort_timer_new_func(BRIEFLY, send_id, ids);
    int first = recv_int(ids);
    CHECK_GT(first, 1);
    CHECK(!gort_timer_stop(timer));
    CHECK(!gort_timer_reset(timer, 0));
    CHECK_NE(recv_int(ids), first);
    gort_timer_free(timer);
    gort_chan_release(ids);
}

TEST(a_function_runs_exactly_when_stop_was_too_late) {
    enum { TIMERS = 2000 };
    static gort_timer *timers[TIMERS];
    static atomic_int runs[TIMERS];
    static bool stopped[TIMERS];
    struct test_random random = test_random_stream(0);
    for (int i = 0; i < TIMERS; i++) {
        timers[i] = gort_timer_new_func(test_random_below(&random, 4000000), count_run, &runs[i]);
    }
    for (int i = 0; i < TIMERS; i += 2) {
        stopped[i] = gort_timer_stop(timers[i]);
        gort_yield();
    }
    for (int i = 0; i < TIMERS; i++) {
        WAIT_UNTIL(stopped[i] || runs[i] > 0);
    }
    for (int i = 0; i < TIMERS; i++) {
        gort_timer_free(timers[i]);
        CHECK_EQ(runs[i], !stopped[i]);
    }
}

static void slow_function(void *stage) {
    count_run(stage);
    gort_sleep(4 * BRIEFLY);
    count_run(stage);
}

TEST(free_waits_for_a_running_function) {
    atomic_int stage = 0;
    gort_timer *timer = gort_timer_new_func(0, slow_function, &stage);
    WAIT_UNTIL(stage > 0);
    gort_timer_free(timer);
    CHECK_EQ(stage, 2);
}

static void free_own_timer(void *timer) {
    gort_timer_free(*(gort_timer **)timer);
    gort_waitgroup_done(&wg);
}

TEST(a_function_may_free_its_own_timer) {
    gort_timer *timer = gort_timer_new_func(AN_HOUR, free_own_timer, &timer);
    gort_waitgroup_add(&wg, 1);
    CHECK(gort_timer_reset(timer, 0));
    gort_waitgroup_wait(&wg);
}

TEST(bad_timers_are_refused) {
    CHECK(gort_timer_new(0, -1) == NULL);
    CHECK(gort_timer_new_func(0, NULL, NULL) == NULL);
}
