/* The report that follows a fault, an abort, a panic or SIGQUIT. Sanitizers have their own. */
#include "report.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { KILLED = 128 };

static int *volatile nowhere = (int *)16;
static volatile bool always = true;

static void start_bystander(void) {
    spawn_named("bystander", wait_for_ever, NULL);
    dump_when("[select (no cases)");
}

/* Checks that the culprit comes first and the others after. */
static void check_report(struct test_child child, int status, const char *message,
                         const char *frame) {
    CHECK_EQ(child.status, status);
    CHECK(strstr(child.err, message) == child.err);
    const char *culprit = entry_with(child.err, "goroutine 1 [");
    CHECK(strstr(child.err, culprit) < strstr(child.err, "\"bystander\""));
    CHECK_NAMES(culprit, frame);
    CHECK_NAMES(entry_with(child.err, "\"bystander\""), "\nwait_for_ever(...)\n");
}

OWN_FRAME static void write_nowhere(void *arg) {
    (void)arg;
    *nowhere = 1;
}

CHILD(fault) {
    start_bystander();
    write_nowhere(NULL);
}

TEST_PLAIN(a_fault_is_reported, "native") {
    check_report(RUN_CHILD(fault), KILLED + SIGSEGV,
                 "SIGSEGV: segmentation violation at address 0x10\n\n", "]:\nwrite_nowhere(...)\n");
}

