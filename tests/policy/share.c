/* Which lane runs next, on a P with a made-up clock. */
#include "table.h"

#include "sched/policy/share.h"

/* Each busy lane has endless work, in turns of one length. */
struct machine {
    struct time_share shares[PRIORITY_COUNT];
    struct demand demand;
    int64_t turn[PRIORITY_COUNT][LANE_NONE];
    int64_t had[PRIORITY_COUNT][LANE_NONE];
    int64_t now;
    uint32_t preempted;
    bool moved_to_backlog;
};

static void offer(struct machine *m, enum priority priority, enum lane lane, int64_t turn) {
    m->demand.lanes[priority] |= LANE_BIT(lane);
    m->turn[priority][lane] = turn;
}

static void withdraw(struct machine *m, enum priority priority, enum lane lane) {
    m->demand.lanes[priority] &= ~LANE_BIT(lane);
}

static struct grant run_span(struct machine *m) {
    struct grant grant = gort__share_grant(m->shares, &m->demand, 0);
    struct span span = {grant.place, grant.turns * m->turn[grant.place.priority][grant.place.lane],
                        grant.turns, m->preempted};
    m->now += span.length;
    m->had[grant.place.priority][grant.place.lane] += span.length;
    m->moved_to_backlog = gort__share_charge(m->shares, &span, &m->demand, SLICE);
    return grant;
}

static void run_for(struct machine *m, int64_t time) {
    for (int64_t end = m->now + time; m->now < end;) {
        run_span(m);
    }
}

/* Returns how long the lane takes to get through this much work. */
static int64_t time_to_serve(struct machine *m, enum priority priority, enum lane lane,
                             int64_t work) {
    int64_t start = m->now;
    int64_t had = m->had[priority][lane];
    for (int64_t before = start;; before = m->now) {
        struct placing ran = run_span(m).place;
        if (ran.priority == priority && ran.lane == lane && m->had[priority][lane] - had > work) {
            return before - start;
        }
    }
}

static int64_t random_turn(struct test_random *random) {
    return SLICE >> test_random_below(random, 14);
}

/* The manual's bound, with nothing added. */
TEST_PLAIN(every_wait_is_within_the_bound) {
    static const int64_t factors[] = {NORMAL_SHARE + 1, URGENT_SHARE + 1, 2};
    struct test_random random = test_random_stream(0);
    for (int mix = 0; mix < 300; mix++) {
        struct machine m = {0};
        int64_t longest = TICK_PERIOD;
        int priorities = test_random_below(&random, 2) ? 1 : PRIORITY_COUNT;
        for (int i = test_random_below(&random, 12); i >= 0; i--) {
            int64_t turn = random_turn(&random);
            longest = turn > longest ? turn : longest;
            offer(&m, (enum priority)(1 + test_random_below(&random, priorities)) % PRIORITY_COUNT,
                  (enum lane)test_random_below(&random, LANE_BACKLOG), turn);
        }
        run_for(&m, test_random_below(&random, 50) * MS);

        enum priority priority =
            (enum priority)(1 + test_random_below(&random, priorities)) % PRIORITY_COUNT;
        enum lane lane = (enum lane)test_random_below(&random, LANE_BACKLOG);
        int64_t turn = m.turn[priority][lane] ? m.turn[priority][lane] : US;
        offer(&m, priority, lane, turn);
        int64_t ahead = test_random_below(&random, 20) * turn;
        int64_t bound =
            __builtin_popcount(m.demand.lanes[priority]) * (ahead + 2 * longest + LANE_CREDIT);
        if (priorities > 1) {
            bound = factors[priority] * (bound + 2 * longest + PRIORITY_CREDIT);
        }
        CHECK_LE(time_to_serve(&m, priority, lane, ahead), bound);
    }
}

TEST_PLAIN(busy_lanes_have_equal_time_whatever_their_turns) {
    struct machine m = {0};
    static const int64_t turns[] = {50, 20 * US, MS, SLICE};
    static const enum lane lanes[] = {LANE_WOKEN, LANE_EVENT + 1, LANE_YIELDED + 4, LANE_LONG};
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        offer(&m, PRIORITY_NORMAL, lanes[i], turns[i]);
    }
    run_for(&m, SECOND);
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        CHECK_GE(m.had[PRIORITY_NORMAL][lanes[i]], SECOND / 4 - SLICE);
    }
}

TEST_PLAIN(a_lane_that_was_idle_goes_first_but_has_saved_little) {
    struct machine m = {0};
    for (enum lane lane = LANE_WOKEN + 1; lane < LANE_WOKEN + 4; lane++) {
        offer(&m, PRIORITY_NORMAL, lane, MS);
    }
    run_for(&m, SECOND);
    offer(&m, PRIORITY_NORMAL, LANE_CALLBACK, 30 * US);
    CHECK_EQ(run_span(&m).place.lane, LANE_CALLBACK);
    CHECK_LE(time_to_serve(&m, PRIORITY_NORMAL, LANE_WOKEN + 1, 0), 4 * MS);
}

