/* Tasks and loops. */
#include "table.h"

#include "sched/policy/parallel.h"

TEST_PLAIN(the_oldest_few_tasks_are_shared_or_half_of_a_crowd) {
    static const struct {
        size_t shared, hidden, more;
    } rows[] = {{0, 0, 0}, {0, 1, 1}, {0, 5, 4}, {3, 1, 1}, {3, 2, 1}, {3, 100, 50}, {4, 100, 0}};
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__tasks_to_share(row->shared, row->hidden), row->more);
    }
}

TEST_PLAIN(helpers_wake_ps_until_as_many_look_as_work) {
    static const struct {
        int idle, spinning, busy, wakes;
    } rows[] = {{60, 1, 2, 2}, {1, 0, 2, 1}, {0, 0, 2, 0}, {60, 2, 2, 0}};
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__wakes_for_tasks(row->idle, row->spinning, row->busy),
                  row->wakes);
    }
}

TEST_PLAIN(a_helper_lingers_only_between_short_phases) {
    CHECK(gort__helper_lingers(50 * US) && !gort__helper_lingers(MS));
    static const struct {
        size_t shared;
        bool has_forked_since, takes;
    } rows[] = {{0, false, false}, {1, true, false}, {1, false, true}, {2, true, true}};
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__is_worth_taking(row->shared, row->has_forked_since), row->takes);
    }
}

TEST_PLAIN(a_piece_follows_the_pace_of_the_last) {
    static const struct {
        size_t items;
        int64_t took;
        size_t count, workers, next;
    } rows[] = {
        {1, 0, 1000000, 1, 8},
        {1000, 25 * US - 1, 1000000, 2, 2000},
        {1000, 500 * US - 1, 1000000, 2, 97},
        {1000, SECOND, 1000000, 2, 1},
        /* Cheap items may be followed by dear ones. */
        {64, 50, 3200, 1, 100},
        {64, 50, 3200, 10, 20},
        {1, 50, 8, 1, 1},
        {SIZE_MAX / 64, 0, SIZE_MAX, 2, SIZE_MAX / 32},
    };
    FOR_EACH_ROW(row, rows) {
        CHECK_ROW(row, rows, gort__next_piece(row->items, row->took, row->count, row->workers),
                  row->next);
    }
    CHECK(gort__items_to_steal(1) == 1 && gort__items_to_steal(10) == 5);
    CHECK(gort__extra_worker_may_start(1, 2) && !gort__extra_worker_may_start(2, 2));
}

TEST_PLAIN(a_worker_for_each_p_starts_within_a_logarithm_of_steps) {
    enum { MOST = 300 };
    for (size_t procs = 1; procs < MOST; procs++) {
        int steps[MOST] = {0};
        for (size_t number = 0; number < procs; number++) {
            CHECK_LE((size_t)1 << steps[number], procs);
            size_t first;
            size_t count = gort__child_workers_of(number, procs, MOST, &first);
            for (size_t i = first; i < first + count; i++) {
                steps[i] = steps[number] + 1;
            }
        }
    }
}

TEST_PLAIN(each_worker_has_one_starter) {
    for (size_t procs = 1; procs < 20; procs++) {
        for (size_t most = 1; most < 30; most++) {
            int started[30] = {1};
            for (size_t number = 0; number < most; number++) {
                size_t first;
                size_t count = gort__child_workers_of(number, procs, most, &first);
                CHECK(count <= 2 && started[number] == 1);
                for (size_t i = first; i < first + count; i++) {
                    CHECK_LT(i, most);
                    started[i]++;
                }
            }
        }
    }
}
