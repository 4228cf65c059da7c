/* An overflow ends the process with an explanation, and other faults are left to the host. */
#include "filter.h"
#include "gate.h"
#include "stacks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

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

/* ---- Frames of code that has no stack probes, as Debian's libraries have none ---- */

/* Moves the stack pointer as such code does, and writes at the bottom of the frame. */
static NOINLINE void make_unprobed_frame(size_t size) {
#ifdef __x86_64__
    __asm__ volatile("sub %0, %%rsp; movq $1, (%%rsp); add %0, %%rsp" ::"r"(size) : "memory");
#else
    __asm__ volatile("sub sp, sp, %0; str xzr, [sp]; add sp, sp, %0" ::"r"(size) : "memory");
#endif
}

static NOINLINE void recurse_with_large_frames(void *arg) {
    char frame[200 * KIB];
    make_unprobed_frame(MIB);
    if (always) {
        recurse_with_large_frames(arg);
    }
    escape(frame);
}

static void park_crowd(int count) {
    gate = int_chan(0);
    spawn_many(&wg, count, wait_at_gate, NULL);
    WAIT_UNTIL(started == count);
}

CHILD(overflow_by_large_frames) {
    park_crowd(100);
    run_with_limit(0, recurse_with_large_frames);
}

TEST_PLAIN(a_frame_of_1_mib_cannot_step_over_the_default_guard) {
    static const char *const guards[] = {"GORT_DEBUG=guardmarkers=1", "GORT_DEBUG=guardmarkers=0"};
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        struct test_child child = RUN_CHILD(overflow_by_large_frames, guards[i]);
        CHECK_EQ(child.status, 2);
        CHECK_CONTAINS(child.err, "limit of 8192 KiB");
        CHECK(!strstr(child.err, "stepped over"));
    }
}

/* Small stacks lie 320 KiB apart. */
static _Atomic(char *) highest_frame;

static void leap_from_the_highest(void *size) {
    char *frame = __builtin_frame_address(0);
    highest_frame = frame > highest_frame ? frame : highest_frame;
    wait_at_gate(NULL);
    if (frame == highest_frame) {
        printf("goroutine %lu has", (unsigned long)gort_id());
        fflush(stdout);
        make_unprobed_frame((size_t)size);
    }
}

CHILD_PLAIN(leap_into_another_guard, "GORT_STACK_SIZE=256k", "GORT_MAXPROCS=1") {
    gate = int_chan(0);
    spawn_many(&wg, 40, leap_from_the_highest, (void *)((320 + 288) * KIB));
    WAIT_UNTIL(started == 40);
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
}

static void leap_into_nothing(void *unused) {
    (void)unused;
    make_unprobed_frame(1024 * MIB);
}

CHILD_PLAIN(leap_out_of_all_stacks) {
    run_with_limit(64 * KIB, leap_into_nothing);
}

TEST_PLAIN(a_frame_that_steps_over_a_guard_and_faults_is_blamed) {
    struct test_child child = RUN_CHILD(leap_into_another_guard);
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "stack overflow");
    CHECK_CONTAINS(child.err, "stepped over");
    CHECK_CONTAINS(child.err, child.out);
    check_report(RUN_CHILD(leap_out_of_all_stacks));
}

/* ---- Stray pointers ---- */

static void overrun_a_local(void *unused) {
    (void)unused;
    const volatile char *byte = __builtin_frame_address(0);
    for (size_t i = 0; i < 64 * KIB; i++) {
        (void)byte[i];
    }
}

static void overrun_at_the_gate(void *unused) {
    wait_at_gate(unused);
    overrun_a_local(unused);
}

/* The first has the lowest slot, and the others come after it. */
CHILD_PLAIN(overrun_into_the_next_guard, "GORT_STACK_SIZE=256k") {
    gate = int_chan(0);
    CHECK_EQ(gort_go_with(&(gort_attr){.name = "stray"}, overrun_at_the_gate, NULL), 0);
    WAIT_UNTIL(started == 1);
    spawn_many(&wg, 10, wait_at_gate, NULL);
    WAIT_UNTIL(started == 11);
    gort_chan_close(gate);
    gort_sleep(AN_HOUR);
}

static char *frames[60];

/* Every other one stays. */
static void note_frame_and_maybe_stay(void *unused) {
    int number = started;
    frames[number] = __builtin_frame_address(0);
    wait_at_gate(unused);
    if (number % 2 == 1) {
        gort_sleep(AN_HOUR);
    }
}

static bool lies_beneath_one_that_stays(const char *frame) {
    bool found = false;
    for (size_t i = 1; i < COUNT_OF(frames); i += 2) {
        found |= (uintptr_t)frames[i] - (uintptr_t)frame < 11 * MIB;
    }
    return found;
}

