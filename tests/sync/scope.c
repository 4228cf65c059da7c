/* Blocks under a context of their own: GORT_WITH_DEADLINE, GORT_SHIELD and GORT_WITH_CONTEXT. */
#include "go.h"

static int present_error(void) {
    return gort_ctx_error(gort_ctx_current());
}

TEST(the_earliest_deadline_is_the_one_reported) {
    CHECK_EQ(gort_ctx_deadline(NULL).ns, GORT_FOREVER.ns);
    gort_time sooner = gort_after(AN_HOUR);
    gort_time later = gort_after(2 * AN_HOUR);
    GORT_WITH_DEADLINE(GORT_FOREVER);
    CHECK_EQ(gort_ctx_deadline(gort_ctx_current()).ns, GORT_FOREVER.ns);
    GORT_WITH_DEADLINE(later);
    CHECK_EQ(gort_ctx_deadline(gort_ctx_current()).ns, later.ns);
    GORT_WITH_DEADLINE(sooner);
    GORT_WITH_DEADLINE(later);
    CHECK_EQ(gort_ctx_deadline(gort_ctx_current()).ns, sooner.ns);
    GORT_SHIELD(later);
    CHECK_EQ(gort_ctx_deadline(gort_ctx_current()).ns, later.ns);
}

static void time_out_in_each_turn(void) {
    gort_ctx *outer = gort_ctx_current();
    for (int turn = 0; turn < 3; turn++) {
        CHECK(gort_ctx_current() == outer);
        GORT_WITH_DEADLINE(gort_after(BRIEFLY));
        CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
        CHECK_EQ(present_error(), -ETIMEDOUT);
    }
    CHECK(gort_ctx_current() == outer);
    CHECK_EQ(gort_sleep(1), 0);
}

TEST(a_deadline_ends_with_its_block) {
    time_out_in_each_turn();
    GORT_WITH_DEADLINE(gort_after(AN_HOUR));
    time_out_in_each_turn();
}

TEST_PLAIN(a_plain_thread_has_scopes_and_they_leave_nothing) {
    time_out_in_each_turn();
    {
        GORT_SHIELD(gort_after(AN_HOUR));
        time_out_in_each_turn();
    }
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

static void panic_in_scopes(void *unused) {
    (void)unused;
    GORT_SHIELD(GORT_FOREVER);
    GORT_WITH_DEADLINE(gort_now());
    gort_panic("too late");
}

/* Swapping back by hand is skipped by a panic, which leaves the goroutine cancelled for good. */
TEST(a_recovered_panic_puts_the_old_context_back) {
    GORT_WITH_DEADLINE(gort_after(AN_HOUR));
    gort_ctx *outer = gort_ctx_current();
    CHECK(gort_recover(panic_in_scopes, NULL, NULL, 0));
    CHECK(gort_ctx_current() == outer);
    CHECK_EQ(gort_sleep(1), 0);
}

static void give_back(void *pool) {
    CHECK_EQ(gort_chan_send(pool, &(int){1}), -ECANCELED);
    GORT_SHIELD(gort_after(AN_HOUR));
    send_int(pool, 2);
}

TEST(a_shield_lets_clean_up_through_until_its_own_deadline) {
    gort_chan *pool = int_chan(1);
    GORT_DEFER_RELEASE(pool);
    {
        GORT_WITH_DEADLINE(GORT_FOREVER);
        GORT_DEFER(give_back, pool);
        gort_ctx_cancel(gort_ctx_current());
        {
            GORT_SHIELD(gort_after(BRIEFLY));
            CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
            CHECK_EQ(present_error(), -ETIMEDOUT);
        }
        CHECK_EQ(present_error(), -ECANCELED);
    }
    CHECK_EQ(recv_int(pool), 2);
}

static int fail(void *unused) {
    (void)unused;
    return -EIO;
}

TEST(a_block_can_follow_a_group_and_outlive_it) {
    gort_group *group = gort_group_new(NULL, 0);
    {
        GORT_WITH_CONTEXT(gort_group_ctx(group));
        CHECK_EQ(gort_group_go(group, fail, NULL), 0);
        CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
        CHECK_EQ(gort_group_join(group), -EIO);
    }
    CHECK(gort_ctx_current() == NULL);
}

TEST(the_outer_context_may_be_released_inside_the_block) {
    gort_ctx *outer = gort_ctx_new(NULL, GORT_FOREVER);
    gort_ctx_swap(outer);
    {
        GORT_SHIELD(GORT_FOREVER);
        gort_ctx_release(outer);
        CHECK_EQ(gort_sleep(1), 0);
    }
    CHECK_EQ(gort_sleep(1), -ECANCELED);
    gort_ctx_swap(NULL);
}

static void report_sleep(void *results) {
    int result = gort_sleep(AN_HOUR);
    GORT_SHIELD(GORT_FOREVER);
    send_int(results, result);
}

TEST(what_was_started_under_a_block_is_cancelled_at_its_end) {
    gort_chan *results = int_chan(0);
    GORT_DEFER_RELEASE(results);
    {
        GORT_WITH_DEADLINE(gort_after(AN_HOUR));
        CHECK_EQ(gort_go_with(&(gort_attr){.ctx = gort_ctx_current()}, report_sleep, results), 0);
    }
    CHECK_EQ(recv_int(results), -ECANCELED);
}
