/* Defer, panic, recover and exit. Each deferred call adds a letter to a log of what ran. */
#include "go.h"

#include <stdio.h>
#include <string.h>

static char log_text[64];
static char message[64];

static void note(void *letter) {
    gort_yield();
    log_text[strlen(log_text)] = *(char *)letter;
}

static bool panics(gort_fn fn, void *arg) {
    return gort_recover(fn, arg, message, sizeof message);
}

static int defer_in_blocks(void) {
    char *letter = "a";
    GORT_DEFER(note, letter);
    letter = "b";
    GORT_DEFER(note, letter);
    for (int i = 0; i < 3; i++) {
        GORT_DEFER(note, "l");
        if (i == 1) {
            break;
        }
    }
    note("-");
    return 5;
}

TEST(calls_run_last_first_when_their_block_ends) {
    CHECK_EQ(defer_in_blocks(), 5);
    CHECK_STR(log_text, "ll-ba");
}

static void raise_panic(void *text) {
    gort_panic("%s", (char *)text);
}

static void panic_two_deep(void *arg) {
    char on_the_stack = 'b';
    GORT_DEFER(note, "a");
    GORT_DEFER(note, &on_the_stack);
    defer_in_blocks();
    raise_panic(arg);
    note("!");
}

static void check_recover_unwinds_only_its_call(void) {
    {
        GORT_DEFER(note, "z");
        CHECK(!panics(note, "0"));
        CHECK(panics(panic_two_deep, "100% broken"));
        note("r");
    }
    CHECK_STR(log_text, "0ll-babarz");
    CHECK_STR(message, "100% broken");
}

TEST(recover_unwinds_only_its_own_call) {
    check_recover_unwinds_only_its_call();
}

TEST_PLAIN(a_plain_thread_can_defer_and_recover, "procs=1") {
    check_recover_unwinds_only_its_call();
}

TEST(the_message_is_cut_to_fit, "procs=1") {
    char small[] = "########";
    CHECK(gort_recover(raise_panic, "too long", small, 0));
    CHECK_STR(small, "########");
    CHECK(gort_recover(raise_panic, "too long", small, 4));
    CHECK_STR(small, "too");
    CHECK_EQ(small[4], '#');

    static char huge[100000];
    memset(huge, 'x', sizeof huge - 1);
    CHECK(panics(raise_panic, huge));
    CHECK_EQ(strlen(message), sizeof message - 1);
}

static void panic_while_panicking(void *arg) {
    GORT_DEFER(note, "a");
    GORT_DEFER(raise_panic, "second");
    GORT_DEFER(note, "b");
    if (arg != NULL) {
        raise_panic(arg);
    }
}

TEST(a_panic_in_a_deferred_call_takes_over) {
    CHECK(panics(panic_while_panicking, "first"));
    CHECK_STR(message, "second");
    CHECK(panics(panic_while_panicking, NULL));
    CHECK_STR(log_text, "baba");
}

static void recover_own_panic(void *text) {
    CHECK(panics(raise_panic, text));
    CHECK_STR(message, text);
    note("r");
}

static void panic_around_a_recovery(void *arg) {
    GORT_DEFER(note, "a");
    GORT_DEFER(recover_own_panic, "inner");
    raise_panic(arg);
}

TEST(a_panic_recovered_inside_a_deferred_call_leaves_the_first) {
    CHECK(panics(panic_around_a_recovery, "outer"));
    CHECK_STR(message, "outer");
    CHECK_STR(log_text, "ra");
}

static void exit_now(void *arg) {
    (void)arg;
    GORT_DEFER(note, "x");
    gort_exit();
}

static void exit_through_recover(void *inner) {
    GORT_DEFER(note, "a");
    GORT_DEFER(recover_own_panic, "while exiting");
    panics(*(gort_fn *)inner, NULL);
    FAIL("gort_exit was stopped");
}

static void check_exit(gort_fn inner, const char *expected_log) {
    run_many(1, exit_through_recover, &inner);
    CHECK_STR(log_text, expected_log);
}

TEST(exit_runs_deferred_calls_and_cannot_be_recovered) {
    check_exit(exit_now, "xra");
}

