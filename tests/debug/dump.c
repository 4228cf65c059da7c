/* gort_dump. */
#include "report.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int started;
static atomic_bool finished;

OWN_FRAME static void wait_for_lock(void *mutex) {
    gort_mutex_lock(mutex);
    NO_TAIL_CALL();
}

OWN_FRAME static void wait_for_channel(void *ch) {
    gort_chan_recv(ch, NULL);
    NO_TAIL_CALL();
}

OWN_FRAME static void wait_for_socket(void *ends) {
    char byte;
    gort_read(gort_fd_adopt(*(int *)ends), &byte, 1, GORT_FOREVER);
}

OWN_FRAME static void wait_for_timer(void *arg) {
    (void)arg;
    gort_sleep(AN_HOUR);
    NO_TAIL_CALL();
}

OWN_FRAME static void block_in_read(void *ends) {
    char byte;
    started++;
    CHECK_EQ(read(*(int *)ends, &byte, 1), 1);
    finished = true;
}

OWN_FRAME static void block_announced(void *ends) {
    char byte;
    gort_syscall_enter();
    started++;
    CHECK_EQ(read(*(int *)ends, &byte, 1), 1);
    gort_syscall_exit();
}

OWN_FRAME static void spin(void *arg) {
    (void)arg;
    started++;
    while (!atomic_load_explicit(&finished, memory_order_relaxed)) {
    }
}

/* musl has no unwind tables, so a stack ends inside it, and the dump says so. */
static void check_whole(const char *text) {
#ifdef __GLIBC__
    CHECK_STR(strstr(text, "unavailable") ? text : "", "");
#else
    CHECK_EQ(test_occurrences(text, "unavailable"), test_occurrences(text, "further frames"));
#endif
}

static void check_entry(const char *dump, const char *heading, const char *frames) {
    const char *entry = entry_with(dump, heading);
    CHECK_NAMES(entry, frames);
    CHECK_NAMES(entry, "dump.c:");
    CHECK_NAMES(entry, "created by spawn_named in goroutine 1\n\t");
    check_whole(entry);
}

TEST(parked_goroutines_show_what_they_wait_for) {
    static gort_mutex mutex;
    static int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    gort_mutex_lock(&mutex);
    spawn_named("lock", wait_for_lock, &mutex);
    spawn_named("channel", wait_for_channel, int_chan(0));
    spawn_named("socket", wait_for_socket, ends);
    spawn_named("timer", wait_for_timer, NULL);

    check_entry(dump_when("[sync.Mutex.Lock"), "[sync.Mutex.Lock", "\nwait_for_lock(...)\n\t");
    check_entry(dump_when("[chan receive"), "[chan receive", "\nwait_for_channel(...)\n\t");
    check_entry(dump_when("[IO wait"), "[IO wait", "\nwait_for_socket(...)\n\t");
    check_entry(dump_when("[sleep"), "[sleep", "\nwait_for_timer(...)\n\t");

    const char *dump = dump_now();
    CHECK(strstr(dump, "goroutine 1 [running") == dump);
    CHECK_NAMES(entry_with(dump, "goroutine 1 "), "\nparked_goroutines_show_what_they_wait_for(");
    CHECK(!strstr(entry_with(dump, "goroutine 1 "), "created by"));
    CHECK_STR(strstr(dump, "gort__") ? dump : "", "");
}

/* ThreadSanitizer holds signals back from loops and from blocked threads. */
TEST(goroutines_on_threads_show_where_they_are, "native") {
    static int ends[2];
    CHECK_EQ(pipe(ends), 0);
    spawn_named("reader", block_in_read, ends);
    spawn_named("announcer", block_announced, ends);
    spawn_named("spinner", spin, NULL);
    WAIT_UNTIL(started == 3);
    const char *dump = dump_now();
    check_entry(dump, "\"reader\"", "\nblock_in_read(...)\n\t");
    check_entry(dump, "[syscall] \"announcer\"", "\nblock_announced(...)\n\t");
    check_entry(dump, "\"spinner\"", "\nspin(...)\n\t");
    if (gort_maxprocs() == 1) {
        CHECK_CONTAINS(dump, "[syscall] \"reader\"");
        CHECK_CONTAINS(dump, "[preempted] \"spinner\"");
    }
    /* The read has survived the signal. */
    CHECK_EQ(write(ends[1], "ab", 2), 2);
    WAIT_UNTIL(stats_now().goroutines == 1);
}

