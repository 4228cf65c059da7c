/* messages.c: channels, select and timers. */
#include "bodies.h"
#include "soak.h"

/* Larger than a word, so that it does not travel in the waiter's record. */
struct message {
    uint64_t value, check[3];
};

enum { MOST_CHANNELS = 12 };

struct traffic {
    gort_chan *chans[MOST_CHANNELS];
    int chan_count, per_sender;
    bool is_wide;
    _Atomic uint64_t sent, received;
};

static struct message compose(struct traffic *traffic, struct test_random *random) {
    uint64_t value = test_random_next(random);
    traffic->sent += scramble(value);
    return (struct message){value, {~value, value + 1, value * 3}};
}

static void take_in(struct traffic *traffic, const struct message *message) {
    uint64_t value = message->value;
    CHECK(!traffic->is_wide || (message->check[0] == ~value && message->check[1] == value + 1 &&
                                message->check[2] == value * 3));
    traffic->received += scramble(value);
}

static gort_time some_deadline(struct test_random *random) {
    return one_in(random, 2)   ? GORT_FOREVER
           : one_in(random, 4) ? GORT_NO_WAIT
                               : gort_after(a_moment(random) / 8);
}

static bool gave_up(int result) {
    return result == -ETIMEDOUT || result == -EAGAIN;
}

static void send_all(void *shared, struct test_random *random) {
    struct traffic *traffic = shared;
    for (int i = 0; i < traffic->per_sender; i++) {
        struct message message = compose(traffic, random);
        int result;
        do {
            result = gort_chan_send_until(traffic->chans[0], &message, some_deadline(random));
        } while (gave_up(result));
        CHECK_EQ(result, 0);
        maybe_pause(random);
    }
}

static void receive_all(void *shared, struct test_random *random) {
    struct traffic *traffic = shared;
    for (int result = 0; result != -EPIPE; maybe_pause(random)) {
        struct message message = {0};
        result = gort_chan_recv_until(traffic->chans[0], &message, some_deadline(random));
        CHECK(result == 0 || result == -EPIPE || gave_up(result));
        if (result == 0) {
            take_in(traffic, &message);
        }
    }
}

static void send_on_any(void *shared, struct test_random *random) {
    struct traffic *traffic = shared;
    for (int i = 0; i < traffic->per_sender; i++) {
        struct message message = compose(traffic, random);
        gort_case cases[MOST_CHANNELS];
        int count = between(random, 1, traffic->chan_count);
        for (int c = 0; c < count; c++) {
            cases[c] = (gort_case)GORT_CASE_SEND(traffic->chans[c], &message);
        }
        int chosen;
        do {
            chosen = gort_select(cases, (size_t)count, some_deadline(random));
        } while (gave_up(chosen));
        CHECK(chosen >= 0 && cases[chosen].result == 0);
        maybe_pause(random);
    }
}

static void receive_from_any(void *shared, struct test_random *random) {
    struct traffic *traffic = shared;
    struct message message = {0};
    gort_case cases[MOST_CHANNELS];
    for (int c = 0; c < traffic->chan_count; c++) {
        cases[c] = (gort_case)GORT_CASE_RECV(traffic->chans[c], &message);
    }
    for (int open = traffic->chan_count; open > 0; maybe_pause(random)) {
        int chosen = gort_select(cases, (size_t)traffic->chan_count, some_deadline(random));
        CHECK(chosen >= 0 || gave_up(chosen));
        if (chosen >= 0 && cases[chosen].result == 0) {
            take_in(traffic, &message);
        } else if (chosen >= 0) {
            cases[chosen].chan = NULL;
            open--;
        }
    }
}

