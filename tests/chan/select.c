/* Go's rules for select. */
#include "go.h"

#include <stdatomic.h>

static gort_waitgroup wg;
static gort_chan *left;
static gort_chan *right;

static void open_pair(size_t capacity) {
    left = int_chan(capacity);
    right = int_chan(capacity);
}

static void finish_with_pair(void) {
    gort_waitgroup_wait(&wg);
    gort_chan_release(left);
    gort_chan_release(right);
}

TEST(only_a_ready_case_is_chosen) {
    open_pair(1);
    int in = 0;
    int out = 9;
    gort_case cases[] = {GORT_CASE_RECV(left, &in), GORT_CASE_RECV(NULL, &in),
                         GORT_CASE_SEND(NULL, &out), GORT_CASE_SEND(right, &out)};
    CHECK_EQ(gort_select(cases, 4, GORT_FOREVER), 3);
    CHECK_EQ(cases[3].result, 0);
    CHECK_EQ(gort_select(cases, 4, GORT_NO_WAIT), -EAGAIN);

    send_int(left, 4);
    CHECK_EQ(gort_select(cases, 4, gort_after(-GORT_SECOND)), 0);
    CHECK_EQ(in, 4);
    CHECK_EQ(recv_int(right), 9);
    finish_with_pair();
}

TEST(with_no_live_case_only_the_deadline_ends_it) {
    gort_case never[] = {GORT_CASE_RECV(NULL, NULL)};
    for (size_t count = 0; count <= 1; count++) {
        CHECK_EQ(gort_select(never, count, GORT_NO_WAIT), -EAGAIN);
        gort_time deadline = gort_after(BRIEFLY);
        CHECK_EQ(gort_select(never, count, deadline), -ETIMEDOUT);
        CHECK_GE(gort_since(deadline), 0);
    }
    CHECK_EQ(gort_select(NULL, 0, GORT_NO_WAIT), -EAGAIN);
}

static void close_later(void *ch) {
    let_others_park();
    CHECK_EQ(gort_chan_close(ch), 0);
}

TEST(a_closed_channel_is_ready_in_both_directions) {
    open_pair(0);
    int value = 0;
    gort_case receives[] = {GORT_CASE_RECV(right, &value), GORT_CASE_RECV(left, &value)};
    gort_case sends[] = {GORT_CASE_SEND(right, &value), GORT_CASE_RECV(NULL, NULL)};

    spawn(&wg, close_later, left);
    CHECK_EQ(gort_select(receives, 2, GORT_FOREVER), 1);
    CHECK_EQ(receives[1].result, -EPIPE);
    spawn(&wg, close_later, right);
    CHECK_EQ(gort_select(sends, 2, GORT_FOREVER), 0);
    CHECK_EQ(sends[0].result, -EPIPE);

    sends[0].result = 0;
    CHECK_EQ(gort_select(sends, 2, GORT_NO_WAIT), 0);
    CHECK_EQ(sends[0].result, -EPIPE);
    finish_with_pair();
}

/* The idle cases between them expose a scan that merely starts at a random place. The margin is
 * over 9 standard deviations. */
TEST(ready_cases_are_equally_likely) {
    open_pair(0);
    CHECK_EQ(gort_chan_close(left), 0);
    gort_case cases[] = {GORT_CASE_RECV(left, NULL),  GORT_CASE_RECV(left, NULL),
                         GORT_CASE_RECV(right, NULL), GORT_CASE_RECV(NULL, NULL),
                         GORT_CASE_RECV(right, NULL), GORT_CASE_RECV(left, NULL)};
    int wins[COUNT_OF(cases)] = {0};
    for (int i = 0; i < 30000; i++) {
        int chosen = gort_select(cases, COUNT_OF(cases), GORT_FOREVER);
        CHECK_GE(chosen, 0);
        wins[chosen]++;
    }
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_GE(wins[i], cases[i].chan == left ? 9250 : 0);
        CHECK_LE(wins[i], cases[i].chan == left ? 10750 : 0);
    }
    finish_with_pair();
}

/* A select of many cases chooses in another way. The margin is over 8 standard deviations. */
TEST(however_many_cases_there_are) {
    open_pair(0);
    CHECK_EQ(gort_chan_close(left), 0);
    for (size_t count = 7; count <= 33; count += count < 10 ? 1 : 23) {
        gort_case cases[33];
        int wins[COUNT_OF(cases)] = {0};
        for (size_t i = 0; i < count; i++) {
            cases[i] = (gort_case)GORT_CASE_RECV(i < 2 || i == count - 1 ? left : right, NULL);
        }
        for (int i = 0; i < 1500; i++) {
            int chosen = gort_select(cases, count, GORT_FOREVER);
            CHECK_GE(chosen, 0);
            wins[chosen]++;
        }
        for (size_t i = 0; i < count; i++) {
            CHECK_GE(wins[i], cases[i].chan == left ? 350 : 0);
            CHECK_LE(wins[i], cases[i].chan == left ? 650 : 0);
        }
    }
    finish_with_pair();
}