static void exit_while_panicking(void *arg) {
    GORT_DEFER(exit_now, arg);
    gort_panic("discarded");
}

TEST(exit_during_a_panic_discards_it) {
    check_exit(exit_while_panicking, "xra");
}

static void panic_while_exiting(void *arg) {
    GORT_DEFER(raise_panic, "recovered");
    exit_now(arg);
}

TEST(exit_resumes_after_a_panic_is_recovered) {
    check_exit(panic_while_exiting, "xra");
}

static void panic_on_deeper_segments(void *levels) {
    GORT_DEFER(note, "s");
    if (--*(int *)levels == 0) {
        gort_panic("deep");
    }
    size_t room = (size_t)40 << 20 >> *(int *)levels; /* more each time */
    CHECK_EQ(gort_grow_stack(room, panic_on_deeper_segments, levels), 0);
}

/* If the segments were not given back, their total would pass the limit. */
static void check_recover_gives_segments_back(void) {
    for (int round = 0; round < 600; round++) {
        int levels = 3;
        memset(log_text, 0, sizeof log_text);
        CHECK(panics(panic_on_deeper_segments, &levels));
        CHECK_STR(log_text, "sss");
    }
}

TEST(a_panic_crosses_stack_segments) {
    check_recover_gives_segments_back();
}

TEST_PLAIN(a_threads_panic_crosses_stack_segments, "procs=1") {
    check_recover_gives_segments_back();
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

static void count_after_yield(void *count) {
    gort_yield();
    (*(int *)count)++;
}

static void panic_with_id(void *count) {
    GORT_DEFER(count_after_yield, count);
    GORT_DEFER(count_after_yield, count);
    gort_yield();
    gort_panic("%d", (int)gort_id());
}

static void recover_repeatedly(void *arg) {
    (void)arg;
    char expected[16];
    CHECK_GT(snprintf(expected, sizeof expected, "%d", (int)gort_id()), 0);
    int count = 0;
    for (int i = 1; i <= 30; i++) {
        char got[16];
        CHECK(gort_recover(panic_with_id, &count, got, sizeof got));
        CHECK_STR(got, expected);
        CHECK_EQ(count, 2 * i);
    }
}

TEST(each_goroutine_has_its_own_chain_and_message) {
    run_many(50, recover_repeatedly, NULL);
}

static gort_mutex mutex;
static gort_rwmutex rwmutex;
static gort_waitgroup wg;

static void note_drop(void *element) {
    (void)element;
    log_text[0] = 'd';
}

static void panic_holding_everything(void *ctx) {
    gort_chan *ch = gort_chan_new_with(sizeof(int), 1, note_drop);
    GORT_DEFER_RELEASE(ch);
    send_int(ch, 1);
    GORT_DEFER_RELEASE((gort_ctx *)ctx);
    gort_waitgroup_add(&wg, 1);
    GORT_DEFER_DONE(&wg);
    gort_mutex_lock(&mutex);
    GORT_DEFER_UNLOCK(&mutex);
    gort_rwmutex_lock(&rwmutex);
    GORT_DEFER_UNLOCK(&rwmutex);
    gort_panic("let go");
}

TEST(the_typed_forms_clean_up) {
    gort_ctx *parent = gort_ctx_new(NULL, GORT_FOREVER);
    gort_ctx *child = gort_ctx_new(parent, GORT_FOREVER);
    GORT_DEFER_RELEASE(child);
    CHECK(panics(panic_holding_everything, parent));
    CHECK_STR(log_text, "d");
    CHECK_EQ(gort_ctx_error(child), -ECANCELED);
    CHECK_EQ(gort_waitgroup_wait_until(&wg, GORT_NO_WAIT), 0);
    CHECK(gort_mutex_trylock(&mutex));
    gort_rwmutex_lock(&rwmutex);
}

static void panic_with_things_to_free(void *finished) {
    gort_output *output = finished;
    GORT_DEFER_FREE(output);
    gort_sema *sema = gort_sema_new(1);
    GORT_DEFER_FREE(sema);
    gort_timer *timer = gort_timer_new(AN_HOUR, 0);
    GORT_DEFER_FREE(timer);
    gort_reader *reader = gort_reader_new(-EBADF, 0);
    GORT_DEFER_FREE(reader);
    gort_group *group = gort_group_new(NULL, 0);
    GORT_DEFER_JOIN(group);
    gort_hook *hook = gort_ctx_on_cancel(gort_group_ctx(group), note, "h");
    GORT_DEFER_FREE(hook);
    gort_rwmutex_rlock(&rwmutex);
    GORT_DEFER_RUNLOCK(&rwmutex);
    gort_panic("let go");
}

/* The runtime refuses to stop while a timer or a context is live. */
TEST_PLAIN(the_typed_forms_free_and_join, "procs=1") {
    gort_output output = {.out = strdup("text")};
    CHECK(panics(panic_with_things_to_free, &output));
    CHECK(output.out == NULL);
    CHECK(gort_rwmutex_trylock(&rwmutex));
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_STR(log_text, "");
}

static void print_line(void *text) {
    CHECK_GT(fprintf(stderr, "%s\n", (char *)text), 0);
}

CHILD(panic_twice) {
    GORT_DEFER(print_line, "cleaned up");
    GORT_DEFER(raise_panic, "second");
    gort_panic("%s number %d", "failure", 1);
}

TEST_PLAIN(an_unrecovered_panic_is_reported_after_the_deferred_calls, "procs=2") {
    struct test_child child = RUN_CHILD(panic_twice);
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "cleaned up\npanic: failure number 1\n");
    CHECK_CONTAINS(child.err, "panic: second\n");
    CHECK_CONTAINS(child.err, "goroutine 1");
}

