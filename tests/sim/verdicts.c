/* Verdicts, reports, and whatever ends the process in the middle of a run. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim.h"

static int run_once(gort_fn test, void *arg, gort_sim_result *result) {
    return gort_sim_run(&(gort_sim_options){.seed = 77, .runs = 1, .max_steps = 2000}, test, arg,
                        result);
}

static void check_verdict(gort_fn test, int verdict, const char *message) {
    gort_sim_result result;
    CHECK_EQ(run_once(test, NULL, &result), verdict);
    CHECK_CONTAINS(result.message, message);
}

static void give_up(void *unused) {
    (void)unused;
    gort_panic("%d is too\nmany", 3);
}

static void recover_then_misuse(void *unused) {
    CHECK(gort_recover(give_up, unused, NULL, 0));
    gort_mutex_unlock(&(gort_mutex){0});
}

static void leave_one_behind(void *unused) {
    gort_go_with(&(gort_attr){.name = "forgotten"}, sleep_for_ever, unused);
    gort_yield();
}

static void tick_for_ever(void *unused) {
    (void)unused;
    while (gort_sleep(GORT_SECOND) == 0) {
    }
}

static void leave_a_ticker(void *unused) {
    gort_go(tick_for_ever, unused);
}

TEST_PLAIN(each_kind_of_failure_has_its_verdict) {
    check_verdict(give_up, GORT_SIM_PANIC, "3 is too\nmany");
    check_verdict(recover_then_misuse, GORT_SIM_PANIC, "a mutex that is not locked");
    check_verdict(sleep_for_ever, GORT_SIM_DEADLOCK, "deadlock");
    check_verdict(leave_one_behind, GORT_SIM_LEAK, "1 goroutine can never go on");
    check_verdict(tick_for_ever, GORT_SIM_ENDLESS, "it is still going after 2000 steps");
    check_verdict(leave_a_ticker, GORT_SIM_ENDLESS, "the test has returned");
}

static bool panic_has_begun;

static void note_panic(void *unused) {
    (void)unused;
    panic_has_begun = true;
}

static void use_channel(void *ch) {
    gort_chan_recv_until(ch, NULL, GORT_NO_WAIT);
    CHECK(!panic_has_begun);
}

static void panic_beside_a_user(void *unused) {
    (void)unused;
    panic_has_begun = false;
    gort_chan *ch = gort_chan_new(0, 0), *other = gort_chan_new(0, 0);
    GORT_DEFER_RELEASE(other);
    GORT_DEFER_RELEASE(ch);
    gort_go(use_channel, ch);
    GORT_DEFER(note_panic, NULL);
    gort_panic("first");
}

TEST_PLAIN(nobody_runs_into_what_a_panic_has_freed, "native", "GORT_SIM_SHRINK=0") {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        CHECK_EQ(gort_sim_run(&(gort_sim_options){.seed = seed}, panic_beside_a_user, NULL, NULL),
                 GORT_SIM_PANIC);
    }
}

static void finish_late(void *finished) {
    gort_sleep(60 * GORT_SECOND);
    ++*(int *)finished;
    gort_exit();
}

static void leave_a_sleeper(void *finished) {
    gort_go(finish_late, finished);
}

TEST_PLAIN(a_goroutine_that_ends_after_the_test_is_no_leak) {
    int finished = 0;
    check_passes(leave_a_sleeper, &finished, SEEDS);
    CHECK_EQ(finished, 2 * SEEDS);
}

/* ---- Discarding ---- */

static struct {
    gort_waitgroup wg;
    gort_chan *ch;
    gort_ctx *ctx;
} lasting;

static void wait_for_group(void *unused) {
    (void)unused;
    gort_waitgroup_wait(&lasting.wg);
}

static void wait_for_channel(void *unused) {
    (void)unused;
    gort_case cases[] = {GORT_CASE_RECV(lasting.ch, NULL), GORT_CASE_RECV(lasting.ch, NULL)};
    gort_select(cases, 2, GORT_FOREVER);
}

static void wait_for_connection(void *unused) {
    (void)unused;
    gort_fd listener = gort_listen("tcp", ":80");
    CHECK_GE(listener, 0);
    gort_accept(listener, GORT_FOREVER);
}

static void wait_for_all(void *then_release) {
    lasting.wg = (gort_waitgroup){0};
    gort_waitgroup_add(&lasting.wg, 1);
    gort_go(wait_for_group, NULL);
    gort_go(wait_for_channel, NULL);
    gort_go_with(&(gort_attr){.ctx = lasting.ctx}, wait_for_connection, NULL);
    gort_sleep(GORT_SECOND);
    if (then_release) {
        gort_waitgroup_done(&lasting.wg);
        gort_chan_send(lasting.ch, NULL);
        gort_ctx_cancel(lasting.ctx);
    }
}

TEST_PLAIN(discarded_goroutines_leave_no_trace_in_lasting_objects) {
    lasting.ch = gort_chan_new(0, 0);
    lasting.ctx = gort_ctx_new(NULL, GORT_FOREVER);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(run_once(wait_for_all, NULL, NULL), GORT_SIM_LEAK);
    }
    CHECK_EQ(run_once(wait_for_all, &lasting, NULL), 0);
}

/* ---- Reports ---- */

CHILD_PLAIN(leak) {
    run_once(leave_one_behind, NULL, NULL);
}

CHILD_PLAIN(panic) {
    run_once(give_up, NULL, NULL);
}

