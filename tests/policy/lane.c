/* Which lane a goroutine joins. */
#include "table.h"

#include "sched/policy/supply.h"

TEST_PLAIN(each_class_is_four_times_as_long_as_the_last) {
    unsigned expected = 0;
    CHECK_EQ(gort__turns_class(turn_of(0)), 0);
    for (int64_t limit = 8 * US; limit <= 2048 * US; limit *= 4, expected++) {
        CHECK_EQ(gort__turns_class(turn_of(limit - 1)), expected);
        CHECK_EQ(gort__turns_class(turn_of(limit)), expected + 1);
    }
    CHECK_EQ(gort__turns_class(turn_of(3600 * SECOND)), LENGTH_CLASSES - 1);
}

TEST_PLAIN(the_class_is_that_of_the_second_longest_of_four_turns) {
    static const struct {
        const char *turns;   /* each short, middling or Long, the oldest first */
        const char *classes; /* after each */
    } rows[] = {
        {"L", "4"},               /* a first turn is believed */
        {"Ls", "40"},             /* but not for long */
        {"ssLssss", "0000000"},   /* one interruption changes nothing */
        {"ssLLL", "00044"},       /* a change of habit does */
        {"LLLLsss", "4444440"},   /* and so does a change back */
        {"LsLsLsLs", "40444444"}, /* long and short by turns is long */
        {"mLmLss", "222442"},
    };
    FOR_EACH_ROW(row, rows) {
        turn_record turns = 0;
        for (size_t i = 0; row->turns[i]; i++) {
            char turn = row->turns[i];
            turns = gort__turns_add(turns, turn == 'L' ? MS : turn == 'm' ? 100 * US : US);
            CHECK_ROW(row, rows, gort__turns_class(turns), row->classes[i] - '0');
        }
    }
}

TEST_PLAIN(how_a_turn_ended_is_kept_apart_from_its_length) {
    turn_record turns = gort__turns_add(gort__turns_ended(0, true), MS);
    CHECK(gort__turns_blocked(turns));
    CHECK_EQ(gort__turns_ended(turns, false), turn_of(MS));
}

TEST_PLAIN(the_lane_follows_the_cause_and_the_class) {
    turn_record light = turn_of(US);
    turn_record heavy = turn_of(MS);
    const struct {
        enum cause cause;
        turn_record turns;
        bool has_thread;
        enum lane lane;
    } rows[] = {
        {CAUSE_EVENT, light, false, LANE_EVENT},
        {CAUSE_EVENT, heavy, false, LANE_EVENT + 4},
        {CAUSE_GOROUTINE, light, false, LANE_WOKEN},
        {CAUSE_GOROUTINE, heavy, false, LANE_WOKEN + 4},
        {CAUSE_YIELD, light, false, LANE_YIELDED},
        {CAUSE_YIELD, heavy, false, LANE_YIELDED + 4},
        {CAUSE_EVENT, light, true, LANE_TIED},
        {CAUSE_YIELD, heavy, true, LANE_TIED + 4},
        {CAUSE_LOCK, heavy, false, LANE_OWNER},
        {CAUSE_LOCK, heavy, true, LANE_TIED},
        {CAUSE_SLICE, light, false, LANE_LONG},
        {CAUSE_SLICE, heavy, true, LANE_PREEMPTED},
    };
    FOR_EACH_ROW(row, rows) {
        for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
            struct placing place = gort__place_for(
                (struct arrival){row->cause, priority, row->turns, row->has_thread, false});
            CHECK_ROW(row, rows, place.lane, row->lane);
            CHECK_ROW(row, rows, place.priority, priority);
            CHECK_ROW(row, rows, (LANE_BIT(place.lane) & LANES_WITH_THREADS) != 0, row->has_thread);
        }
    }
}

TEST_PLAIN(one_that_is_awaited_is_not_left_in_the_background) {
    static const enum priority raised[] = {PRIORITY_NORMAL, PRIORITY_NORMAL, PRIORITY_URGENT};
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
        struct arrival arrival = {.cause = CAUSE_SLICE, .priority = priority, .is_awaited = true};
        CHECK_EQ(gort__place_for(arrival).priority, raised[priority]);
    }
}

TEST_PLAIN(only_a_short_normal_turn_follows_its_waker) {
    CHECK(gort__may_follow_waker(0, PRIORITY_NORMAL));
    CHECK(gort__may_follow_waker(turn_of(7 * US), PRIORITY_NORMAL));
    CHECK(!gort__may_follow_waker(turn_of(8 * US), PRIORITY_NORMAL));
    CHECK(!gort__may_follow_waker(0, PRIORITY_BACKGROUND));
    CHECK(!gort__may_follow_waker(0, PRIORITY_URGENT));
}

TEST_PLAIN(a_goroutine_stays_detached_while_it_does_little_between_calls) {
    const struct {
        int64_t turn;
        bool blocked, was_detached, goes_on;
    } rows[] = {
        {US, false, false, false}, /* its first call */
        {US, true, false, true},       {US, false, true, true},      {127 * US, true, true, true},
        {128 * US, true, true, false}, {5 * MS, true, false, false},
    };
    FOR_EACH_ROW(row, rows) {
        turn_record turns = gort__turns_ended(turn_of(row->turn), row->blocked);
        CHECK_ROW(row, rows, gort__goes_on_detached(turns, true, row->was_detached), row->goes_on);
        CHECK_ROW(row, rows, gort__goes_on_detached(turns, false, row->was_detached),
                  row->goes_on && row->was_detached);
        CHECK_ROW(row, rows, gort__gives_up_p(turns), row->blocked);
    }
    CHECK(!gort__call_blocked(19 * US));
    CHECK(gort__call_blocked(20 * US));
}

TEST_PLAIN(detached_goroutines_get_the_cpus_that_are_free) {
    static const struct {
        int64_t procs, busy, cpus, lateness, quarters;
    } rows[] = {
        {2, 0, 8, 0, 12},       {2, 2, 8, 0, 4},   /* up to one and a half CPUs a P */
        {2, 1, 2, 0, 4},                           /* but no more than there are */
        {2, 2, 2, 0, 2},        {64, 64, 2, 0, 2}, /* and never nothing */
        {2, 0, 8, 300 * US, 2},                    /* the monitor is being kept waiting */
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows,
                  gort__detached_allowance(row->procs, row->busy, row->cpus, row->lateness),
                  row->quarters);
    }
}

TEST_PLAIN(the_reserve_is_small_and_is_lent_in_the_end) {
    static const int reserves[] = {0, 0, 0, 1, 1, 1, 1, 1, 2, 2};
    for (int most = 0; most < (int)COUNT_OF(reserves); most++) {
        CHECK_EQ(gort__thread_reserve_for(most), reserves[most]);
    }
    CHECK(!gort__is_lent(2, SECOND - 1, true) && gort__is_lent(2, SECOND, true));
    CHECK(!gort__is_lent(1, 2 * SECOND - 1, false) && gort__is_lent(1, 2 * SECOND, false));
    CHECK(!gort__is_lent(1, 8 * SECOND - 1, true) && gort__is_lent(1, 8 * SECOND, true));
    CHECK(!gort__is_lent(0, 3600 * SECOND, false));
}