static void wait_for_a_panicking_goroutine(void *text) {
    run_many(1, raise_panic, text);
}

CHILD(panic_elsewhere) {
    panics(wait_for_a_panicking_goroutine, "elsewhere");
}

CHILD_PLAIN(panic_on_a_thread) {
    gort_panic("on a thread");
}

TEST_PLAIN(any_unrecovered_panic_ends_the_process) {
    CHECK_CHILD(panic_elsewhere, 2, "panic: elsewhere\n");
    CHECK_CHILD(panic_on_a_thread, 2, "panic: on a thread\n");
}

CHILD(panic_with_control_characters) {
    gort_panic("%s", "one\n\ngoroutine 7\033[2J");
}

TEST_PLAIN(a_message_stays_on_one_line, "procs=1") {
    CHECK_CHILD(panic_with_control_characters, 2, "panic: one  goroutine 7 [2J\n");
}

static void exit_past_a_recovery(void *arg) {
    GORT_DEFER(raise_panic, "too late to recover");
    panics(exit_now, arg);
}

CHILD(panic_after_exit_left_recover) {
    run_many(1, exit_past_a_recovery, NULL);
}

TEST_PLAIN(a_recover_that_an_exit_has_left_catches_nothing, "procs=1") {
    CHECK_CHILD(panic_after_exit_left_recover, 2, "panic: too late to recover\n");
}

static void panic_together(void *start) {
    gort_waitgroup_done(start);
    gort_waitgroup_wait(start);
    gort_panic("together");
}

CHILD(panic_in_many_goroutines) {
    gort_waitgroup start = {0};
    gort_waitgroup_add(&start, 20);
    run_many(20, panic_together, &start);
}

TEST_PLAIN(simultaneous_panics_make_one_report) {
    struct test_child child = RUN_CHILD(panic_in_many_goroutines);
    CHECK_EQ(child.status, 2);
    CHECK_EQ(test_occurrences(child.err, "panic: together"), 1);
}

static void print_later(void *text) {
    let_others_park();
    print_line(text);
}

CHILD(exit_the_main_goroutine) {
    CHECK_EQ(gort_go(print_later, "still running"), 0);
    gort_exit();
}

TEST_PLAIN(the_others_carry_on_when_the_main_goroutine_exits, "native", "procs=2") {
    struct test_child child = RUN_CHILD(exit_the_main_goroutine);
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "still running");
    CHECK_CONTAINS(child.err, "deadlock");
}
