/* Who keeps a P. */
#include "table.h"

#include "sched/policy/verdict.h"

/* Parts of a situation. Its zeros mean a thread at work, with fresh work waiting now. */
#define FRESH .place = {PRIORITY_NORMAL, LANE_WOKEN}
#define SPENT .place = {PRIORITY_NORMAL, LANE_PREEMPTED}
#define BACKGROUND .place = {PRIORITY_BACKGROUND, LANE_WOKEN}
#define COMPUTED(time) .in_call = -1, .running = (time), .age = (time), .used = (time)
#define IN_CALL(time) .in_call = (time), .running = (time)
#define NOBODY .fresh_work_in = NEVER
#define ONLY_SPENT .work_waits = true, .fresh_work_in = NEVER
#define FRESH_WORK .work_waits = true
#define HIGHER .work_waits = true, .higher_priority_waits = true

TEST_PLAIN(the_verdict_on_each_situation) {
    static const struct {
        struct situation situation;
        enum action action;
        int64_t again_in;
    } rows[] = {
        /* A slice ends only for somebody's sake. */
        {{FRESH, COMPUTED(SECOND), NOBODY}, ACTION_LEAVE, NEVER},
        {{FRESH, COMPUTED(SECOND), FRESH_WORK, .has_idle_p = true}, ACTION_LEAVE, NEVER},
        {{FRESH, COMPUTED(SECOND), .fresh_work_in = 3 * MS}, ACTION_LEAVE, 3 * MS},
        {{FRESH, COMPUTED(0), FRESH_WORK}, ACTION_LEAVE, NEVER},
        {{FRESH, COMPUTED(4 * MS), FRESH_WORK}, ACTION_LEAVE, 6 * MS},
        {{FRESH, COMPUTED(SLICE), ONLY_SPENT}, ACTION_ASK, NEVER},
        /* It is CPU time. */
        {{FRESH, .in_call = -1, .running = SECOND, .used = SLICE - 1, FRESH_WORK},
         ACTION_LEAVE,
         100 * US},
        /* The short slice. */
        {{SPENT, COMPUTED(0), FRESH_WORK}, ACTION_LEAVE, MS},
        {{SPENT, COMPUTED(MS), FRESH_WORK}, ACTION_ASK, NEVER},
        {{SPENT, .in_call = -1, .age = MS, FRESH_WORK}, ACTION_ASK, NEVER},
        {{SPENT, COMPUTED(MS), ONLY_SPENT}, ACTION_LEAVE, 9 * MS},
        {{SPENT, COMPUTED(MS), .fresh_work_in = 2 * MS}, ACTION_LEAVE, 2 * MS},
        {{FRESH, COMPUTED(MS), HIGHER}, ACTION_ASK, NEVER},
        /* Background work, running for want of any other and then on its share. */
        {{BACKGROUND, .is_displaceable = true, COMPUTED(1), HIGHER}, ACTION_DISPLACE, NEVER},
        {{BACKGROUND, .is_displaceable = true, COMPUTED(MS), FRESH_WORK}, ACTION_LEAVE, 9 * MS},
        {{BACKGROUND, COMPUTED(MS / 2), HIGHER}, ACTION_LEAVE, MS / 2},
        {{BACKGROUND, COMPUTED(MS), HIGHER}, ACTION_ASK, NEVER},
        /* Announced calls. */
        {{FRESH, IN_CALL(0), FRESH_WORK}, ACTION_LEAVE, 20 * US},
        {{FRESH, IN_CALL(1), FRESH_WORK}, ACTION_TAKE, NEVER},
        {{FRESH, .in_call = 0, .running = 1, FRESH_WORK, .activity = THREAD_ASLEEP},
         ACTION_TAKE,
         NEVER},
        {{FRESH, IN_CALL(9 * MS), NOBODY}, ACTION_LEAVE, NEVER},
        {{FRESH, IN_CALL(10 * MS), NOBODY}, ACTION_TAKE, NEVER},
        {{FRESH, .in_call = 0, .running = SLICE, .used = SLICE, FRESH_WORK}, ACTION_ASK, 20 * US},
        /* Threads that are not running. */
        {{FRESH, COMPUTED(1), FRESH_WORK, .activity = THREAD_ASLEEP}, ACTION_DETACH, NEVER},
        {{FRESH, COMPUTED(0), FRESH_WORK, .turns = TURN_BLOCKED}, ACTION_LEAVE, 100 * US},
        {{FRESH, COMPUTED(MS), FRESH_WORK, .activity = THREAD_STARVED}, ACTION_LEAVE, 9 * MS},
        {{FRESH, COMPUTED(MS), FRESH_WORK, .activity = THREAD_STARVED, .is_overloaded = true},
         ACTION_TAKE,
         NEVER},
        {{FRESH, COMPUTED(MS), ONLY_SPENT, .activity = THREAD_STARVED, .is_overloaded = true},
         ACTION_LEAVE,
         9 * MS},
    };
    FOR_EACH_ROW(row, rows) {
        struct ruling ruling = gort__verdict(&row->situation, SLICE);
        CHECK_ROW(row, rows, ruling.action, row->action);
        CHECK_ROW(row, rows, ruling.again_in, row->again_in);
    }
}