static void run_traffic(struct test_random *random, int chan_count, bool selects) {
    struct traffic traffic = {.chan_count = chan_count};
    traffic.per_sender = between(random, 1, 100);
    traffic.is_wide = one_in(random, 2);
    for (int c = 0; c < chan_count; c++) {
        traffic.chans[c] =
            gort_chan_new(traffic.is_wide ? sizeof(struct message) : sizeof(uint64_t),
                          one_in(random, 2) ? 0 : (size_t)between(random, 1, 16));
        CHECK(traffic.chans[c] != NULL);
    }
    gort_waitgroup senders = {{0}};
    gort_waitgroup receivers = {{0}};
    start_members(&receivers, between(random, 1, 6), random,
                  selects ? receive_from_any : receive_all, &traffic);
    start_members(&senders, between(random, 0, 6), random, selects ? send_on_any : send_all,
                  &traffic);
    send_all(&traffic, random);
    gort_waitgroup_wait(&senders);
    for (int c = 0; c < chan_count; c++) {
        CHECK_EQ(gort_chan_close(traffic.chans[c]), 0);
    }
    gort_waitgroup_wait(&receivers);
    CHECK_EQ(traffic.received, traffic.sent);
    for (int c = 0; c < chan_count; c++) {
        gort_chan_release(traffic.chans[c]);
    }
}

void pass_messages(struct test_random *random) {
    run_traffic(random, 1, false);
}

void select_among_many(struct test_random *random) {
    run_traffic(random, between(random, 1, MOST_CHANNELS), true);
}

/* ---- Ping-pong, with no timer that could make up for a lost wake-up ---- */

static void return_serves(void *ch) {
    for (int ball = 0; gort_chan_recv(ch, &ball) == 0;) {
        send_int(ch, ball + 1);
    }
    gort_chan_release(ch);
}

void rally(struct test_random *random) {
    gort_chan *ch = int_chan(0);
    CHECK_EQ(gort_go(return_serves, gort_chan_retain(ch)), 0);
    for (int ball = 1 << between(random, 0, 10); ball > 0; ball--) {
        errno = ball;
        send_int(ch, ball);
        CHECK_EQ(recv_int(ch), ball + 1);
        CHECK_EQ(errno, ball);
    }
    CHECK_EQ(gort_chan_close(ch), 0);
    gort_chan_release(ch);
}

/* ---- Timers ---- */

static void sleep_once(struct test_random *random) {
    gort_duration length = a_moment(random);
    gort_time start = gort_now();
    CHECK_EQ(one_in(random, 2) ? gort_sleep(length) : gort_sleep_until(gort_after(length)), 0);
    CHECK_GE(gort_since(gort_ready_since()), -GORT_MILLISECOND);
    CHECK_GE(gort_since(start), length);
}

static void follow_ticks(struct test_random *random) {
    gort_duration period = 1 + a_moment(random) / 4;
    gort_time start = gort_now();
    gort_timer *timer = gort_timer_new(period, period);
    CHECK(timer != NULL);
    for (int i = 1; i <= 3; i++) {
        CHECK_EQ(gort_chan_recv(gort_timer_chan(timer), NULL), 0);
        CHECK_GE(gort_since(start), i * period);
    }
    CHECK(gort_timer_stop(timer));
    CHECK_EQ(gort_chan_recv_until(gort_timer_chan(timer), NULL, GORT_NO_WAIT), -EAGAIN);
    gort_timer_free(timer);
}

/* Each setting either runs the function or is reported as undone. */
static void race_with_a_function(struct test_random *random) {
    atomic_int runs = 0;
    int expected = 1;
    gort_timer *timer = gort_timer_new_func(a_moment(random), count_run, &runs);
    CHECK(timer != NULL);
    for (int i = 0; i < 3; i++) {
        sleep_once(random);
        expected += !gort_timer_reset(timer, a_moment(random));
    }
    expected -= gort_timer_stop(timer);
    gort_timer_free(timer);
    CHECK_EQ(runs, expected);
}

static void use_one_timer(void *shared, struct test_random *random) {
    (void)shared;
    static activity_fn *const uses[] = {sleep_once, follow_ticks, race_with_a_function};
    uses[test_random_below(random, COUNT_OF(uses))](random);
}

void use_timers(struct test_random *random) {
    gort_waitgroup wg = {{0}};
    start_members(&wg, (1 << between(random, 0, 7)) - 1, random, use_one_timer, NULL);
    use_one_timer(NULL, random);
    gort_waitgroup_wait(&wg);
}
