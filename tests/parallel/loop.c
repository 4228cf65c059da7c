/* gort_for and gort_reduce. */
#include "gate.h"

#include <stdlib.h>

static atomic_int inside, most_inside;

static void enter(void) {
    int now = ++inside;
    for (int most = most_inside;
         now > most && !atomic_compare_exchange_weak(&most_inside, &most, now);) {
    }
}

static int mark(size_t from, size_t to, void *marks) {
    CHECK_LT(from, to);
    for (size_t i = from; i < to; i++) {
        ((char *)marks)[i]++;
    }
    if (from % 7 == 3) {
        gort_yield();
    }
    return 0;
}

static void check_cover(size_t count) {
    char *marks = calloc(count + 1, 1);
    CHECK_EQ(gort_for(count, mark, marks), 0);
    for (size_t i = 0; i <= count; i++) {
        CHECK_EQ(marks[i], i < count);
    }
    free(marks);
}

TEST(pieces_cover_the_items_once) {
    for (size_t count = 0; count < 200000; count += count / 3 + 1) {
        check_cover(count);
    }
}

static int nest(size_t from, size_t to, void *unused) {
    (void)unused;
    for (size_t i = from; i < to; i++) {
        check_cover(i);
    }
    return 0;
}

TEST_PLAIN(loops_nest_and_work_from_a_plain_thread) {
    CHECK_EQ(gort_for(200, nest, NULL), 0);
    CHECK_EQ(gort_runtime_stop(gort_after(AN_HOUR)), 0);
}

/* Joining spans is associative and not commutative. */
struct span {
    bool is_used;
    size_t from, to;
};

static void join_spans(void *value, const void *following, void *unused) {
    (void)unused;
    struct span *span = value;
    const struct span *next = following;
    if (span->is_used && next->is_used) {
        CHECK(span->to == next->from);
        span->to = next->to;
    } else if (next->is_used) {
        *span = *next;
    }
}

static int add_span(size_t from, size_t to, void *value, void *unused) {
    join_spans(value, &(struct span){true, from, to}, unused);
    if (from % 3 == 0) {
        gort_sleep(1);
    }
    return 0;
}

TEST(a_reduction_keeps_the_order_of_its_items) {
    const size_t counts[] = {0, 1, 2, 3, 31, 32, 33, 1000, 1000000, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct span span = {0};
        CHECK_EQ(gort_reduce(counts[i], &span, sizeof span, add_span, join_spans, NULL), 0);
        CHECK(span.from == 0 && span.to == counts[i]);
    }
}

static int wait_for_the_rest(size_t from, size_t to, void *count) {
    finished += (int)(to - from);
    WAIT_UNTIL(from > 0 || finished == *(int *)count);
    return 0;
}

TEST(the_items_behind_a_slow_one_are_taken_by_others) {
    CHECK_EQ(gort_for(1000, wait_for_the_rest, &(int){1000}), 0);
}

static int compute(size_t from, size_t to, void *unused) {
    (void)unused;
    CHECK_EQ(to - from, 1);
    enter();
    burn_cpu(25 * GORT_MILLISECOND);
    inside--;
    return 0;
}

TEST(long_items_are_not_all_begun_at_once, "procs=1,2", "native") {
    CHECK_EQ(gort_for(12, compute, NULL), 0);
    CHECK_LE(most_inside, gort_maxprocs() + 2); /* the monitor may take one for blocked */
}

static int park_in_a_crowd(size_t from, size_t to, void *unused) {
    (void)from, (void)to;
    enter();
    if (inside == gort_maxprocs() + 128) {
        gort_chan_close(gate);
    }
    wait_at_gate(unused);
    inside--;
    return 0;
}

TEST(extra_workers_stand_in_for_calls_that_park) {
    gate = int_chan(0);
    CHECK_EQ(gort_for(1000, park_in_a_crowd, NULL), 0);
    CHECK_EQ(most_inside, gort_maxprocs() + 128);
    gort_chan_release(gate);
}

enum ending { BY_RESULT, BY_CANCELLING, BY_PANIC };

/* Nothing but the ending keeps this from going on for years. */
static int end_at_the_tenth_piece(size_t from, size_t to, void *ending) {
    (void)from, (void)to;
    inside++;
    gort_sleep(100 * GORT_MICROSECOND);
    inside--;
    if (++started != 10) {
        return 0;
    }
    if (*(enum ending *)ending == BY_PANIC) {
        gort_panic("the tenth");
    }
    gort_ctx_cancel(gort_ctx_current());
    return *(enum ending *)ending == BY_RESULT ? 7 : 0;
}

static void loop_to_a_panic(void *unused) {
    (void)unused;
    gort_for(SIZE_MAX, end_at_the_tenth_piece, &(enum ending){BY_PANIC});
}

TEST(a_failure_stops_the_loop_once_its_pieces_have_ended) {
    CHECK_EQ(gort_for(SIZE_MAX, end_at_the_tenth_piece, &(enum ending){BY_RESULT}), 7);
    CHECK_EQ(inside, 0);

    started = 0;
    char message[32];
    CHECK(gort_recover(loop_to_a_panic, NULL, message, sizeof message));
    CHECK_STR(message, "the tenth");
    CHECK_EQ(inside, 0);

    started = 0;
    GORT_WITH_DEADLINE(GORT_FOREVER);
    CHECK_EQ(gort_for(SIZE_MAX, end_at_the_tenth_piece, &(enum ending){BY_CANCELLING}), -ECANCELED);
    CHECK_EQ(inside, 0);
    CHECK_EQ(gort_for(1, mark, NULL), -ECANCELED);
}

TEST(bad_arguments_are_refused, "procs=1") {
    struct span span;
    CHECK_EQ(gort_for(1, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_reduce(1, NULL, 1, add_span, join_spans, NULL), -EINVAL);
    CHECK_EQ(gort_reduce(1, &span, 0, add_span, join_spans, NULL), -EINVAL);
    CHECK_EQ(gort_reduce(1, &span, 1, NULL, join_spans, NULL), -EINVAL);
    CHECK_EQ(gort_reduce(1, &span, 1, add_span, NULL, NULL), -EINVAL);
}
