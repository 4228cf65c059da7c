/* Starting goroutines: arguments, ids, attributes, statistics, and what is refused. */
#include "bodies.h"
#include "gate.h"
#include "go.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static gort_waitgroup wg;
static atomic_int runs;

static void mark(void *slot) {
    (*(char *)slot)++;
}

/* Many times what a P's own queue holds, so that its overflow is used too. */
TEST(every_spawn_runs_exactly_once) {
    static char marks[5000];
    for (size_t i = 0; i < sizeof marks; i++) {
        spawn(&wg, mark, &marks[i]);
    }
    gort_waitgroup_wait(&wg);
    for (size_t i = 0; i < sizeof marks; i++) {
        CHECK_EQ(marks[i], 1);
    }
}

struct subtree {
    int first, size;
    gort_chan *sum;
};

static void sum_subtree(void *arg) {
    const struct subtree *tree = arg;
    if (tree->size == 1) {
        send_int(tree->sum, tree->first);
        return;
    }
    struct subtree part = {tree->first, tree->size / 10, int_chan(0)};
    for (int i = 0; i < 10; i++, part.first += part.size) {
        CHECK_EQ(gort_go_copy(sum_subtree, &part, sizeof part), 0);
    }
    int total = 0;
    for (int i = 0; i < 10; i++) {
        total += recv_int(part.sum);
    }
    gort_chan_release(part.sum);
    send_int(tree->sum, total);
}

TEST(a_tree_of_goroutines_adds_up) {
    struct subtree root = {0, 1000, int_chan(0)};
    CHECK_EQ(gort_go(sum_subtree, &root), 0);
    CHECK_EQ(recv_int(root.sum), 999 * 1000 / 2);
    gort_chan_release(root.sum);
}

static size_t copy_size;

static void check_copy(void *arg) {
    const unsigned char *bytes = arg;
    if (copy_size >= sizeof(max_align_t)) {
        CHECK_EQ((uintptr_t)arg % _Alignof(max_align_t), 0);
    }
    gort_yield();
    for (size_t i = 0; i < copy_size; i++) {
        CHECK_EQ(bytes[i], 0x5a);
    }
    gort_waitgroup_done(&wg);
}

TEST(a_copied_argument_outlives_the_original) {
    static unsigned char original[1 << 19];
    for (copy_size = 1; copy_size <= sizeof original; copy_size += copy_size / 2 + 1) {
        memset(original, 0x5a, copy_size);
        gort_waitgroup_add(&wg, 2);
        CHECK_EQ(gort_go_copy(check_copy, original, copy_size), 0);
        CHECK_EQ(gort_go_with(&(gort_attr){.arg_size = copy_size}, check_copy, original), 0);
        memset(original, 0, copy_size);
        gort_waitgroup_wait(&wg);
    }
}

static void record_id(void *slot) {
    *(uint64_t *)slot = gort_id();
    gort_yield();
    CHECK_EQ(gort_id(), *(uint64_t *)slot);
}

static int compare_ids(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

TEST(ids_are_never_reused) {
    static uint64_t ids[2000];
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        spawn(&wg, record_id, &ids[i]);
        if (i % 100 == 99) {
            gort_waitgroup_wait(&wg);
        }
    }
    qsort(ids, COUNT_OF(ids), sizeof ids[0], compare_ids);
    CHECK_GT(ids[0], 1);
    for (size_t i = 1; i < COUNT_OF(ids); i++) {
        CHECK_LT(ids[i - 1], ids[i]);
    }
}

TEST(zeroed_and_named_attributes_are_accepted) {
    static char long_name[5000];
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK_EQ(gort_go_with(&(gort_attr){0}, count_run, &runs), 0);
    CHECK_EQ(gort_go_with(&(gort_attr){.name = long_name}, count_run, &runs), 0);
    CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_PRIVATE_STACK}, count_run, &runs), 0);
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = (size_t)1 << 30}, count_run, &runs), 0);
    WAIT_UNTIL(runs == 4);
}

TEST(a_null_function_is_refused) {
    int value = 0;
    CHECK_EQ(gort_go(NULL, NULL), -EINVAL);
    CHECK_EQ(gort_go_copy(NULL, &value, sizeof value), -EINVAL);
    CHECK_EQ(gort_go_with(&(gort_attr){0}, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_waitgroup_go(&wg, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_waitgroup_wait_until(&wg, GORT_NO_WAIT), 0);
}

TEST(bad_attributes_are_refused_and_run_nothing) {
    const gort_attr refused[] = {
        {.reserved = {1, 0, 0}},
        {.reserved = {0, 1, 0}},
        {.reserved = {0, 0, 1}},
        {.flags = UINT64_C(1) << 63},
        {.stack_limit = ((size_t)1 << 30) + 1},
        {.stack_limit = SIZE_MAX},
        {.arg_size = sizeof(int)}, /* with nothing to copy */
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        CHECK_EQ(gort_go_with(&refused[i], count_run, NULL), -EINVAL);
    }
    CHECK_LT(gort_go_copy(count_run, refused, SIZE_MAX), 0);
    CHECK_EQ(stats_now().goroutines, 1);
    CHECK_EQ(runs, 0);
}

TEST(stats_follow_the_goroutines) {
    gate = int_chan(0);
    gort_stats before = stats_now();
    spawn_many(&wg, 100, wait_at_gate, NULL);
    CHECK_EQ(stats_now().goroutines, before.goroutines + 100);
    CHECK_EQ(stats_now().spawns, before.spawns + 100);

    CHECK_EQ(gort_chan_close(gate), 0);
    gort_waitgroup_wait(&wg);
    WAIT_UNTIL(stats_now().goroutines == before.goroutines);
    CHECK_GE(stats_now().switches, before.switches + 100);
    CHECK_GE(stats_now().threads, 1);
    gort_chan_release(gate);
}

TEST(stats_fill_only_the_size_given) {
    gort_stats stats;
    memset(&stats, 0xff, sizeof stats);
    gort_read_stats(&stats, offsetof(gort_stats, threads));
    CHECK_EQ(stats.goroutines, 1);
    CHECK_EQ(stats.threads, UINT64_MAX);
}
