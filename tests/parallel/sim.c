/* gort-sim explores the orders of tasks and pieces. */
#include "../sim/sim.h"

static void set_to_one(void *value) {
    *(int *)value = 1;
}

static void read_before_joining(void *expected) {
    int value = 0;
    gort_task task;
    gort_task_fork(&task, set_to_one, &value);
    int seen = value;
    gort_task_join(&task);
    if (value != 1 || (expected && seen != *(int *)expected)) {
        gort_panic("saw %d", seen);
    }
}

struct order {
    size_t done;
    bool is_changed;
};

static int note_order(size_t from, size_t to, void *arg) {
    struct order *order = arg;
    order->is_changed |= from != order->done;
    order->done += to - from;
    return 0;
}

static void loop(void *expects_order) {
    struct order order = {0};
    if (gort_for(20, note_order, &order) != 0 || order.done != 20 ||
        (expects_order && order.is_changed)) {
        gort_panic("out of order");
    }
}

static int count_to_ten(void *item, void *counts) {
    return (*(int *)item = ((int *)counts)[0]++) < 10 ? 0 : -EPIPE;
}

static int nap(void *item, void *unused) {
    (void)unused;
    return gort_sleep(*(int *)item % 3 * GORT_SECOND);
}

static int check_next(void *item, void *counts) {
    return *(int *)item != ((int *)counts)[1]++;
}

static void pipeline(void *unused) {
    (void)unused;
    int counts[2] = {0};
    CHECK_EQ(gort_pipeline(sizeof(int), 3, count_to_ten, nap, check_next, NULL, counts), 0);
    CHECK_EQ(counts[1], 10);
}

static void check_fails(gort_fn test, void *arg, const char *message) {
    gort_sim_result result;
    CHECK_NE(gort_sim_run(&(gort_sim_options){.runs = 500}, test, arg, &result), 0);
    CHECK_CONTAINS(result.message, message);
}

TEST_PLAIN(right_programs_pass) {
    check_passes(read_before_joining, NULL, SEEDS);
    check_passes(loop, NULL, SEEDS);
    check_passes(pipeline, NULL, SEEDS);
}

TEST_PLAIN(each_order_is_found) {
    check_fails(read_before_joining, &(int){0}, "saw 1");
    check_fails(read_before_joining, &(int){1}, "saw 0");
    check_fails(loop, &(int){1}, "out of order");
}
