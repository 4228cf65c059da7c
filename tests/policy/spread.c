/* When work moves between Ps. */
#include "table.h"

#include "sched/policy/spread.h"

TEST_PLAIN(a_thief_takes_only_what_would_otherwise_wait) {
    static const struct {
        struct victim_view before, after;
        unsigned at_once, later;
    } rows[] = {
        {{.is_running = false}, {.switches = 0}, STEAL_ALL, STEAL_ALL},
        /* In one long turn. */
        {{true, 5, 0, 1, 0}, {true, 5, 0, 1, 0}, 0, STEAL_ALL},
        /* Running whatever it wakes. */
        {{true, 5, 0, 1, 0}, {true, 90, 80, 81, 0}, 0, 0},
        /* Not getting through its ring. */
        {{true, 5, 0, 100, 0}, {true, 90, 80, 180, 0}, 0, STEAL_RING},
        {{true, 5, 0, 0, 1}, {true, 90, 0, 0, 1}, 0, STEAL_LANES},
        {{true, 5, 0, 0, 2}, {true, 90, 0, 0, 2}, STEAL_LANES, STEAL_LANES},
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__stealable_at_once(&row->before), row->at_once);
        CHECK_ROW(row, rows, gort__stealable_after_waiting(&row->before, &row->after), row->later);
    }
    CHECK(gort__is_stolen_along(7, 7) && !gort__is_stolen_along(7, 8));
}

TEST_PLAIN(a_search_ends_soon_unless_work_keeps_coming_and_going) {
    struct search search = {0};
    CHECK_EQ(gort__search_step(&search, SECOND, 1), SEARCH_SPIN);
    CHECK_EQ(gort__search_step(&search, SECOND + 15 * US, 1), SEARCH_END);
    search.saw_work = true;
    CHECK_EQ(gort__search_step(&search, SECOND + 15 * US, 2), SEARCH_END);
    static const int64_t naps[] = {50 * US, 100 * US, 200 * US, 400 * US, 400 * US};
    FOR_EACH_ROW(nap, naps) {
        search.saw_work = true;
        CHECK_ROW(nap, naps, gort__search_step(&search, 2 * SECOND, 1), SEARCH_NAP);
        CHECK_ROW(nap, naps, search.nap, *nap);
    }
    CHECK_EQ(gort__search_step(&search, 3 * SECOND, 1), SEARCH_SPIN);
    CHECK_EQ(gort__search_step(&search, 3 * SECOND + 2 * US, 1), SEARCH_END);
    CHECK(gort__may_spin(0, 1) && gort__may_spin(3, 7) && !gort__may_spin(4, 8) &&
          !gort__may_spin(0, 0));
}

TEST_PLAIN(more_work_wakes_more_ps) {
    static const struct {
        uint64_t surplus;
        int spinning, wakes;
    } rows[] = {{0, 0, 0},    {1, 0, 1},    {1, 1, 0},   {4, 0, 2},
                {1000, 0, 4}, {1000, 3, 1}, {1000, 9, 0}};
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__wakes_for(row->surplus, row->spinning), row->wakes);
    }
}

TEST_PLAIN(busy_ps_even_out_what_is_overdue) {
    static const struct {
        enum lane lane;
        int64_t own_since, before;
    } rows[] = {
        {LANE_LONG, NEVER, SECOND - 250 * US},
        {LANE_LONG, SECOND - MS, SECOND - MS - 250 * US},
        {LANE_BACKLOG, NEVER, SECOND - 250 * US},
        {LANE_BACKLOG, SECOND - MS, 0},
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__overdue_before(row->lane, row->own_since, SECOND), row->before);
    }
    CHECK(!gort__is_stuck(0, SECOND) && !gort__is_stuck(SECOND - 20 * MS, SECOND));
    CHECK(gort__is_stuck(SECOND - 21 * MS, SECOND));
    CHECK_EQ(gort__helps_from(true, false), PRIORITY_BACKGROUND);
    CHECK_EQ(gort__helps_from(false, true), PRIORITY_NORMAL);
    CHECK_EQ(gort__helps_from(false, false), PRIORITY_COUNT);
    CHECK_EQ(gort__visits_after(0, 19 * US, 63), 0);
    CHECK_EQ(gort__visits_after(0, 20 * US, 63), 1);
    CHECK_EQ(gort__visits_after(MS, MS, 63), 13);
    CHECK_EQ(gort__visits_after(SLICE, SLICE, 63), 63);
    CHECK_EQ(gort__visits_after(SLICE, SLICE, 0), 0);
    CHECK_EQ(gort__poll_unless_since(true, SECOND), SECOND - MS);
    CHECK_EQ(gort__poll_unless_since(false, SECOND), NEVER);
}

TEST_PLAIN(a_p_takes_no_work_that_its_own_would_keep_waiting) {
    for (enum priority own = 0; own < PRIORITY_COUNT; own++) {
        struct demand demand = {0};
        demand.lanes[own] = LANE_BIT(LANE_YIELDED);
        for (enum priority waiting = 0; waiting < PRIORITY_COUNT; waiting++) {
            CHECK_EQ(gort__evens_out(demand, waiting), waiting >= own);
        }
    }
}

TEST_PLAIN(late_spawns_wait_for_other_work_but_not_for_long) {
    CHECK(gort__late_spawns_are_due(false) && !gort__late_spawns_are_due(true));
    CHECK_EQ(gort__late_spawns_due_by(SECOND), SECOND + MS);
}