TEST_PLAIN(a_report_has_the_seed_the_steps_and_the_goroutines) {
    const char *report = RUN_CHILD(leak, "WORDS=it's two").err;
    CHECK_CONTAINS(report, "gort-sim: seed 77 fails: leak");
    CHECK_CONTAINS(report, "Replay it with: GORT_SIM_SEED=77 ");
    CHECK_CONTAINS(report, "sim_test leak 'WORDS=it'\\''s two'\n");
    CHECK_CONTAINS(report, "gort_go_with = 0");
    CHECK_CONTAINS(report, "gort_chan_recv waits");
    CHECK_CONTAINS(report, "goroutine 2 [chan receive (nil chan)] \"forgotten\":");
    CHECK_CONTAINS(RUN_CHILD(panic).err, "fails: panic: 3 is too\\x0amany\n");
}

TEST_PLAIN(a_report_has_source_lines, "native") {
    const char *report = RUN_CHILD(leak).err;
#ifdef HAS_SOURCE_LINES
    CHECK_CONTAINS(report, " leave_one_behind verdicts.c:");
    CHECK_CONTAINS(report, "created by leave_one_behind in goroutine 1");
#else
    CHECK_CONTAINS(report, "created by ");
#endif
}

static void remember_earlier_runs(void *unused) {
    (void)unused;
    static int runs;
    gort_yield();
    if (++runs == 6) {
        gort_checkpoint();
    }
    gort_yield();
}

CHILD_PLAIN(diverge) {
    gort_sim_result result;
    gort_sim_options options = {.flags = GORT_SIM_TWICE};
    CHECK_EQ(gort_sim_run(&options, remember_earlier_runs, NULL, &result), GORT_SIM_DIVERGED);
    CHECK_EQ(result.seed, 3);
}

TEST_PLAIN(running_twice_shows_where_the_runs_part) {
    struct test_child child = RUN_CHILD(diverge);
    CHECK_EQ(child.status, 0);
    CHECK_CONTAINS(child.err, "part at step 3");
    CHECK_CONTAINS(child.err, "The first run");
    CHECK_CONTAINS(strstr(child.err, "The second run"), "gort_checkpoint");
}

TEST_PLAIN(a_replay_writes_a_trace) {
    char path[] = "/tmp/gort-sim-trace-XXXXXX", setting[64], text[4096] = "";
    int fd = mkstemp(path);
    snprintf(setting, sizeof setting, "GORT_TRACE=%s", path);
    CHECK_EQ(RUN_CHILD(leak, setting).status, 0);
    CHECK_GT(read(fd, text, sizeof text - 1), 0);
    unlink(path);
    CHECK_CONTAINS(text, "\"traceEvents\":[");
    CHECK_CONTAINS(text, "{\"ph\":\"X\",\"name\":\"gort_chan_recv waits\"");
    CHECK_CONTAINS(text, "\"name\":\"goroutine 2 ");
}

/* ---- The end of the process ---- */

static void *close_from_thread(void *ch) {
    gort_chan_close(ch);
    return NULL;
}

static int recurse(volatile int depth) {
    volatile char frame[1024] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + frame[depth % 2];
}

static void misbehave(void *unused) {
    (void)unused;
    const char *how = getenv("HOW");
    gort_yield();
    if (strcmp(how, "abort") == 0) {
        abort();
    } else if (strcmp(how, "fault") == 0) {
        raise(SIGBUS);
    } else if (strcmp(how, "overflow") == 0) {
        recurse(0);
    } else if (strcmp(how, "exit") == 0) {
        exit(9);
    } else if (strcmp(how, "block") == 0) {
        pause();
    } else if (strcmp(how, "nap") == 0) {
        poll(NULL, 0, 20);
    } else if (strcmp(how, "loop") == 0) {
        for (volatile bool spinning = true; spinning;) {
        }
    } else {
        gort_chan *ch = gort_chan_new(0, 0);
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, close_from_thread, ch), 0);
        gort_chan_recv(ch, NULL);
    }
}

CHILD_PLAIN(ending) {
    gort_sim_run(&(gort_sim_options){.seed = 77}, misbehave, NULL, NULL);
}

static const char *check_ending(const char *how, int status, const char *text) {
    struct test_child child = RUN_CHILD(ending, how);
    CHECK_EQ(child.status, status);
    CHECK_EQ(test_occurrences(child.err, "Replay it with: GORT_SIM_SEED="), 1);
    CHECK_CONTAINS(child.err, "gort_yield");
    CHECK_CONTAINS(child.err, text);
    return child.err;
}

TEST_PLAIN(an_abort_or_an_exit_still_prints_the_seed) {
    check_ending("HOW=abort", 128 + SIGABRT, "seed 77 fails: the program aborted");
    check_ending("HOW=exit", 9, "seed 77 fails: the program called exit");
}

TEST_PLAIN(a_crash_still_prints_the_seed_and_the_goroutines, "native") {
    check_ending("HOW=fault", 128 + SIGBUS, "goroutine 1 [running]");
    check_ending("HOW=overflow", 2, "stack overflow");
}

TEST_PLAIN(a_frozen_run_is_named, "native", "GORT_SIM_PATIENCE=300ms") {
    CHECK_CONTAINS(check_ending("HOW=block", 2, "blocked in a real call"), "goroutine 1 [running]");
    check_ending("HOW=nap", 2, "blocked in a real call");
    check_ending("HOW=loop", 2, "a loop that does not call gort");
}

TEST_PLAIN(a_call_from_another_thread_is_named, "native") {
    check_ending("HOW=thread", 2, "another thread, and one has called gort_chan_close");
}
