/* What does without malloc, and what goes on when it fails. */
#include "gate.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { CHILDREN = 5000 };

static atomic_int allocations;
static atomic_bool is_failing;

void *malloc(size_t size) {
    static void *(*_Atomic next)(size_t size);
    if (!next) {
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    }
    allocations++;
    return is_failing ? NULL : next(size);
}

static void count(void *unused) {
    (void)unused;
    finished++;
}

static int count_as_member(void *group) {
    CHECK(gort_ctx_current() == gort_group_ctx(group));
    return ++finished == 2 * CHILDREN ? 5 : 0;
}

TEST(wait_groups_and_groups_allocate_nothing_for_a_child) {
    int before = allocations;
    run_many(CHILDREN, count, NULL);
    gort_group *group = gort_group_new(NULL, 0);
    for (int i = 0; i < CHILDREN; i++) {
        CHECK_EQ(gort_group_go(group, count_as_member, group), 0);
    }
    CHECK_EQ(gort_group_join(group), 5);
    CHECK_LT(allocations - before, CHILDREN / 50);
}

static int add_sizes(size_t from, size_t to, void *sum, void *unused) {
    (void)unused;
    *(size_t *)sum += to - from;
    return 0;
}

static void add(void *sum, const void *more, void *unused) {
    (void)unused;
    *(size_t *)sum += *(const size_t *)more;
}

TEST(tasks_and_reductions_go_on_without_memory) {
    enum { COUNT = 50 };
    for (int first_to_fail = 0; first_to_fail < COUNT; first_to_fail++) {
        gort_task tasks[COUNT];
        finished = 0;
        for (int i = 0; i < COUNT; i++) {
            is_failing = i >= first_to_fail;
            gort_task_fork(&tasks[i], count, NULL);
        }
        size_t sum = 0;
        CHECK_EQ(gort_reduce(1000, &sum, sizeof sum, add_sizes, add, NULL), 0);
        for (int i = COUNT; i-- > 0;) {
            gort_task_join(&tasks[i]);
        }
        is_failing = false;
        CHECK(finished == COUNT && sum == 1000);
    }
}
