/* An overflow ends the process with an explanation, and other faults are left to the host. */
#include "gate.h"
#include "stacks.h"

#include <signal.h>

static gort_waitgroup wg;
static volatile bool always = true;

static NOINLINE void recurse_for_ever(void *arg) {
    char frame[200];
    escape(frame);
    if (always) {
        recurse_for_ever(arg);
    }
    escape(frame);
}

static void run_with_limit(size_t limit, gort_fn fn) {
    CHECK_EQ(gort_go_with(&(gort_attr){.name = "diver", .stack_limit = limit}, fn, NULL), 0);
    gort_sleep(AN_HOUR);
}

CHILD(overflow_64_kib) {
    run_with_limit(64 * KIB, recurse_for_ever);
}

static void check_report(struct test_child child) {
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "stack overflow");
    CHECK_CONTAINS(child.err, "diver");
    CHECK_CONTAINS(child.err, "limit of 64 KiB");
    CHECK_CONTAINS(child.err, "gort_attr.stack_limit");
    CHECK_CONTAINS(child.err, "\n\t"); /* the place of a frame */
}

TEST_PLAIN(the_report_has_the_goroutine_its_limit_a_backtrace_and_a_remedy) {
    check_report(RUN_CHILD(overflow_64_kib));
    check_report(RUN_CHILD(overflow_64_kib, "GORT_DEBUG=guardmarkers=0"));
}

CHILD_PLAIN(overflow_in_a_host) {
    run_with_limit(64 * KIB, recurse_for_ever);
}

TEST_PLAIN(an_overflow_is_reported_without_gort_main) {
    check_report(RUN_CHILD(overflow_in_a_host));
}

CHILD(overflow_a_tiny_limit) {
    run_with_limit(1, recurse_for_ever);
}

TEST_PLAIN(a_tiny_limit_is_raised_to_16_kib) {
    if (sysconf(_SC_PAGESIZE) > (long)(16 * KIB)) {
        test_skip("a page is larger than that");
    }
    CHECK_CHILD(overflow_a_tiny_limit, 2, "limit of 16 KiB");
}

static void leap(void *arg) {
    (void)arg;
    touch_stack(MIB);
}

CHILD(leap_over_the_guard) {
    run_with_limit(64 * KIB, leap);
}

TEST_PLAIN(a_frame_larger_than_the_guard_is_caught) {
    CHECK_CHILD(leap_over_the_guard, 2, "stack overflow");
}

CHILD(overflow_a_segment) {
    gort_grow_stack(9 * MIB, recurse_for_ever, NULL);
}

TEST_PLAIN(a_segment_is_guarded) {
    CHECK_CHILD(overflow_a_segment, 2, "Ask gort_grow_stack");
}

static void handle_fault(int signo) {
    _exit(signo);
}

static void touch_forbidden_page(void *arg) {
    (void)arg;
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

CHILD_PLAIN(fault_in_a_host_with_a_handler) {
    CHECK(signal(SIGSEGV, handle_fault) != SIG_ERR);
    run_with_limit(0, touch_forbidden_page);
}

TEST_PLAIN(another_fault_goes_to_the_hosts_handler) {
    struct test_child child = RUN_CHILD(fault_in_a_host_with_a_handler);
    CHECK_EQ(child.status, SIGSEGV);
    CHECK_STR(child.err, "");
}

static void park_crowd(int count) {
    gate = int_chan(0);
    spawn_many(&wg, count, wait_at_gate, NULL);
    WAIT_UNTIL(started == count);
}

CHILD(overflow_the_last_of_a_million) {
    park_crowd(1000000);
    CHECK_LT(test_mapping_count(), 5000);
    run_with_limit(0, recurse_for_ever);
}

TEST_PLAIN(a_million_take_few_mappings_and_the_last_is_guarded, "heavy", "timeout=300") {
    need_guard_markers();
    CHECK_CHILD(overflow_the_last_of_a_million, 2, "limit of 256 KiB");
}

TEST(a_hundred_thousand_run_without_markers, "heavy", "GORT_DEBUG=guardmarkers=0") {
    park_crowd(100000);
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(started, 100000);
}

/* It goes no further than where its guard would have been. */
static void park_beyond_the_limit(void *arg) {
    (void)arg;
    escape(alloca(270 * KIB));
    gort_sleep(BRIEFLY);
    FAIL("the overflow went unnoticed");
}

CHILD(overflow_when_mappings_have_run_out, "GORT_DEBUG=guardmarkers=0") {
    park_crowd(40000);
    run_with_limit(0, park_beyond_the_limit);
}

TEST_PLAIN(an_unguarded_overflow_is_caught_at_a_switch, "heavy") {
    CHECK_CHILD(overflow_when_mappings_have_run_out, 2, "stack overflow");
}