TEST(a_select_never_pairs_with_itself) {
    open_pair(0);
    int value = 1;
    gort_case cases[] = {GORT_CASE_SEND(left, &value), GORT_CASE_RECV(left, &value)};
    CHECK_EQ(gort_select(cases, 2, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_select(cases, 2, gort_after(BRIEFLY)), -ETIMEDOUT);
    finish_with_pair();
}

static void send_seven(void *ch) {
    send_int(ch, 7);
}

TEST(the_cases_not_chosen_leave_no_trace) {
    open_pair(0);
    for (int i = 0; i < 200; i++) {
        int values[3] = {0, 0, 0};
        gort_case cases[] = {GORT_CASE_RECV(left, &values[0]), GORT_CASE_RECV(left, &values[1]),
                             GORT_CASE_RECV(right, &values[2]), GORT_CASE_SEND(right, &i)};
        spawn(&wg, send_seven, left);
        int chosen = gort_select(cases, 4, GORT_FOREVER);
        CHECK(chosen == 0 || chosen == 1);
        CHECK_EQ(values[chosen], 7);
        CHECK_EQ(values[0] + values[1] + values[2], 7);
        CHECK_EQ(gort_chan_send_until(left, &i, GORT_NO_WAIT), -EAGAIN);
        CHECK_EQ(gort_chan_send_until(right, &i, GORT_NO_WAIT), -EAGAIN);
        CHECK_EQ(gort_chan_recv_until(right, NULL, GORT_NO_WAIT), -EAGAIN);
    }
    finish_with_pair();
}

TEST(two_wakers_at_once_transfer_one_value) {
    open_pair(0);
    for (int i = 0; i < 1000; i++) {
        int values[2] = {0, 0};
        gort_case cases[] = {GORT_CASE_RECV(left, &values[0]), GORT_CASE_RECV(right, &values[1])};
        spawn(&wg, send_seven, left);
        spawn(&wg, send_seven, right);
        int chosen = gort_select(cases, 2, GORT_FOREVER);
        CHECK(chosen == 0 || chosen == 1);
        CHECK_EQ(recv_int(cases[1 - chosen].chan), 7);
        CHECK_EQ(values[chosen], 7);
        CHECK_EQ(values[1 - chosen], 0);
    }
    finish_with_pair();
}

static atomic_int balance;

/* Lists the two channels in the order that its partner does not. */
static void *trade(void *first) {
    int out = first == left ? 1 : 2;
    for (int i = 0; i < 1000; i++) {
        int in = 0;
        gort_case cases[] = {GORT_CASE_SEND(first, &out),
                             GORT_CASE_RECV(first == left ? right : left, &in)};
        int chosen = gort_select(cases, 2, GORT_FOREVER);
        CHECK(chosen == 0 || chosen == 1);
        balance += chosen == 0 ? out : -in;
    }
    return NULL;
}

static void trade_in_goroutine(void *first) {
    trade(first);
}

TEST(selects_in_opposite_orders_meet) {
    open_pair(0);
    spawn_many(&wg, 4, trade_in_goroutine, left);
    spawn_many(&wg, 4, trade_in_goroutine, right);
    finish_with_pair();
    CHECK_EQ(balance, 0);
}

TEST_PLAIN(threads_select_too) {
    open_pair(0);
    pthread_t thread = thread_start(trade, left);
    spawn(&wg, trade_in_goroutine, left);
    spawn(&wg, trade_in_goroutine, right);
    trade(right);
    thread_join(thread);
    finish_with_pair();
    CHECK_EQ(balance, 0);
}

static void poll_both(void *arg) {
    (void)arg;
    gort_case cases[] = {GORT_CASE_RECV(left, NULL), GORT_CASE_RECV(right, NULL)};
    CHECK_GE(gort_select(cases, 2, GORT_NO_WAIT), 0);
}

/* One channel is filled before the other is emptied, so at no instant are both empty. */
TEST(no_wait_sees_all_its_channels_at_one_instant) {
    open_pair(1);
    for (int i = 0; i < 500; i++) {
        send_int(left, 0);
        spawn(&wg, poll_both, NULL);
        gort_chan *full = left;
        gort_chan *empty = right;
        for (int moves = 0; moves < 100; moves++) {
            send_int(empty, 0);
            gort_chan_recv_until(full, NULL, GORT_NO_WAIT);
            empty = full;
            full = empty == left ? right : left;
        }
        gort_waitgroup_wait(&wg);
        gort_chan_recv_until(left, NULL, GORT_NO_WAIT);
        gort_chan_recv_until(right, NULL, GORT_NO_WAIT);
    }
    finish_with_pair();
}

static void send_seven_later(void *ch) {
    let_others_park();
    send_int(ch, 7);
}

enum { MOST_CASES = 65536 };
static gort_case wide[MOST_CASES + 1];

static void check_wide_select(size_t count, size_t channels) {
    int value = 0;
    for (size_t i = 0; i < count; i++) {
        gort_chan *ch = i < channels ? int_chan(0) : wide[i % channels].chan;
        wide[i] = (gort_case)GORT_CASE_RECV(ch, &value);
    }
    spawn(&wg, send_seven_later, wide[channels - 1].chan);
    int chosen = gort_select(wide, count, GORT_FOREVER);
    CHECK_GE(chosen, 0);
    CHECK_EQ((size_t)chosen % channels, channels - 1);
    CHECK_EQ(value, 7);
    gort_waitgroup_wait(&wg);
    for (size_t i = 0; i < channels; i++) {
        gort_chan_release(wide[i].chan);
    }
}

TEST(selects_of_many_widths_work) {
    for (size_t count = 1; count < 1000; count += count / 2 + 1) {
        check_wide_select(count, count < 40 ? count : 40);
    }
}

TEST(the_widest_select_works, "native", "procs=2") {
    check_wide_select(MOST_CASES, MOST_CASES);
    check_wide_select(MOST_CASES, 3);
}

TEST(bad_cases_are_refused) {
    for (size_t i = 0; i < COUNT_OF(wide); i++) {
        wide[i].op = GORT_OP_RECV;
    }
    CHECK_EQ(gort_select(wide, MOST_CASES, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_select(wide, MOST_CASES + 1, GORT_FOREVER), -EINVAL);

    gort_case no_operation = {.chan = int_chan(0)};
    CHECK_EQ(gort_select(&no_operation, 1, GORT_FOREVER), -EINVAL);
    gort_chan_release(no_operation.chan);
}