CHILD(call_null) {
    static void (*volatile function)(void);
    start_bystander();
    function(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    NO_TAIL_CALL();
}

TEST_PLAIN(a_call_to_nowhere_shows_its_caller, "native") {
    check_report(RUN_CHILD(call_null), KILLED + SIGSEGV, "SIGSEGV", "]:\ncall_null(...)\n");
}

CHILD(call_abort) {
    start_bystander();
    abort();
}

TEST_PLAIN(an_abort_is_reported, "native") {
    check_report(RUN_CHILD(call_abort), KILLED + SIGABRT, "SIGABRT: abort\n\n", "\ncall_abort(");
}

CHILD(free_twice) {
    start_bystander();
    void *volatile memory = malloc(5000);
    void *volatile neighbour = malloc(5000);
    free(memory);
    free(memory); /* NOLINT(clang-analyzer-unix.Malloc) */
    free(neighbour);
}

TEST_PLAIN(a_crash_inside_the_allocator_is_reported, "native") {
    struct test_child child = RUN_CHILD(free_twice);
    CHECK_GT(child.status, KILLED);
    CHECK_NAMES(entry_with(child.err, "goroutine 1 ["), "\nfree_twice(");
}

OWN_FRAME static void smash_own_stack(void *arg) {
    volatile uintptr_t *frame = __builtin_frame_address(0);
    frame[0] = frame[1] = 0x4141414141414141;
    wait_for_ever(arg);
    NO_TAIL_CALL();
}

CHILD(fault_beside_a_smashed_stack) {
    spawn_named("smashed", smash_own_stack, NULL);
    spawn_named("bystander", wait_for_ever, NULL);
    WAIT_UNTIL(test_occurrences(dump_now(), "[select (no cases)") == 2);
    write_nowhere(NULL);
}

TEST_PLAIN(a_smashed_stack_spoils_only_its_own_entry, "native") {
    struct test_child child = RUN_CHILD(fault_beside_a_smashed_stack);
    check_report(child, KILLED + SIGSEGV, "SIGSEGV", "\nwrite_nowhere(");
    CHECK_NAMES(entry_with(child.err, "\"smashed\""), "\nsmash_own_stack(");
}

CHILD(fault_everywhere) {
    run_many(16, write_nowhere, NULL);
}

TEST_PLAIN(simultaneous_faults_make_one_report, "native") {
    struct test_child child = RUN_CHILD(fault_everywhere);
    CHECK_EQ(child.status, KILLED + SIGSEGV);
    CHECK_EQ(test_occurrences(child.err, "SIGSEGV"), 1);
    CHECK_CONTAINS(child.err, "goroutine 1 [");
}

CHILD(give_up) {
    start_bystander();
    printf("buffered");
    gort_panic("lost %d", 7);
}

TEST_PLAIN(a_panic_is_reported) {
    struct test_child child = RUN_CHILD(give_up);
    check_report(child, 2, "panic: lost 7\n\n", "\ngive_up(");
    CHECK_STR(child.out, "buffered");
}

/* ---- SIGQUIT ---- */

static void *quit_soon(void *arg) {
    usleep(20000);
    kill(getpid(), SIGQUIT);
    return arg;
}

CHILD(quit_while_idle) {
    start_bystander();
    thread_start(quit_soon, NULL);
    gort_sleep(AN_HOUR);
    NO_TAIL_CALL();
}

CHILD(quit_while_switching) {
    start_bystander();
    thread_start(quit_soon, NULL);
    while (always) {
        gort_yield();
    }
}

CHILD(quit_while_computing) {
    start_bystander();
    thread_start(quit_soon, NULL);
    while (always) {
    }
}

static void check_quit(struct test_child child, const char *frame) {
    CHECK_EQ(child.status, 2);
    CHECK(strstr(child.err, "SIGQUIT: quit\n\n") == child.err);
    CHECK_NAMES(entry_with(child.err, "goroutine 1 ["), frame);
    CHECK_NAMES(entry_with(child.err, "\"bystander\""), "\nwait_for_ever(...)\n");
}

TEST_PLAIN(sigquit_lists_every_goroutine, "native") {
    check_quit(RUN_CHILD(quit_while_idle), "\nquit_while_idle(");
    check_quit(RUN_CHILD(quit_while_switching), "\nquit_while_switching(");
    check_quit(RUN_CHILD(quit_while_computing), "\nquit_while_computing(");
}

/* ---- In a host ---- */

CHILD_PLAIN(fault_in_a_host) {
    start_bystander();
    run_many(1, write_nowhere, NULL);
}

CHILD_PLAIN(fault_in_a_host_that_asked) {
    CHECK_EQ(gort_report_crashes(), 0);
    start_bystander();
    write_nowhere(NULL);
}

TEST_PLAIN(a_host_gets_a_report_only_if_it_asks, "native") {
    struct test_child child = RUN_CHILD(fault_in_a_host);
    CHECK_EQ(child.status, KILLED + SIGSEGV);
    CHECK_STR(child.err, "");

    child = RUN_CHILD(fault_in_a_host_that_asked);
    CHECK_EQ(child.status, KILLED + SIGSEGV);
    CHECK_NAMES(entry_with(child.err, "thread "), "\nwrite_nowhere(");
    CHECK_CONTAINS(child.err, "\"bystander\"");
}

static void exit_with_42(int signo) {
    (void)signo;
    _exit(42);
}

CHILD_PLAIN(fault_with_a_handler) {
    signal(SIGSEGV, exit_with_42);
    CHECK_EQ(gort_report_crashes(), 0);
    fault_in_a_host();
}

TEST_PLAIN(the_hosts_handler_comes_first, "native") {
    struct test_child child = RUN_CHILD(fault_with_a_handler);
    CHECK_EQ(child.status, 42);
    CHECK_STR(child.err, "");
}

/* ---- Faults that are the runtime's to report ---- */

OWN_FRAME static void recurse_for_ever(void *arg) {
    volatile char frame[100] = "";
    if (always) {
        recurse_for_ever(arg);
    }
    (void)frame[0];
}

CHILD_PLAIN(overflow) {
    signal(SIGSEGV, exit_with_42);
    gort_attr attr = {.name = "deep", .stack_limit = 64 << 10};
    CHECK_EQ(gort_go_with(&attr, recurse_for_ever, NULL), 0);
    gort_sleep(AN_HOUR);
}

TEST_PLAIN(an_overflow_gives_the_limit_and_a_backtrace, "native") {
    struct test_child child = RUN_CHILD(overflow);
    CHECK_EQ(child.status, 2);
    CHECK(strstr(child.err, "fatal error: stack overflow\n") == child.err);
    CHECK_CONTAINS(child.err, "stack limit of 64 KiB");
    CHECK_CONTAINS(child.err, "GORT_STACK_SIZE");
    const char *entry = entry_with(child.err, "\"deep\"");
    CHECK_CONTAINS(entry, " frames elided...\n");
    CHECK_NAMES(entry, "\nrecurse_for_ever(");
    CHECK_NAMES(entry, "\ncreated by overflow\n");
}

CHILD(touch_a_packed_stack) {
    *(volatile char *)start_packed_goroutine() = 1;
}

TEST_PLAIN(a_stray_access_names_the_flag_and_both_goroutines, "heavy") {
    if (!can_pack()) {
        test_skip("packing needs guard markers");
    }
    struct test_child child = RUN_CHILD(touch_a_packed_stack);
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(entry_with(child.err, "access to a packed stack"), "GORT_PRIVATE_STACK");
    CHECK_NAMES(entry_with(child.err, "goroutine 1 ["), "\ntouch_a_packed_stack(");
    CHECK_NAMES(entry_with(child.err, "\"private\""), "\nshow_local_and_wait(");
}

CHILD(panic_with_a_buffered_log) {
    FILE *log = fdopen(dup(STDERR_FILENO), "w");
    CHECK_EQ(setvbuf(log, NULL, _IOFBF, BUFSIZ), 0);
    CHECK_GE(fputs("the last line of the log\n", log), 0);
    gort_panic("no way on");
}

CHILD_PLAIN(panic_before_the_runtime_has_started) {
    panic_with_a_buffered_log();
}

static void read_a_line(void *stream) {
    char line[8];
    CHECK(fgets(line, sizeof line, stream) == NULL);
}

CHILD(panic_beside_a_blocked_reader) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    FILE *input = fdopen(ends[0], "r");
    CHECK_EQ(gort_go(read_a_line, input), 0);
    while (ftrylockfile(input) == 0) {
        funlockfile(input);
        let_others_park();
    }
    panic_with_a_buffered_log();
}

TEST_PLAIN(a_fatal_panic_flushes_every_stream, "native", "procs=2") {
    CHECK_CHILD(panic_with_a_buffered_log, 2, "the last line of the log");
    CHECK_CHILD(panic_before_the_runtime_has_started, 2, "the last line of the log");
    CHECK_CHILD(panic_beside_a_blocked_reader, 2, "the last line of the log");
}