TEST_PLAIN(a_turn_that_kept_nobody_waiting_is_charged_as_two_slices) {
    struct machine m = {0};
    offer(&m, PRIORITY_NORMAL, LANE_LONG, 3600 * SECOND);
    run_span(&m);
    offer(&m, PRIORITY_NORMAL, LANE_YIELDED + 4, MS);
    CHECK_LE(time_to_serve(&m, PRIORITY_NORMAL, LANE_LONG, 0), 2 * SLICE + MS);
}

TEST_PLAIN(a_span_lasts_about_a_tick_period) {
    static const struct {
        enum lane lane;
        int64_t turn, least, most;
    } rows[] = {
        {LANE_WOKEN, 10, 512, 513}, {LANE_WOKEN, US, 19, 21}, {LANE_YIELDED, US, 19, 21},
        {LANE_EVENT, US, 19, 21},   {LANE_NEW, US, 19, 21},   {LANE_WOKEN, 30 * US, 1, 1},
        {LANE_WOKEN + 1, US, 1, 1}, {LANE_TIED, US, 1, 1},    {LANE_CALLBACK, US, 1, 1},
    };
    FOR_EACH_ROW(row, rows) {
        struct machine m = {0};
        offer(&m, PRIORITY_NORMAL, row->lane, row->turn);
        CHECK_ROW(row, rows, run_span(&m).turns, 1);
        run_for(&m, MS);
        uint32_t turns = run_span(&m).turns;
        CHECK_ROW(row, rows, turns >= row->least && turns <= row->most, true);
    }
}

TEST_PLAIN(a_span_takes_from_other_lanes_only_if_they_were_empty) {
    struct machine m = {0};
    offer(&m, PRIORITY_NORMAL, LANE_EVENT, US);
    CHECK_EQ(run_span(&m).open, LANE_BIT(LANE_EVENT) | LANE_BIT(LANE_WOKEN) |
                                    LANE_BIT(LANE_YIELDED) | LANE_BIT(LANE_NEW));
    offer(&m, PRIORITY_NORMAL, LANE_YIELDED, US);
    struct grant grant = run_span(&m);
    CHECK_EQ(grant.open, LANE_BIT(grant.place.lane));
}

TEST_PLAIN(a_lane_that_is_passed_over_runs_only_if_no_other_can) {
    struct machine m = {0};
    offer(&m, PRIORITY_NORMAL, LANE_LONG, SLICE);
    run_span(&m);
    offer(&m, PRIORITY_NORMAL, LANE_YIELDED, US);
    CHECK_EQ(gort__share_grant(m.shares, &m.demand, LANE_BIT(LANE_YIELDED)).place.lane, LANE_LONG);
    withdraw(&m, PRIORITY_NORMAL, LANE_LONG);
    CHECK_EQ(gort__share_grant(m.shares, &m.demand, LANE_BIT(LANE_YIELDED)).place.lane,
             LANE_YIELDED);
}

TEST_PLAIN(a_start_that_takes_a_thread_costs_more_the_more_have) {
    static const struct {
        uint32_t preempted;
        int64_t slices; /* that the preempted have for each start */
    } rows[] = {{3, 1}, {4, 2}, {20, 6}, {36, 10}, {1000, 10}};
    FOR_EACH_ROW(row, rows) {
        struct machine m = {.preempted = row->preempted};
        offer(&m, PRIORITY_NORMAL, LANE_SUBMITTED, SLICE);
        offer(&m, PRIORITY_NORMAL, LANE_PREEMPTED, SLICE);
        run_for(&m, 100 * (row->slices + 1) * SLICE);
        CHECK_ROW(row, rows, m.had[PRIORITY_NORMAL][LANE_SUBMITTED] / SLICE, 100);
    }
}

TEST_PLAIN(newest_first_lasts_two_milliseconds_and_the_backlog_opens_one_branch) {
    struct machine m = {0};
    offer(&m, PRIORITY_NORMAL, LANE_NEW, 100 * US);
    offer(&m, PRIORITY_NORMAL, LANE_BACKLOG, 100 * US);
    struct grant grant = run_span(&m);
    CHECK_EQ(grant.place.lane, LANE_BACKLOG);
    CHECK(grant.open & LANE_BIT(LANE_NEW));
    for (int turn = 1; turn <= 20; turn++) {
        CHECK_EQ(run_span(&m).place.lane, LANE_NEW);
        CHECK_EQ(m.moved_to_backlog, turn == 20);
    }
    withdraw(&m, PRIORITY_NORMAL, LANE_NEW);
    CHECK_EQ(run_span(&m).place.lane, LANE_BACKLOG);
}

TEST_PLAIN(a_goroutine_spawned_between_two_branches_goes_before_the_second) {
    for (int64_t turn = 4 * US; turn <= SLICE; turn *= 2) {
        struct machine m = {0};
        offer(&m, PRIORITY_NORMAL, LANE_BACKLOG, turn);
        for (int branch = 0; branch < 5; branch++) {
            struct span root = {gort__share_grant(m.shares, &m.demand, 0).place, turn, 1, 0};
            CHECK_EQ(root.place.lane, LANE_BACKLOG);
            offer(&m, PRIORITY_NORMAL, LANE_NEW, turn);
            gort__share_charge(m.shares, &root, &m.demand, SLICE);
            for (m.moved_to_backlog = false; !m.moved_to_backlog;) {
                run_span(&m);
            }
            offer(&m, PRIORITY_NORMAL, LANE_NEW, 10);
            CHECK_EQ(run_span(&m).place.lane, LANE_NEW);
            withdraw(&m, PRIORITY_NORMAL, LANE_NEW);
        }
    }
}