/* It runs on a stack of another size, and so takes none of theirs. */
static void use_an_ended_goroutines_local(void *unused) {
    (void)unused;
    for (unsigned char in_memory;; gort_sleep(BRIEFLY)) {
        for (size_t i = 0; i < COUNT_OF(frames); i += 2) {
            char *page = frames[i] - (uintptr_t)frames[i] % (uintptr_t)sysconf(_SC_PAGESIZE);
            if (lies_beneath_one_that_stays(frames[i]) && mincore(page, 1, &in_memory) != 0) {
                *(volatile char *)frames[i] = 1;
            }
        }
    }
}

CHILD_PLAIN(touch_a_gap, "GORT_DEBUG=slice=100us", "GORT_MAXPROCS=1") {
    gate = int_chan(0);
    spawn_many(&wg, COUNT_OF(frames), note_frame_and_maybe_stay, NULL);
    WAIT_UNTIL(started == COUNT_OF(frames));
    gort_chan_close(gate);
    gort_attr attr = {.name = "stray", .stack_limit = 64 * KIB};
    CHECK_EQ(gort_go_with(&attr, use_an_ended_goroutines_local, NULL), 0);
    gort_sleep(AN_HOUR);
}

static void check_stray(struct test_child child, const char *place) {
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "access outside a stack");
    CHECK_CONTAINS(child.err, place);
    const char *first_listed = strstr(child.err, "\n\ngoroutine ");
    CHECK(first_listed != NULL && strstr(first_listed, "stray") != NULL);
    CHECK(strstr(first_listed, "stray") < strchr(first_listed + 2, '\n'));
}

TEST_PLAIN(a_fault_between_stacks_names_its_goroutine) {
    check_stray(RUN_CHILD(overrun_into_the_next_guard), "the guard of another stack");
    check_stray(RUN_CHILD(touch_a_gap), "unused space for stacks");
}

/* ---- Segments, and faults that are not ours ---- */

CHILD(overflow_a_segment) {
    gort_grow_stack(10 * MIB, recurse_for_ever, NULL);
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

CHILD(overflow_the_last_of_a_million, "GORT_STACK_SIZE=64k") {
    int64_t before = memory_in_use();
    park_crowd(1000000);
    CHECK(sysconf(_SC_PAGESIZE) != 4096 || (memory_in_use() - before) / 1000000 <= 4900);
    CHECK_LT(test_mapping_count(), 5000);
    run_with_limit(0, recurse_for_ever);
}

TEST_PLAIN(a_million_small_stacks_take_few_mappings_and_the_last_is_guarded, "heavy",
           "timeout=300") {
    need_guard_markers();
    CHECK_CHILD(overflow_the_last_of_a_million, 2, "limit of 64 KiB");
}

TEST(a_hundred_thousand_run_without_markers, "heavy", "GORT_DEBUG=guardmarkers=0") {
    park_crowd(100000);
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(started, 100000);
}

/* ---- More stacks than mprotect has mappings for ---- */

static int guard_limit(void) {
    char text[16] = "";
    int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    CHECK_GT(read(fd, text, sizeof text - 1), 0);
    CHECK_EQ(close(fd), 0);
    long limit = strtol(text, NULL, 10) / 4;
    if (limit > 100000) {
        test_skip("vm.max_map_count is too high to reach");
    }
    return (int)limit;
}

/* As Docker does. Guards then have to be moved. */
static void refuse_fences(void) {
    refuse_calls((long[]){SYS_userfaultfd}, 1, EPERM);
}

static void need_fences(void) {
    enum { USER_MODE_ONLY = 1, POPULATE_READ = 22 };
    long fd = syscall(SYS_userfaultfd, USER_MODE_ONLY);
    uint64_t api[] = {0xaa, 1 /* write protection */, 0};
    if (fd < 0 || syscall(SYS_ioctl, fd, 0xc018aa3fUL, api) || madvise(NULL, 0, POPULATE_READ)) {
        test_skip("userfaultfd is absent or refused");
    }
    CHECK_EQ(close((int)fd), 0);
}

static gort_chan *cue;

/* It would overwrite its neighbour's frames and return, touching nothing near its own limit. */
static void leap_on_cue(void *arg) {
    (void)arg;
    gort_chan_recv(cue, NULL);
    char *far = alloca(10 * MIB + 10 * KIB);
    escape(memset(far, 1, 16 * KIB));
    FAIL("the overflow went unnoticed");
}

static void recurse_on_cue(void *arg) {
    gort_chan_recv(cue, NULL);
    recurse_for_ever(arg);
}

static void recurse_on_a_segment(void *arg) {
    gort_grow_stack(10 * MIB, recurse_on_cue, arg);
}

/* The culprit is the oldest goroutine or the newest, so it has lost its guard or never had one. */
CHILD(overflow_in_a_crowd, "GORT_DEBUG=guardmarkers=0") {
    const char *how = getenv("HOW");
    CHECK(how != NULL);
    gort_fn culprit = strstr(how, "leap")      ? leap_on_cue
                      : strstr(how, "segment") ? recurse_on_a_segment
                                               : recurse_on_cue;
    cue = int_chan(0);
    if (!strstr(how, "fenced")) {
        refuse_fences();
    }
    if (strstr(how, "late")) {
        park_crowd(guard_limit() + 500);
    }
    CHECK_EQ(gort_go_with(&(gort_attr){.name = "diver"}, culprit, NULL), 0);
    let_others_park();
    if (strstr(how, "early")) {
        park_crowd(2 * guard_limit() + 500);
    }
    gort_chan_close(cue);
    gort_sleep(AN_HOUR);
}

static void check_named_in_a_crowd(const char *how) {
    guard_limit();
    struct test_child child = RUN_CHILD(overflow_in_a_crowd, how);
    CHECK_EQ(child.status, 2);
    const char *report = strstr(child.err, "fatal error: stack overflow");
    CHECK(report != NULL);
    const char *first_listed = strstr(report, "\n\ngoroutine ");
    CHECK(first_listed != NULL);
    CHECK(strstr(first_listed, "diver") < strchr(first_listed + 2, '\n'));
    CHECK(strstr(first_listed, "diver") != NULL);
    CHECK_EQ(test_occurrences(child.err, "vm.max_map_count"), !strstr(how, "fenced"));
}

TEST_PLAIN(further_stacks_are_fenced_without_a_warning) {
    need_fences();
    check_named_in_a_crowd("HOW=late fenced leap");
}

TEST_PLAIN(a_stack_that_never_had_a_guard_gets_one_to_run) {
    check_named_in_a_crowd("HOW=late leap");
}

TEST_PLAIN(a_stack_that_lost_its_guard_gets_another) {
    check_named_in_a_crowd("HOW=early recursion");
}

TEST_PLAIN(a_segment_keeps_its_guard_in_a_crowd) {
    check_named_in_a_crowd("HOW=early segment");
}

/* Has the kernel write there, so that a guard gives an error and not a fault. A default stack has
 * from 8 MiB and 64 KiB to 9 MiB. */
static void check_own_guard(void) {
    const char *guard = (const char *)__builtin_frame_address(0) - (9 * MIB + 16 * KIB);
    CHECK_EQ(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, guard), -1);
    CHECK_EQ(errno, EFAULT);
}

