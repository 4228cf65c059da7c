/* tasks.c: one computation spread over every P. */
#include "workloads.h"

static void task_node(void *depth) {
    if (depth) {
        gort_task left;
        gort_task_fork(&left, task_node, (void *)((uintptr_t)depth - 1));
        task_node((void *)((uintptr_t)depth - 1));
        gort_task_join(&left);
    } else {
        machine_work(500);
        machine_count(1);
    }
}

static void grow_task_trees(void *unused) {
    for ((void)unused;;) {
        task_node((void *)18);
    }
}

static void tasks(void) {
    start(1, grow_task_trees);
}

static int do_items(size_t from, size_t to, void *unused) {
    (void)unused;
    for (; from < to; from++) {
        machine_work(500);
        machine_count(1);
    }
    return 0;
}

static void repeat_loops(void *unused) {
    while (gort_for(1 << 18, do_items, unused) == 0) {
    }
}

static void parallel_for(void) {
    start(1, repeat_loops);
}

const struct workload task_workloads[] = {
    {"tasks", tasks, 10, SHARES, "binary trees of tasks of depth 18 in turn, 0.5 us a leaf"},
    {"parallel-for", parallel_for, 10, SHARES, "loops of 262,144 items in turn, 0.5 us each"},
    {0},
};