TEST_PLAIN(a_span_is_extended_once_to_keep_a_woken_goroutine_out_of_the_ring) {
    static const struct {
        struct placing ended;
        bool was_extension;
        uint32_t normal, urgent;
        bool extends;
    } rows[] = {
        {{PRIORITY_NORMAL, LANE_EVENT}, false, LANE_BIT(LANE_WOKEN), 0, true},
        {{PRIORITY_NORMAL, LANE_YIELDED + 3}, false, LANE_BIT(LANE_WOKEN), 0, true},
        {{PRIORITY_NORMAL, LANE_CALLBACK}, false, LANE_BIT(LANE_WOKEN), 0, true},
        {{PRIORITY_NORMAL, LANE_EVENT}, true, LANE_BIT(LANE_WOKEN), 0, false},
        {{PRIORITY_NORMAL, LANE_EVENT}, false, LANE_BIT(LANE_NEW), 0, false},
        {{PRIORITY_NORMAL, LANE_EVENT}, false, LANE_BIT(LANE_WOKEN), LANE_BIT(LANE_EVENT), false},
        {{PRIORITY_NORMAL, LANE_EVENT + 4}, false, LANE_BIT(LANE_WOKEN), 0, false},
        {{PRIORITY_NORMAL, LANE_LONG}, false, LANE_BIT(LANE_WOKEN), 0, false},
        {{PRIORITY_NORMAL, LANE_WOKEN}, false, LANE_BIT(LANE_WOKEN), 0, false},
        {{PRIORITY_NORMAL, LANE_NONE}, false, LANE_BIT(LANE_WOKEN), 0, false},
        {{PRIORITY_BACKGROUND, LANE_EVENT}, false, LANE_BIT(LANE_WOKEN), 0, false},
    };
    FOR_EACH_ROW(row, rows) {
        struct demand demand = {{[PRIORITY_NORMAL] = row->normal, [PRIORITY_URGENT] = row->urgent}};
        CHECK_ROW(row, rows, gort__share_extends(row->ended, row->was_extension, &demand),
                  row->extends);
    }
}

TEST_PLAIN(each_priority_has_its_share) {
    static const struct {
        bool is_busy[PRIORITY_COUNT];
        int64_t thousandths[PRIORITY_COUNT];
    } rows[] = {
        {{true, true, false}, {30, 970, 0}},
        {{false, true, true}, {0, 250, 750}},
        {{true, false, true}, {30, 0, 970}},
        {{true, true, true}, {30, 242, 727}},
    };
    FOR_EACH_ROW(row, rows) {
        for (int64_t turn = 10 * US; turn <= SLICE; turn *= 10) {
            struct machine m = {0};
            for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
                if (row->is_busy[priority]) {
                    offer(&m, priority, LANE_LONG, turn);
                }
            }
            run_for(&m, 1000 * (turn > MS ? turn : MS));
            for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
                int64_t off =
                    1000 * m.had[priority][LANE_LONG] / m.now - row->thousandths[priority];
                CHECK_ROW(row, rows, off >= -3 && off <= 3, true);
            }
        }
    }
}

TEST_PLAIN(a_higher_priority_goes_first_and_a_lower_one_knows_when_it_is_in_the_way) {
    struct machine m = {0};
    offer(&m, PRIORITY_BACKGROUND, LANE_WOKEN + 1, 10 * US);
    run_for(&m, SECOND);
    CHECK(!run_span(&m).higher_priority_waits);
    offer(&m, PRIORITY_NORMAL, LANE_LONG, MS);
    for (int turn = 0; turn < NORMAL_SHARE; turn++) {
        CHECK_EQ(run_span(&m).place.priority, PRIORITY_NORMAL);
    }
    run_span(&m);
    struct grant grant = run_span(&m);
    CHECK_EQ(grant.place.priority, PRIORITY_BACKGROUND);
    CHECK(grant.higher_priority_waits);
}

/* The monitor sets a P's clock too, to a time that it read a little earlier. */
TEST_PLAIN(a_span_that_seems_to_end_before_it_began_costs_nothing) {
    for (int64_t length = -2 * US; length <= 0; length++) {
        struct machine m = {0};
        struct span span = {{PRIORITY_NORMAL, LANE_WOKEN}, length, 1, 0};
        gort__share_charge(m.shares, &span, &m.demand, SLICE);
        CHECK_EQ(m.shares[PRIORITY_NORMAL].used[LANE_WOKEN], 0);
        CHECK_LE(m.shares[PRIORITY_NORMAL].spacing[LANE_WOKEN], MOST_SWITCHES_APART);
    }
}