TEST(unstarted_goroutines_are_listed, "procs=1", "GORT_DEBUG=slice=3600s") {
    for (int i = 0; i < 1000; i++) {
        CHECK_EQ(gort_go(wait_for_timer, NULL), 0);
    }
    const char *entry = entry_with(dump_now(), "[runnable, not started] and 999 more like it:\n");
    CHECK_NAMES(entry, "\nwait_for_timer(...)\n");
}

TEST(like_goroutines_are_grouped) {
    gort_chan *ch = int_chan(0);
    for (int i = 0; i < 500; i++) {
        CHECK_EQ(gort_go(i % 5 ? wait_for_channel : wait_for_timer, ch), 0);
    }
    /* Until some of each have parked, those not yet started make groups of the same sizes. */
    dump_when("[chan receive");
    dump_when("[sleep");
    dump_when("] and 399 more like it:\n");
    const char *dump = dump_when("] and 99 more like it:\n");
    CHECK_CONTAINS(entry_with(dump, "[chan receive"), ", 390 more\n");
    CHECK_LT(strlen(dump), 4000);
}

OWN_FRAME static void wait_on_the_left(void) {
    wait_for_timer(NULL);
    started = 1;
}

OWN_FRAME static void wait_on_the_right(void) {
    wait_for_timer(NULL);
    started = 2;
}

static void take_sides(void *left) {
    (left ? wait_on_the_left : wait_on_the_right)();
    NO_TAIL_CALL();
}

TEST(stacks_that_differ_in_one_frame_stay_apart) {
    for (int i = 0; i < 30; i++) {
        CHECK_EQ(gort_go(take_sides, i % 3 ? NULL : &started), 0);
    }
    dump_when("] and 19 more like it:\n");
    const char *dump = dump_when("] and 9 more like it:\n");
    CHECK_NAMES(entry_with(dump, "and 9 more"), "\nwait_on_the_left(");
    CHECK_NAMES(entry_with(dump, "and 19 more"), "\nwait_on_the_right(");
}

TEST(long_waits_show_their_length, "procs=1") {
    spawn_named("sleeper", wait_for_timer, NULL);
    gort_sleep(GORT_SECOND);
    CHECK_CONTAINS(entry_with(dump_when(" second"), "\"sleeper\""), "[sleep, ");
}

static void lock_thread_and_wait(void *arg) {
    gort_lock_thread();
    wait_for_timer(arg);
}

TEST(a_locked_goroutine_is_marked) {
    spawn_named("tied", lock_thread_and_wait, NULL);
    const char *heading = ", locked to thread] \"tied\":\n";
    dump_when("[sleep");
    CHECK_NAMES(entry_with(dump_when(heading), heading), "\nwait_for_timer(...)\n");
}

TEST(any_name_stays_on_its_line) {
    static char long_name[5000];
    memset(long_name, 'x', sizeof long_name - 1);
    spawn_named("a\"b\\\n\x1b[0m\xff é %s", wait_for_timer, NULL);
    spawn_named(long_name, wait_for_ever, NULL);
    const char *dump = dump_now();
    CHECK_CONTAINS(dump, "] \"a\\\"b\\\\\\x0a\\x1b[0m\\xff é %s\":\n");
    CHECK_CONTAINS(dump, "xxx\"...:\n");
}

OWN_FRAME static void recurse(void *arg) {
    int depth = *(int *)arg - 1;
    if (depth > 0) {
        CHECK_EQ(gort_grow_stack(100 << 10, recurse, &depth), 0);
    } else {
        wait_for_timer(NULL);
    }
    NO_TAIL_CALL();
}

OWN_FRAME static void recurse_deeply(void *arg) {
    recurse(arg);
    NO_TAIL_CALL();
}

TEST(a_deep_stack_shows_both_ends_across_segments) {
    static int depth = 5000;
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = 64 << 10}, recurse_deeply, &depth), 0);
    const char *entry = entry_with(dump_when("[sleep"), "[sleep");
    CHECK_CONTAINS(entry, " frames elided...\n");
    CHECK_NAMES(entry, "\nwait_for_timer(...)\n");
    CHECK_NAMES(strstr(entry, "elided"), "\nrecurse(...)\n");
    CHECK_NAMES(strstr(entry, "elided"), "\nrecurse_deeply(...)\n");
    CHECK(!strstr(entry, "unavailable"));
}