TEST_PLAIN(other_ps_make_way_only_for_work_that_is_delayed) {
    static const struct {
        struct queue_sighting queue;
        bool is_delayed;
    } rows[] = {
        {{250 * US, 100, true, false, false}, false},
        {{251 * US, 1, true, true, false}, true},
        {{0, 1, false, true, false}, true},
        {{0, 1, true, true, true}, false},
        {{0, 2, true, true, true}, true},
        {{0, 1, true, false, true}, true},
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__is_delayed(&row->queue), row->is_delayed);
    }
    CHECK(gort__preempting_lanes(PRIORITY_NORMAL, PRIORITY_BACKGROUND) & LANE_BIT(LANE_LONG));
    CHECK_EQ(gort__preempting_lanes(PRIORITY_NORMAL, PRIORITY_NORMAL), ~LANES_PAST_SLICE);
    CHECK_EQ(gort__preempting_lanes(PRIORITY_NORMAL, PRIORITY_URGENT), 0);
}

TEST_PLAIN(a_thread_is_asleep_if_the_kernel_says_so_or_else_if_it_hardly_runs) {
    static const struct {
        int64_t used; /* in a millisecond */
        int asleep;
        enum activity activity;
    } rows[] = {
        {500 * US, 1, THREAD_ASLEEP}, {0, 0, THREAD_STARVED},        {500 * US, 0, THREAD_AT_WORK},
        {-1, 0, THREAD_AT_WORK},      {100 * US, -1, THREAD_ASLEEP}, {200 * US, -1, THREAD_STARVED},
        {-1, -1, THREAD_AT_WORK},
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__activity(row->used, MS, row->asleep), row->activity);
    }
    CHECK(gort__is_plainly_at_work(900 * US, MS) && !gort__is_plainly_at_work(800 * US, MS));
}

TEST_PLAIN(a_thread_is_asked_about_less_often_as_its_turn_goes_on) {
    static const struct {
        int64_t running, unchecked;
        bool work_waits, is_probed;
    } rows[] = {
        {0, SECOND, true, false},       {US, SECOND, true, true},  {9 * MS, SECOND, false, false},
        {10 * MS, SECOND, false, true}, {8 * MS, MS, true, false}, {8 * MS, 2 * MS, true, true},
        {SECOND, 5 * MS, true, true},
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__worth_probing(row->running, row->unchecked, row->work_waits),
                  row->is_probed);
    }
}

TEST_PLAIN(a_signal_is_postponed_in_libc_once_and_is_given_up_on) {
    CHECK(gort__is_postponed(true, false) && !gort__is_postponed(true, true) &&
          !gort__is_postponed(false, false));
    CHECK(gort__is_given_up_on(0, 1) && !gort__is_given_up_on(200 * MS, 0));
    CHECK(gort__is_given_up_on(201 * MS, 0) && gort__is_given_up_on(11 * MS, -1));
    CHECK(!gort__signal_is_lost(50 * MS) && gort__signal_is_lost(51 * MS));
}

TEST_PLAIN(the_monitor_sleeps_least_after_a_hand_off) {
    CHECK_EQ(gort__monitor_sleep(MS, true, SLICE), 20 * US);
    CHECK_EQ(gort__monitor_sleep(0, false, SLICE), 250 * US);
    CHECK_EQ(gort__monitor_sleep(400 * US, false, SLICE), 500 * US);
    CHECK_EQ(gort__monitor_sleep(SECOND, false, SLICE), LONGEST_SLEEP);
    CHECK_EQ(gort__monitor_sleep(SECOND, false, MS), MS / 2);
}
