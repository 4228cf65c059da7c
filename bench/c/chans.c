/* chans.c: channels and select. The twin of ../go/chans.go.
 * Where Go abandons goroutines, so does this, and their channels last until the process exits. */
#include <stdlib.h>

#include "support.h"
#include "workloads.h"

/* A goroutine between two channels. */
struct stage {
    gort_chan *in, *out;
    int64_t number;    /* ring: its index; sieve: its prime */
    gort_chan *winner; /* ring only */
};

/* ---- pingpong ---- */

static void return_serves(void *arg) {
    const struct stage stage = *(const struct stage *)arg;
    uint64_t value = 0;
    while (gort_chan_recv(stage.in, &value) == 0)
        put(stage.out, value + 1);
}

double bench_pingpong(int64_t n) {
    gort_chan *ping = make_chan(0);
    gort_chan *pong = make_chan(0);
    struct stage partner = {.in = ping, .out = pong};
    gort_time start = gort_now();
    MUST(gort_go_copy(return_serves, &partner, sizeof partner));
    uint64_t value = 0;
    for (int64_t i = 0; i < n; i++) {
        put(ping, value);
        value = take(pong);
    }
    gort_duration elapsed = gort_since(start);
    MUST(gort_chan_close(ping));
    check(value, (uint64_t)n);
    return ns_per(elapsed, n);
}

/* pingpong with one side 100 calls down, which each of its parks must look through. */
static __attribute__((noinline)) double pingpong_below(int depth, int64_t n) {
    double result = depth > 0 ? pingpong_below(depth - 1, n) : bench_pingpong(n);
    __asm__ volatile("");
    return result;
}

double bench_pingpong_deep(int64_t n) {
    return pingpong_below(100, n);
}

static int64_t kept_count;
static double kept_result;

static int compare_after_pingpong(const void *a, const void *b) {
    kept_result = bench_pingpong(kept_count);
    return *(const int *)a - *(const int *)b;
}

/* pingpong with one side beneath libc, so that it keeps its thread at each park. */
double bench_pingpong_kept(int64_t n) {
    kept_count = n;
    qsort((int[]){1, 0}, 2, sizeof(int), compare_after_pingpong);
    return kept_result;
}

/* ---- ring ---- */

static void pass_token(void *arg) {
    const struct stage stage = *(const struct stage *)arg;
    for (uint64_t token = take(stage.in); token > 0; token = take(stage.in))
        put(stage.out, token - 1);
    put(stage.winner, (uint64_t)stage.number);
}

double bench_ring(int64_t n) {
    enum { SIZE = 503 };
    gort_chan *links[SIZE];
    for (int i = 0; i < SIZE; i++)
        links[i] = make_chan(0);
    gort_chan *winner = make_chan(0);
    gort_time start = gort_now();
    for (int i = 0; i < SIZE; i++) {
        struct stage stage = {links[i], links[(i + 1) % SIZE], i, winner};
        MUST(gort_go_copy(pass_token, &stage, sizeof stage));
    }
    put(links[0], (uint64_t)n);
    uint64_t got = take(winner);
    gort_duration elapsed = gort_since(start);
    check(got, (uint64_t)(n % SIZE));
    return ns_per(elapsed, n);
}

/* ---- mpmc ---- */

static void sum_until_closed(void *arg) {
    const struct stage stage = *(const struct stage *)arg;
    uint64_t sum = 0;
    uint64_t value = 0;
    while (gort_chan_recv(stage.in, &value) == 0)
        sum += value;
    put(stage.out, sum);
}

double bench_mpmc(int64_t n) {
    enum { PRODUCERS = 4, CONSUMERS = 4 };
    struct producer producer = {make_chan(128), share(n, PRODUCERS)};
    struct stage consumer = {.in = producer.out, .out = make_chan(CONSUMERS)};
    gort_waitgroup wg = {0};
    gort_time start = gort_now();
    for (int i = 0; i < CONSUMERS; i++)
        MUST(gort_go(sum_until_closed, &consumer));
    for (int i = 0; i < PRODUCERS; i++)
        MUST(gort_waitgroup_go(&wg, produce, &producer));
    gort_waitgroup_wait(&wg);
    MUST(gort_chan_close(producer.out));
    uint64_t sum = collect(consumer.out, CONSUMERS);
    gort_duration elapsed = gort_since(start);
    gort_chan_release(consumer.in);
    gort_chan_release(consumer.out);
    check(sum, PRODUCERS * sum_below(producer.count));
    return ns_per(elapsed, PRODUCERS * producer.count);
}

/* ---- select ---- */

double bench_select(int64_t n) {
    enum { PRODUCERS = 4 };
    int64_t each = share(n, PRODUCERS);
    gort_case cases[PRODUCERS];
    uint64_t value = 0;
    gort_time start = gort_now();
    for (int i = 0; i < PRODUCERS; i++) {
        struct producer producer = {make_chan(0), each};
        cases[i] = (gort_case)GORT_CASE_RECV(producer.out, &value);
        MUST(gort_go_copy(produce, &producer, sizeof producer));
    }
    uint64_t sum = 0;
    for (int64_t i = 0; i < PRODUCERS * each; i++) {
        MUST(gort_select(cases, PRODUCERS, GORT_FOREVER));
        sum += value;
    }
    gort_duration elapsed = gort_since(start);
    for (int i = 0; i < PRODUCERS; i++)
        gort_chan_release(cases[i].chan);
    check(sum, PRODUCERS * sum_below(each));
    return ns_per(elapsed, PRODUCERS * each);
}

/* ---- sieve ---- */

static void count_from_two(void *out) {
    for (uint64_t value = 2;; value++)
        put(out, value);
}

static void drop_multiples(void *arg) {
    const struct stage stage = *(const struct stage *)arg;
    int64_t value = 0;
    while (gort_chan_recv(stage.in, &value) == 0) {
        if (value % stage.number != 0)
            put(stage.out, (uint64_t)value);
    }
}

/* Checks the sieve by trial division. */
static uint64_t nth_prime(int64_t n) {
    uint64_t value = 1;
    while (n > 0) {
        value++;
        uint64_t divisor = 2;
        while (divisor * divisor <= value && value % divisor != 0)
            divisor++;
        if (divisor * divisor > value)
            n--;
    }
    return value;
}

double bench_sieve(int64_t n) {
    gort_time start = gort_now();
    gort_chan *tail = make_chan(0);
    MUST(gort_go(count_from_two, tail));
    uint64_t prime = 0;
    for (int64_t i = 0; i < n; i++) {
        prime = take(tail);
        struct stage filter = {.in = tail, .out = make_chan(0), .number = (int64_t)prime};
        MUST(gort_go_copy(drop_multiples, &filter, sizeof filter));
        tail = filter.out;
    }
    gort_duration elapsed = gort_since(start);
    check(prime, nth_prime(n));
    return millis(elapsed);
}
