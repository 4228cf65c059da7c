/* No wake-up is lost. Work arrives at every stage of a thread's going to sleep, and nothing else
 * would wake it later: a lost one is a hang. And an idle runtime does stay asleep. */
#include "bodies.h"
#include "gate.h"
#include "go.h"

#include <stdatomic.h>
#include <unistd.h>

enum { ROUNDS = 300 };

/* From nothing to longer than a thread spins before it sleeps, with short pauses the likeliest. */
static void random_pause(struct test_random *random) {
    int limit = 1 << (8 + test_random_below(random, 11));
    gort_time end = gort_after(test_random_below(random, limit));
    while (gort_since(end) < 0) {
    }
}

TEST_PLAIN(a_spawn_from_a_thread_wakes_the_runtime) {
    struct test_random random = test_random_stream(0);
    atomic_int runs = 0;
    for (int i = 1; i <= ROUNDS; i++) {
        random_pause(&random);
        run_many(1, count_run, &runs);
        CHECK_EQ(runs, i);
    }
}

/* The spawner never gives up its P, so another must be woken to take the new goroutine. */
TEST(a_spawn_wakes_an_idle_p, "procs=2,8", "GORT_DEBUG=asyncpreemptoff=1") {
    struct test_random random = test_random_stream(0);
    static atomic_int runs;
    for (int i = 1; i <= ROUNDS / 3; i++) {
        random_pause(&random);
        CHECK_EQ(gort_go(count_run, &runs), 0);
        while (runs != i) {
        }
    }
}

static void echo(void *ch) {
    struct test_random random = test_random_stream(gort_id());
    for (int i = 0; i < ROUNDS; i++) {
        int value = recv_int(ch);
        random_pause(&random);
        send_int(ch, value + 1);
    }
}

static void *echo_on_thread(void *ch) {
    echo(ch);
    return NULL;
}

static void *call_echo(void *ch) {
    struct test_random random = test_random_stream(UINT64_MAX);
    for (int i = 0; i < ROUNDS; i++) {
        random_pause(&random);
        send_int(ch, i);
        CHECK_EQ(recv_int(ch), i + 1);
    }
    return NULL;
}

static void converse_with_goroutine(void) {
    gort_waitgroup wg = {0};
    gort_chan *ch = int_chan(0);
    spawn(&wg, echo, ch);
    call_echo(ch);
    gort_waitgroup_wait(&wg);
    gort_chan_release(ch);
}

TEST(goroutines_wake_each_other) {
    converse_with_goroutine();
}

TEST_PLAIN(a_thread_and_a_goroutine_wake_each_other) {
    converse_with_goroutine();
}

TEST_PLAIN(threads_wake_each_other, "procs=1") {
    gort_chan *ch = int_chan(0);
    pthread_t thread = thread_start(echo_on_thread, ch);
    call_echo(ch);
    thread_join(thread);
    gort_chan_release(ch);
}

static void sleep_for(void *duration) {
    gort_time start = gort_now();
    CHECK_EQ(gort_sleep(*(gort_duration *)duration), 0);
    CHECK_GE(gort_since(start), *(gort_duration *)duration);
}

TEST_PLAIN(an_earlier_timer_wakes_a_runtime_asleep_on_a_later_one) {
    static gort_duration hour = AN_HOUR;
    CHECK_EQ(gort_go(sleep_for, &hour), 0);
    gort_chan *fired = int_chan(0);
    gort_timer *timer = gort_timer_new_func(AN_HOUR, send_one, fired);
    struct test_random random = test_random_stream(0);
    for (int i = 0; i < ROUNDS / 2; i++) {
        gort_duration delay = test_random_below(&random, 100000);
        random_pause(&random);
        run_many(1, sleep_for, &delay);
        random_pause(&random);
        gort_timer_reset(timer, delay);
        CHECK_EQ(recv_int(fired), 1);
    }
    gort_timer_free(timer);
    gort_chan_release(fired);
}

TEST(a_busy_ps_timer_is_run_by_an_idle_one, "procs=2,8", "GORT_DEBUG=asyncpreemptoff=1") {
    static atomic_int runs;
    for (int i = 1; i <= 20; i++) {
        gort_timer *timer = gort_timer_new_func(20 * GORT_MICROSECOND * i, count_run, &runs);
        while (runs != i) {
        }
        gort_timer_free(timer);
    }
}

/* Housekeeping may follow the burst of spawns, so the quiet second need not be the first. */
static bool passes_a_quiet_second(void) {
    for (int second = 0; second < 15; second++) {
        if (test_others_rest_for(1000)) {
            return true;
        }
    }
    return false;
}

TEST_PLAIN(an_idle_runtime_stays_asleep, "heavy", "procs=8") {
    static gort_duration hour = AN_HOUR;
    CHECK_EQ(gort_go(sleep_for, &hour), 0);
    gort_waitgroup wg = {0};
    gate = int_chan(0);
    spawn_many(&wg, 10000, wait_at_gate, NULL);
    WAIT_UNTIL(started == 10000);

    CHECK(passes_a_quiet_second());

    CHECK_EQ(gort_chan_close(gate), 0);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}