static void check_guard_at_each_turn(void *arg) {
    check_own_guard();
    wait_at_gate(arg);
    check_own_guard();
    gort_sleep(BRIEFLY);
    check_own_guard();
}

static void check_guard_and_end(void *arg) {
    check_guard_at_each_turn(arg);
    gort_waitgroup_done(&wg);
}

/* A fork changes the protection of the parent's pages too. */
static void fork_and_exit(void) {
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    CHECK_EQ(waitpid(child, NULL, 0), child);
}

static void take_turns(int count) {
    gate = int_chan(0);
    started = 0;
    spawn_many(&wg, count, check_guard_at_each_turn, NULL);
    WAIT_UNTIL(started == count);
    CHECK_LT(test_mapping_count(), 2 * guard_limit() + 1000);
    fork_and_exit();
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}

TEST(every_goroutine_has_a_guard_whenever_it_runs, "procs=1,2,8", "GORT_DEBUG=guardmarkers=0") {
    refuse_fences();
    take_turns(guard_limit() * 5 / 4);
}

TEST_PLAIN(fences_outlast_trimming_and_go_at_a_stop, "GORT_DEBUG=guardmarkers=0,slice=1ms") {
    need_fences();
    int64_t descriptors = test_descriptor_count();
    int64_t before = test_address_space_bytes();
    take_turns(guard_limit() + 1000);
    while (test_address_space_bytes() - before > guard_limit() * (int64_t)(8 * MIB)) {
        usleep(1000);
    }
    take_turns(1000);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(test_descriptor_count(), descriptors);
}

TEST(and_likewise_when_the_program_has_used_up_the_mappings, "GORT_DEBUG=guardmarkers=0") {
    refuse_fences();
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t count = 4 * (size_t)guard_limit() - 1000;
    char *pages = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i += 2) {
        CHECK_EQ(mprotect(pages + i * page, page, PROT_READ), 0);
    }
    gate = int_chan(0);
    gort_waitgroup_add(&wg, 2000);
    for (int i = 0; i < 2000; i++) {
        CHECK_EQ(gort_go(check_guard_and_end, NULL), 0);
    }
    WAIT_UNTIL(started == 2000);
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
}
