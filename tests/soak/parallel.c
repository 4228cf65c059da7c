/* parallel.c: tasks, loops and pipelines, whose calls may park, block or panic. */
#include "soak.h"

#include <unistd.h>

/* Mostly nothing, so that both the plain calls and the hand-overs are exercised. */
static void dawdle(uint64_t key) {
    struct test_random random = {key};
    maybe_pause(&random);
    if (one_in(&random, 512)) {
        usleep(100);
    }
}

/* ---- Tasks ---- */

struct range {
    uint64_t from, to, doomed, sum;
};

static void sum_range(void *arg) {
    struct range *range = arg;
    if (range->to - range->from == 1) {
        dawdle(range->from);
        if (range->from == range->doomed) {
            gort_panic("doomed");
        }
        range->sum = scramble(range->from);
        return;
    }
    uint64_t middle = range->from + (range->to - range->from) / 2;
    struct range left = {range->from, middle, range->doomed, 0};
    struct range right = {middle, range->to, range->doomed, 0};
    gort_task task;
    gort_task_fork(&task, sum_range, &left);
    sum_range(&right);
    gort_task_join(&task);
    range->sum = left.sum + right.sum;
}

void fork_tasks(struct test_random *random) {
    uint64_t from = test_random_next(random) / 2;
    int count = 1 << between(random, 0, 10);
    struct range range = {from, from + (uint64_t)count,
                          from + (uint64_t)test_random_below(random, 8 * count), 0};
    bool is_doomed = range.doomed < range.to;
    CHECK_EQ(gort_recover(sum_range, &range, NULL, 0), is_doomed);
    for (uint64_t i = range.from; i < range.to; i++) {
        range.sum -= scramble(i);
    }
    CHECK(is_doomed || range.sum == 0);
}

/* ---- Loops ---- */

enum { MOST_ITEMS = 2048 };

struct loop {
    uint64_t key;
    size_t failing;
    unsigned char visits[MOST_ITEMS];
};

static int visit_items(size_t from, size_t to, void *arg) {
    struct loop *loop = arg;
    for (size_t i = from; i < to; i++) {
        dawdle(loop->key + i);
        CHECK_EQ(loop->visits[i]++, 0);
    }
    return from <= loop->failing && loop->failing < to;
}

/* The items from `from` up to `to`. Only neighbours join up, so the order is checked too. */
struct run {
    size_t from, to;
};

static void join_runs(void *value, const void *following, void *unused) {
    (void)unused;
    struct run *run = value;
    const struct run *next = following;
    if (run->from == run->to) {
        *run = *next;
    } else if (next->from != next->to) {
        CHECK_EQ(run->to, next->from);
        run->to = next->to;
    }
}

static int extend_run(size_t from, size_t to, void *value, void *arg) {
    dawdle(((struct loop *)arg)->key + from);
    join_runs(value, &(struct run){from, to}, NULL);
    return 0;
}

void loop_and_reduce(struct test_random *random) {
    int count = MOST_ITEMS >> between(random, 0, 11);
    struct loop loop = {.key = test_random_next(random)};
    loop.failing = (size_t)test_random_below(random, 4 * count);
    bool fails = loop.failing < (size_t)count;
    CHECK_EQ(gort_for((size_t)count, visit_items, &loop), fails);
    for (int i = 0; i < count; i++) {
        CHECK(fails || loop.visits[i] == 1);
    }
    struct run all = {0, 0};
    CHECK_EQ(gort_reduce((size_t)count, &all, sizeof all, extend_run, join_runs, &loop), 0);
    CHECK(all.from == 0 && all.to == (size_t)count);
}

/* ---- Pipelines ---- */

struct line {
    uint64_t key, count, failing, filled, taken;
    _Atomic uint64_t dropped;
};

struct item {
    struct line *line;
    uint64_t value;
};

static int fill_item(void *item, void *arg) {
    struct line *line = arg;
    if (line->filled == line->count) {
        return -EPIPE;
    }
    dawdle(~line->key + line->filled);
    *(struct item *)item = (struct item){line, line->filled++};
    return 0;
}

static int scramble_item(void *item, void *arg) {
    const struct line *line = arg;
    uint64_t place = ((struct item *)item)->value;
    dawdle(line->key + place);
    ((struct item *)item)->value = scramble(place);
    return place == line->failing;
}

static int take_item(void *item, void *arg) {
    struct line *line = arg;
    CHECK_EQ(((struct item *)item)->value, scramble(line->taken++));
    dawdle(line->key - line->taken);
    return 0;
}

static void drop_item(void *item) {
    ((struct item *)item)->line->dropped++;
}

void run_a_pipeline(struct test_random *random) {
    int count = between(random, 1, 200);
    struct line line = {.key = test_random_next(random), .count = (uint64_t)count};
    line.failing = (uint64_t)test_random_below(random, 4 * count);
    bool fails = line.failing < line.count;
    CHECK_EQ(gort_pipeline(sizeof(struct item), (size_t)between(random, 1, 16), fill_item,
                           scramble_item, take_item, drop_item, &line),
             fails);
    CHECK(fails ? line.taken <= line.failing : line.taken == line.count);
    CHECK_EQ(line.taken + line.dropped, line.filled);
}
