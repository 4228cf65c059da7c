/* Which goroutines get a thread's stack, and which get a small one. */
#include "gate.h"
#include "stacks.h"

#include <stdlib.h>
#include <sys/resource.h>

static gort_waitgroup wg;

static void use_8_mib(void *unused) {
    (void)unused;
    touch_stack(8 * MIB);
    gort_waitgroup_done(&wg);
}

TEST(goroutines_timers_and_hooks_have_8_mib) {
    gort_waitgroup_add(&wg, 3);
    CHECK_EQ(gort_go(use_8_mib, NULL), 0);
    gort_timer *timer = gort_timer_new_func(BRIEFLY, use_8_mib, NULL);
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_hook *hook = gort_ctx_on_cancel(ctx, use_8_mib, NULL);
    CHECK(timer && hook);
    gort_ctx_cancel(ctx);
    gort_waitgroup_wait(&wg);
}

static void wait_and_end(void *unused) {
    wait_at_gate(unused);
    gort_waitgroup_done(&wg);
}

enum { COUNT = 3000 };

static void park(const gort_attr *attr) {
    gate = int_chan(0);
    started = 0;
    gort_waitgroup_add(&wg, COUNT);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(gort_go_with(attr, wait_and_end, NULL), 0);
    }
    WAIT_UNTIL(started == COUNT);
}

static int64_t page_table_bytes_each(const gort_attr *attr) {
    int64_t before = test_page_table_bytes();
    park(attr);
    return (test_page_table_bytes() - before) / COUNT;
}

/* No sweep comes meanwhile. */
TEST(a_default_stack_costs_one_page_table_and_a_small_one_shares, "GORT_DEBUG=slice=1s") {
    if (sysconf(_SC_PAGESIZE) != 4096) {
        test_skip("the figures are for 4 KiB pages");
    }
    need_guard_markers();
    CHECK_LT(page_table_bytes_each(NULL), 4400);
    CHECK_LT(test_mapping_count(), 200);
    CHECK_LT(page_table_bytes_each(&(gort_attr){.flags = GORT_PRIVATE_STACK}), 720);
    CHECK_LT(page_table_bytes_each(&(gort_attr){.stack_limit = 64 * KIB}), 300);
}

/* The room is for stacks of 256 KiB and their guards, and for the threads. */
static struct rlimit *just_enough(void) {
    static struct rlimit limit;
    limit.rlim_cur = limit.rlim_max =
        (rlim_t)test_address_space_bytes() + COUNT * (320 * KIB) + 400 * MIB;
    return &limit;
}

TEST_PLAIN(small_stacks_fit_under_a_limit_on_address_space) {
    CHECK_EQ(setrlimit(RLIMIT_AS, just_enough()), 0);
    park(NULL);
}

TEST_PLAIN(and_under_a_limit_on_data) {
    CHECK_EQ(setrlimit(RLIMIT_DATA, just_enough()), 0);
    park(NULL);
}

TEST(and_under_a_limit_that_is_set_after_gort_main) {
    CHECK_EQ(setrlimit(RLIMIT_AS, just_enough()), 0);
    park(NULL);
}

CHILD_PLAIN(overflow) {
    const char *how = getenv("HOW");
    CHECK(how != NULL);
    if (strcmp(how, "limited") == 0) {
        CHECK_EQ(setrlimit(RLIMIT_AS, just_enough()), 0);
    }
    gort_attr attr = {.flags = strcmp(how, "private") == 0 ? GORT_PRIVATE_STACK : 0};
    CHECK_EQ(gort_go_with(&attr, use_8_mib, NULL), 0);
    gort_sleep(AN_HOUR);
}

TEST_PLAIN(an_overflow_says_why_the_stack_was_small) {
    struct test_child child = RUN_CHILD(overflow, "HOW=limited");
    CHECK_CONTAINS(child.err, "limit of 256 KiB");
    CHECK_CONTAINS(child.err, "ulimit -v");
    child = RUN_CHILD(overflow, "HOW=private");
    CHECK_CONTAINS(child.err, "limit of 256 KiB");
    CHECK_CONTAINS(child.err, "GORT_PRIVATE_STACK");
    child = RUN_CHILD(overflow, "HOW=private", "GORT_STACK_SIZE=1m");
    CHECK_CONTAINS(child.err, "limit of 1024 KiB");
    CHECK(!strstr(child.err, "The default"));
}
