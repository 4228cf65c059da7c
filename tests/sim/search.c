/* The search: every bug is found, every seed replays, and no fixed twin fails. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bug.h"
#include "sim.h"

static int run_bug(const struct bug *bug, uint64_t runs, uint64_t flags, gort_sim_result *result) {
    gort_sim_options options = {.runs = runs, .max_steps = 20000, .flags = bug->flags | flags};
    return gort_sim_run(&options, bug->test, NULL, result);
}

static void describe(char *text, size_t size, int verdict, const gort_sim_result *result) {
    snprintf(text, size, "%d %" PRIu64 " %" PRIx64 " %" PRId64 " %s", verdict, result->seed,
             result->fingerprint, result->elapsed, result->message);
}

CHILD_PLAIN(replay) {
    /* Moves the heap about, as a different past would. */
    void *blocks[64];
    for (size_t i = 0; i < 64; i++) {
        blocks[i] = malloc(16 * (i % 16) + 16);
    }
    for (size_t i = 0; i < 64; i++) {
        free(blocks[i * 37 % 64]);
    }
    const struct bug *bug = find_bug(getenv("BUG"));
    gort_sim_result result;
    char text[512];
    describe(text, sizeof text, run_bug(bug, 0, 0, &result), &result);
    CHECK_EQ(result.runs, 1);
    fputs(text, stdout);
}

static void find_and_replay(const struct bug *bug) {
    gort_sim_result result;
    int verdict = run_bug(bug, 10000, 0, &result);
    if (verdict != bug->verdict) {
        FAIL("%s gave the verdict %d", bug->name, verdict);
    }
    char expected[512], name[64], seed[64];
    describe(expected, sizeof expected, verdict, &result);
    snprintf(name, sizeof name, "BUG=%s", bug->name);
    snprintf(seed, sizeof seed, "GORT_SIM_SEED=%" PRIu64, result.seed);
    struct test_child child = RUN_CHILD(replay, name, seed);
    CHECK_EQ(child.status, 0);
    CHECK_STR(child.out, expected);
}

/* They share a process, so each search also follows the discarding of a failed run. */
TEST_PLAIN(every_bug_is_found_and_replays_in_a_new_process, "native", "GORT_SIM_SHRINK=0") {
    int count = 0;
    for (const struct bug *bug = all_bugs; bug; bug = bug->next, count++) {
        find_and_replay(bug);
    }
    CHECK_GE(count, 20);
}

TEST_PLAIN(a_deadlock_and_a_leak_are_found_and_replay) {
    find_and_replay(find_bug("lock_order"));
    find_and_replay(find_bug("abandoned_reply"));
}

static void check_twins(uint64_t runs, uint64_t flags) {
    fixed = true;
    for (const struct bug *bug = all_bugs; bug; bug = bug->next) {
        if (run_bug(bug, runs, flags, NULL) != 0) {
            FAIL("the fixed %s failed", bug->name);
        }
    }
}

TEST_PLAIN(no_fixed_twin_fails, "native") {
    check_twins(10000, 0);
}

TEST_PLAIN(fixed_twins_repeat_themselves_through_stalls) {
    check_twins(10, GORT_SIM_STALLS | GORT_SIM_TWICE);
}

/* ---- Options ---- */

static void count_call(void *calls) {
    ++*(int *)calls;
}

TEST_PLAIN(zero_asks_for_the_defaults) {
    int calls = 0;
    gort_sim_result result;
    CHECK_EQ(gort_sim_run(NULL, count_call, &calls, &result), 0);
    CHECK_EQ(calls, 1000);
    CHECK_EQ(result.runs, 1000);
    CHECK_EQ(result.seed, 1000);
    CHECK_EQ(gort_sim_run(&(gort_sim_options){.seed = 70, .runs = 3}, count_call, &calls, &result),
             0);
    CHECK_EQ(result.seed, 72);
}

