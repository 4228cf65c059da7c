/* When a goroutine gives way at a lock or a channel. */
#include "table.h"

#include "sched/policy/contention.h"

TEST_PLAIN(a_lock_limits_a_thread_that_spends_most_of_its_time_in_long_holds) {
    CHECK(gort__is_limiter(10 * US, 10 * US));
    CHECK(!gort__is_limiter(9 * US, 0));
    CHECK(!gort__is_limiter(MS, 2 * MS));
}

TEST_PLAIN(its_holder_yields_to_possible_callers_for_as_long_as_a_hold) {
    CHECK(gort__lets_more_arrive(LANE_BIT(LANE_BACKLOG), MS - 1, MS));
    CHECK(gort__lets_more_arrive(LANE_BIT(LANE_EVENT) | LANE_BIT(LANE_YIELDED), 0, MS));
    CHECK(!gort__lets_more_arrive(LANE_BIT(LANE_NEW), MS, MS));
    CHECK(!gort__lets_more_arrive(LANE_BIT(LANE_YIELDED) | LANE_BIT(LANE_PREEMPTED), 0, MS));
}

TEST_PLAIN(a_p_stands_aside_while_that_raises_a_channels_traffic) {
    CHECK_EQ(gort__collisions_for_trial(0), 8);
    CHECK_EQ(gort__collisions_for_trial(3), 64);
    CHECK_EQ(gort__collisions_for_trial(1000), 2048);
    CHECK(gort__is_worth_a_trial(8, 79 * US, PRIORITY_NORMAL, false));
    CHECK(!gort__is_worth_a_trial(8, 80 * US, PRIORITY_NORMAL, false));
    CHECK(!gort__is_worth_a_trial(8, US, PRIORITY_URGENT, false));
    CHECK(!gort__is_worth_a_trial(8, US, PRIORITY_NORMAL, true));
    static const struct {
        int64_t rate, elapsed;
        bool pays;
    } rows[] = {{25, US, false}, {26, US, true}, {100, 64 * US, false}, {101, 64 * US, true}};
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__standing_aside_pays(row->rate, 100, row->elapsed), row->pays);
    }
}
