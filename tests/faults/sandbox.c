/* Where an old kernel or a container refuses an optional system call, everything still works. A
 * program may also enter its sandbox after the runtime has started. */
#include "../preempt/spinning.h"
#include "../stack/stacks.h"
#include "bodies.h"
#include "inject.h"
#include "workload.h"

#include <limits.h>

enum { OPTIONAL_CALLS = CALL_MEMBARRIER | CALL_PROCESS_MADVISE | CALL_EPOLL_PWAIT2 };

static void wait_in_read(void *pipe_end) {
    CHECK_EQ(read(*(int *)pipe_end, &(char){0}, 1), 0);
}

/* These use no CPU time, so only a hand-off can free their Ps. */
static void check_hand_off(void) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    gort_waitgroup wg = {{0}};
    uint64_t handoffs = stats_now().handoffs;
    spawn_many(&wg, gort_maxprocs() + 1, wait_in_read, &ends[0]);
    WAIT_UNTIL(stats_now().handoffs > handoffs);
    run_many(1, do_nothing, NULL);
    CHECK_EQ(close(ends[1]), 0);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(close(ends[0]), 0);
}

static void nap_until_stopped(const atomic_bool *stop) {
    while (!*stop) {
        usleep(200);
    }
}

/* Without /proc only a thread's CPU clock shows that it blocks, and these use a little CPU time.
 * They must lose their Ps all the same. */
static void check_hand_off_from_short_sleeps(void) {
    struct spinners spinners;
    spinners_start(&spinners, nap_until_stopped);
    spinners_stop(&spinners);
}

/* Without /proc, a spinner that the kernel has descheduled may be handed off instead. */
static void check_preemption(void) {
    struct spinners spinners;
    uint64_t preemptions = stats_now().preemptions;
    spinners_start(&spinners, spin_without_calls);
    WAIT_UNTIL(stats_now().preemptions > preemptions || is_outage(CALL_PROC));
    spinners_stop(&spinners);
}

static void sleep_precisely(void *arg) {
    (void)arg;
    gort_time start = gort_now();
    CHECK_EQ(gort_sleep(BRIEFLY), 0);
    CHECK_GE(gort_since(start), BRIEFLY);
}

/* With a descriptor open, an idle thread waits for timers in the poller. */
static void check_timers(void) {
    gort_fd listener = gort_listen("tcp", "127.0.0.1:0");
    CHECK_GE(listener, 0);
    run_many(3, sleep_precisely, NULL);
    CHECK_EQ(gort_close(listener), 0);
}

enum { SLEEPERS = 40 };

static struct {
    gort_waitgroup touched, released;
    atomic_int count;
    const char *deep[SLEEPERS];
} sleepers;

static NOINLINE const char *touch_deeply(void) {
    touch_stack(64 * KIB);
    return (const char *)__builtin_frame_address(0) - 48 * KIB;
}

static void touch_and_wait(void *arg) {
    (void)arg;
    uint64_t words[16];
    fill_words(words, COUNT_OF(words), gort_id());
    sleepers.deep[sleepers.count++] = touch_deeply();
    gort_waitgroup_done(&sleepers.touched);
    gort_waitgroup_wait(&sleepers.released);
    check_words(words, COUNT_OF(words), gort_id());
}

static void check_reclaim(void) {
    sleepers.count = 0;
    gort_waitgroup_add(&sleepers.touched, SLEEPERS);
    gort_waitgroup_add(&sleepers.released, 1);
    for (int i = 0; i < SLEEPERS; i++) {
        gort_attr attr = {.flags = i % 2 ? GORT_PRIVATE_STACK : 0};
        CHECK_EQ(gort_go_with(&attr, touch_and_wait, NULL), 0);
    }
    gort_waitgroup_wait(&sleepers.touched);
    for (int i = 0; i < SLEEPERS; i++) {
        WAIT_UNTIL(!is_resident(sleepers.deep[i]));
    }
    gort_waitgroup_done(&sleepers.released);
    WAIT_UNTIL(stats_now().goroutines == 0);
}

static void check_everything(void) {
    run_workload(0);
    check_hand_off();
    check_hand_off_from_short_sleeps();
    check_preemption();
    check_timers();
    check_reclaim();
}

static void work_without(int kinds, int error) {
    inject(kinds, error, 1, LONG_MAX);
    check_everything();
    write_reports(0);
    CHECK_EQ(injected_kinds(), kinds);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST_PLAIN(on_an_old_kernel, "GORT_DEBUG=slice=200us") {
    work_without(OPTIONAL_CALLS | CALL_GUARD_MARKER, ENOSYS);
}

TEST_PLAIN(in_a_container, "GORT_DEBUG=slice=200us") {
    work_without(OPTIONAL_CALLS, EPERM);
}

TEST_PLAIN(without_proc, "GORT_DEBUG=slice=200us,guardmarkers=0") {
    work_without(CALL_PROC, ENOENT);
}

static void enter_sandbox_late(int error) {
    check_everything();
    CHECK_EQ(injected_kinds(), 0);
    work_without(OPTIONAL_CALLS | CALL_PROC, error);
}

TEST_PLAIN(when_calls_become_forbidden, "GORT_DEBUG=slice=200us") {
    enter_sandbox_late(EPERM);
}

TEST_PLAIN(when_calls_become_unknown, "GORT_DEBUG=slice=200us") {
    enter_sandbox_late(ENOSYS);
}