TEST_PLAIN(settings_are_read_as_typed, "GORT_SIM_RUNS= 7 ", "GORT_SIM_PATIENCE=2 s") {
    int calls = 0;
    CHECK_EQ(gort_sim_run(NULL, count_call, &calls, NULL), 0);
    CHECK_EQ(calls, 7);
}

static void run_inside(void *unused) {
    CHECK_EQ(gort_sim_run(NULL, run_inside, unused, NULL), -EDEADLK);
}

TEST_PLAIN(bad_requests_are_refused) {
    int calls = 0;
    CHECK_EQ(gort_sim_run(NULL, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_sim_run(&(gort_sim_options){.flags = 4}, count_call, &calls, NULL), -EINVAL);
    CHECK_EQ(gort_sim_run(&(gort_sim_options){.reserved[3] = 1}, count_call, &calls, NULL),
             -EINVAL);
    check_passes(run_inside, NULL, 1);
    setenv("GORT_SIM_SEED", "seven", 1);
    CHECK_EQ(gort_sim_run(NULL, count_call, &calls, NULL), -EINVAL);
    CHECK_EQ(calls, 0);
}

/* ---- Nothing but the seed decides ---- */

/* More than eight cases, so that select sorts the channels by address. */
static void select_among_many(void *picks) {
    static unsigned rotation;
    gort_case cases[12];
    rotation += 5;
    for (unsigned i = 0; i < 12; i++) {
        cases[(i + rotation) % 12] = (gort_case)GORT_CASE_RECV(gort_chan_new(0, 0), NULL);
    }
    for (int i = 0; i < 12; i++) {
        gort_chan_close(cases[i].chan);
    }
    int pick = gort_select(cases, 12, GORT_FOREVER);
    *(unsigned *)picks |= 1U << pick;
    gort_sleep(pick * GORT_SECOND);
    for (int i = 0; i < 12; i++) {
        gort_chan_release(cases[i].chan);
    }
}

TEST_PLAIN(select_follows_the_seed_and_not_addresses) {
    unsigned picks = 0;
    check_passes(select_among_many, &picks, 4 * SEEDS);
    CHECK_EQ(picks, 0xfff);
}

static void draw(void *seen) {
    uint64_t number = gort_sim_random(5);
    CHECK_LT(number, 5);
    *(unsigned *)seen |= 1U << number;
    gort_sleep((gort_duration)(gort_sim_random(0) >> 20));
}

TEST_PLAIN(the_tests_own_numbers_follow_the_seed) {
    unsigned seen = 0;
    check_passes(draw, &seen, SEEDS);
    CHECK_EQ(seen, 0x1f);
}

TEST_PLAIN(seeds_differ_in_their_fingerprints) {
    fixed = true;
    uint64_t fingerprints[SEEDS];
    for (uint64_t i = 0; i < SEEDS; i++) {
        gort_sim_result result;
        gort_sim_run(&(gort_sim_options){.seed = i + 1, .runs = 1}, find_bug("stale_fill")->test,
                     NULL, &result);
        fingerprints[i] = result.fingerprint;
        for (uint64_t j = 0; j < i; j++) {
            CHECK_NE(fingerprints[j], result.fingerprint);
        }
    }
}

TEST_PLAIN(the_child_of_a_fork_can_search_too, "native") {
    unsigned seen = 0;
    uint64_t fingerprint = check_passes(draw, &seen, 1).fingerprint;
    pid_t child = fork();
    if (child == 0) {
        _exit(check_passes(draw, &seen, 1).fingerprint != fingerprint);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static void finish(void *wg) {
    gort_yield();
    gort_waitgroup_done(wg);
}

static void start_a_crowd(void *unused) {
    (void)unused;
    gort_waitgroup wg = {0};
    gort_waitgroup_add(&wg, 10000);
    for (int i = 0; i < 10000; i++) {
        CHECK_EQ(gort_go(finish, &wg), 0);
    }
    gort_waitgroup_wait(&wg);
}

TEST_PLAIN(ten_thousand_goroutines_all_get_their_turns, "native") {
    check_passes(start_a_crowd, NULL, 10);
}