TEST(a_packed_stack_is_read_where_it_lies, "heavy") {
    if (!can_pack()) {
        test_skip("packing needs guard markers");
    }
    start_packed_goroutine();
    const char *entry = entry_with(dump_now(), "\"private\"");
    CHECK_NAMES(entry, "\nwait_for_ever(...)\n");
    CHECK_NAMES(entry, "\nshow_local_and_wait(...)\n");
    CHECK(!strstr(entry, "unavailable"));
}

static void dump_into(void *text) {
    *(char **)text = dump_now();
    finished = true;
}

TEST(the_smallest_stack_can_dump) {
    char *dump = NULL;
    CHECK_EQ(gort_go_with(&(gort_attr){.stack_limit = 1}, dump_into, (void *)&dump), 0);
    WAIT_UNTIL(finished);
    CHECK_NAMES(entry_with(dump, "[running]"), "\ndump_into(...)\n");
}

TEST_PLAIN(a_plain_thread_can_dump) {
    CHECK(strncmp(dump_now(), "thread ", 7) == 0);
    spawn_named("sleeper", wait_for_timer, NULL);
    const char *dump = dump_when("[sleep");
    CHECK_NAMES(entry_with(dump, "[running]"), "\na_plain_thread_can_dump(...)\n");
    CHECK_NAMES(entry_with(dump, "[sleep"), "\nwait_for_timer(...)\n");
}

TEST(whoever_has_stopped_the_world_can_dump) {
    spawn_named("sleeper", wait_for_timer, NULL);
    dump_when("[sleep");
    CHECK_EQ(gort_stop_world(), 0);
    const char *dump = dump_now();
    gort_start_world();
    check_entry(dump, "[sleep", "\nwait_for_timer(...)\n");
}

static void spin_with_signals_blocked(void *arg) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    spin(arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

TEST(a_thread_that_cannot_be_stopped_is_passed_over, "heavy") {
    spawn_named("deaf", spin_with_signals_blocked, NULL);
    WAIT_UNTIL(started);
    CHECK_CONTAINS(entry_with(dump_now(), "\"deaf\""), "stack unavailable");
    finished = true;
}

OWN_FRAME static void spin_on_thread_stack(void *arg) {
    CHECK_EQ(gort_call_on_thread_stack(spin, arg), 0);
}

/* Such a thread ignores the signal to stop. To wait for it would hold everyone else stopped. */
TEST(a_call_on_the_thread_stack_is_not_waited_for, "native") {
    spawn_named("visitor", spin_on_thread_stack, NULL);
    WAIT_UNTIL(started);
    check_entry(dump_now(), "\"visitor\"", "\nspin_on_thread_stack(...)\n");
    finished = true;
}

OWN_FRAME static void dump_on_thread_stack(void *text) {
    CHECK_EQ(gort_call_on_thread_stack(dump_into, text), 0);
}

TEST(a_call_on_the_thread_stack_can_dump, "native") {
    char *dump = NULL;
    spawn_named("visitor", dump_on_thread_stack, (void *)&dump);
    WAIT_UNTIL(finished);
    check_entry(dump, "\"visitor\"", "\ndump_on_thread_stack(...)\n");
}

TEST(a_bad_descriptor_is_an_error) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    CHECK_EQ(gort_dump(-1), -EBADF);
    CHECK_EQ(gort_dump(ends[0]), -EBADF);
    close(ends[0]);
    CHECK_EQ(gort_dump(ends[1]), -EPIPE);
    CHECK_EQ(gort_dump(open("/dev/full", O_WRONLY)), -ENOSPC);
}

static void allocate_and_yield(void *arg) {
    (void)arg;
    void *volatile memory = malloc(5000);
    gort_yield();
    free(memory);
}

static void churn(void *arg) {
    while (!finished) {
        run_many(10, allocate_and_yield, arg);
        gort_sleep(10 * GORT_MICROSECOND);
    }
}

static void dump_repeatedly(void *arg) {
    (void)arg;
    for (int i = 0; i < 20; i++) {
        const char *dump = dump_now();
        CHECK_NAMES(entry_with(dump, "[running]"), "\ndump_repeatedly(...)\n");
        check_whole(dump);
    }
}

/* Native, because ThreadSanitizer delivers a signal late, with the registers of its arrival. */
TEST(dumps_are_whole_while_goroutines_come_and_go, "native", "GORT_DEBUG=slice=200us") {
    gort_waitgroup wg = {0};
    spawn_many(&wg, 4, churn, NULL);
    run_many(3, dump_repeatedly, NULL);
    finished = true;
    gort_waitgroup_wait(&wg);
}
