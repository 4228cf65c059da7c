#include "workload.h"

#include "../stack/stacks.h"
#include "inject.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

/* The faults that leave the runtime without a further thread. */
enum { NO_THREADS = CALL_THREAD | CALL_MAP };

static int tolerated_error; /* 0 if no call may fail */

static bool judge(int64_t result, const char *call, int line) {
    bool lacks_a_thread = result == -EAGAIN && (injected_kinds() & NO_THREADS);
    bool is_excused = tolerated_error != 0 && injected_kinds() != 0 &&
                      (result == -tolerated_error || result == -ENOMEM || lacks_a_thread);
    if (result < 0 && !is_excused) {
        test_fail(__FILE__, line, "%s gave %lld", call, (long long)result);
    }
    return result >= 0;
}

/* Whether the call succeeded. Fails the case if it gave an error that the fault does not
 * explain. */
#define OK(call) judge(call, #call, __LINE__)
#define MADE(object) judge((object) ? 0 : -ENOMEM, #object, __LINE__)

/* For a wait that is documented to last as long as the shortage does. */
#define WITHOUT_FAULTS(statement) \
    do {                          \
        inject_pause(true);       \
        statement;                \
        inject_pause(false);      \
    } while (0)

static void count(void *counter) {
    ++*(atomic_int *)counter;
}

/* ---- Goroutines ---- */

static void count_through_copy(void *copy) {
    count(*(atomic_int **)copy);
}

/* More than a P's queue holds. */
static void spawn_a_crowd(void) {
    atomic_int runs = 0;
    atomic_int *counter = &runs;
    gort_waitgroup wg = {{0}};
    int accepted = OK(gort_waitgroup_go(&wg, count, counter));
    for (int i = 0; i < 300; i++) {
        accepted += OK(gort_go(count, counter));
    }
    accepted += OK(gort_go_copy(count_through_copy, &counter, sizeof counter));
    accepted += OK(gort_go_with(&(gort_attr){.name = "big", .stack_limit = MIB}, count, counter));
    int procs = gort_maxprocs();
    if (OK(gort_set_maxprocs(procs == 1 ? 2 : 1))) {
        OK(gort_set_maxprocs(procs));
    }
    gort_waitgroup_wait(&wg);
    WAIT_UNTIL(runs == accepted);
}

static int count_as_member(void *counter) {
    count(counter);
    return 0;
}

static void run_a_group(void) {
    gort_group *group = gort_group_new(NULL, 1);
    if (MADE(group)) {
        atomic_int runs = 0;
        int accepted = OK(gort_group_go(group, count_as_member, &runs));
        accepted += OK(gort_group_go(group, count_as_member, &runs));
        CHECK_EQ(gort_group_join(group), 0);
        CHECK_EQ(runs, accepted);
    }
}

static void use_stack_then_panic(void *counter) {
    GORT_DEFER(count, counter);
    touch_stack(300 * KIB);
    gort_panic("from %s", "a segment");
}

static void grow_then_panic(void *counter) {
    CHECK(!OK(gort_grow_stack(10 * MIB, use_stack_then_panic, counter)));
}

static void panic_on_a_segment(void) {
    atomic_int deferred = 0;
    char message[32] = "";
    bool panicked = gort_recover(grow_then_panic, &deferred, message, sizeof message);
    CHECK_EQ(deferred, panicked);
    CHECK_STR(message, panicked ? "from a segment" : "");
}

static void set_a_key(void) {
    static int value;
    gort_key key = 0;
    CHECK_EQ(gort_key_new(&key, NULL), 0);
    bool is_set = OK(gort_key_set(key, &value));
    CHECK(gort_key_get(key) == (is_set ? &value : NULL));
    OK(gort_key_set(key, NULL));
}

/* ---- Channels, timers and contexts ---- */

struct parcel {
    uint64_t words[64];
};

static const gort_attr private = {.flags = GORT_PRIVATE_STACK};

static void send_parcel(void *ch) {
    struct parcel parcel;
    fill_words(parcel.words, COUNT_OF(parcel.words), 7);
    CHECK_EQ(gort_chan_send(ch, &parcel), 0);
    gort_chan_release(ch);
}

/* Too many cases for the select to keep on its stack. */
static void select_widely(void) {
    gort_chan *ch = gort_chan_new(sizeof(struct parcel), 0);
    if (!MADE(ch)) {
        return;
    }
    GORT_DEFER_RELEASE(ch);
    if (!OK(gort_go_with(&private, send_parcel, gort_chan_retain(ch)))) {
        gort_chan_release(ch);
        return;
    }
    struct parcel parcel;
    gort_case cases[200];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i] = (gort_case)GORT_CASE_RECV(ch, &parcel);
    }
    if (!OK(gort_select(cases, COUNT_OF(cases), GORT_FOREVER))) {
        CHECK_EQ(gort_chan_recv(ch, &parcel), 0);
    }
    check_words(parcel.words, COUNT_OF(parcel.words), 7);
}

static void wait_for_a_tick(void) {
    gort_timer *timer = gort_timer_new(100 * GORT_MICROSECOND, 0);
    if (MADE(timer)) {
        int os_fd = gort_chan_os_fd(gort_timer_chan(timer));
        if (OK(os_fd)) {
            OK(gort_os_fd_wait(os_fd, GORT_READABLE, GORT_FOREVER));
        }
        CHECK_EQ(gort_chan_recv(gort_timer_chan(timer), NULL), 0);
        gort_timer_free(timer);
    }
}

static void run_a_timer_function(void) {
    atomic_int runs = 0;
    gort_timer *timer = gort_timer_new_func(0, count, &runs);
    if (MADE(timer)) {
        WAIT_UNTIL(runs > 0 || is_outage(CALL_MAP));
        WITHOUT_FAULTS(WAIT_UNTIL(runs > 0));
        gort_timer_free(timer);
        CHECK_EQ(runs, 1);
    }
}

static void let_a_context_expire(void) {
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(200 * GORT_MICROSECOND));
    if (!MADE(ctx)) {
        return;
    }
    GORT_DEFER_RELEASE(ctx);
    atomic_int runs = 0;
    gort_hook *hook = gort_ctx_on_cancel(ctx, count, &runs);
    CHECK_EQ(gort_chan_recv(gort_ctx_done(ctx), NULL), -EPIPE);
    if (MADE(hook)) {
        WAIT_UNTIL(runs > 0 || is_outage(CALL_MAP));
        WITHOUT_FAULTS(CHECK(!gort_hook_free(hook)));
        CHECK_EQ(runs, 1);
    }
}

/* ---- I/O ---- */

static void echo_a_byte(void *connection) {
    gort_fd fd = (gort_fd)(intptr_t)connection;
    char byte = 0;
    CHECK_EQ(gort_read(fd, &byte, 1, GORT_FOREVER), 1);
    CHECK_EQ(gort_write(fd, &byte, 1, NULL, GORT_FOREVER), 0);
}

static void converse(gort_fd client, gort_fd server) {
    gort_waitgroup wg = {{0}};
    if (OK(gort_waitgroup_go(&wg, echo_a_byte, (void *)(intptr_t)server))) {
        char byte = 0;
        CHECK_EQ(gort_read(client, &byte, 1, gort_after(200 * GORT_MICROSECOND)), -ETIMEDOUT);
        CHECK_EQ(gort_write(client, "x", 1, NULL, GORT_FOREVER), 0);
        CHECK_EQ(gort_read(client, &byte, 1, GORT_FOREVER), 1);
        CHECK_EQ(byte, 'x');
        gort_waitgroup_wait(&wg);
    }
}

static void talk_over_loopback(void) {
    gort_fd listener = gort_listen("tcp", "127.0.0.1:0");
    if (!OK(listener)) {
        return;
    }
    GORT_DEFER_CLOSE(listener);
    gort_addr address;
    char text[64];
    CHECK_EQ(gort_local_addr(listener, &address), 0);
    CHECK_GT(gort_addr_format(&address, text, sizeof text), 0);
    gort_fd client = gort_dial("tcp", text, GORT_FOREVER);
    if (!OK(client)) {
        return;
    }
    GORT_DEFER_CLOSE(client);
    gort_fd server = gort_accept(listener, GORT_FOREVER);
    if (OK(server)) {
        converse(client, server);
        CHECK_EQ(gort_close(server), 0);
    }
}

static void adopt_a_pipe(void) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    gort_fd reader = gort_fd_adopt(ends[0]);
    CHECK_EQ(close(ends[1]), 0);
    if (OK(reader)) {
        CHECK_EQ(gort_read(reader, &(char){0}, 1, GORT_FOREVER), 0);
        CHECK_EQ(gort_close(reader), 0);
    }
}

static void receive_a_signal(void) {
    gort_chan *ch = gort_chan_new(sizeof(int), 1);
    if (MADE(ch) && OK(gort_signal_notify(ch, SIGUSR1))) {
        CHECK_EQ(kill(getpid(), SIGUSR1), 0);
        CHECK_EQ(recv_int(ch), SIGUSR1);
        CHECK_EQ(gort_signal_stop(ch), 0);
    }
    gort_chan_release(ch);
}

/* ---- Threads ---- */

struct hogs {
    atomic_int started, wanted;
};

/* Without a further thread, nothing can take a hog's place until it ends. */
static bool keeps_hogging(const struct hogs *hogs) {
    return hogs->started < hogs->wanted && !is_outage(NO_THREADS);
}

static void spin(void *hogs) {
    ((struct hogs *)hogs)->started++;
    while (keeps_hogging(hogs)) {
    }
}

static void block(void *hogs) {
    ((struct hogs *)hogs)->started++;
    while (keeps_hogging(hogs)) {
        poll(NULL, 0, 2);
    }
}

static void block_announced(void *hogs) {
    gort_syscall_enter();
    block(hogs);
    gort_syscall_exit();
}

/* Each holds its P until there are more of them than Ps. */
static void outnumber_the_ps(gort_fn hog) {
    int count = gort_maxprocs() + 1;
    struct hogs hogs = {.wanted = count};
    gort_waitgroup wg = {{0}};
    for (int i = 0; i < count; i++) {
        hogs.wanted -= !OK(gort_waitgroup_go(&wg, hog, &hogs));
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(hogs.started, hogs.wanted);
}

static void end_while_locked(void *counter) {
    gort_lock_thread();
    int64_t thread = test_thread_id();
    gort_yield();
    CHECK_EQ(test_thread_id(), thread);
    count(counter);
}

/* It may have been the only one, so the next goroutine needs a new one. */
static void lose_a_thread(void) {
    atomic_int runs = 0;
    if (OK(gort_go(end_while_locked, &runs))) {
        WAIT_UNTIL(runs == 1);
        WITHOUT_FAULTS(run_many(1, count, &runs));
    }
}

/* ---- Looking inside ---- */

static void count_range(uint64_t id, const void *lo, const void *hi, void *ranges) {
    (void)id;
    *(int *)ranges += lo < hi;
}

static void scan_stacks(void) {
    int ranges = 0;
    CHECK_EQ(gort_stop_world(), 0);
    CHECK_EQ(gort_scan_stacks(count_range, &ranges), 0);
    gort_start_world();
    CHECK_GT(ranges, 0);
}

static void dump(void *arg) {
    (void)arg;
    int file = memfd_create("dump", MFD_CLOEXEC);
    if (OK(gort_dump(file))) {
        CHECK_GT(lseek(file, 0, SEEK_CUR), 0);
    }
    CHECK_EQ(close(file), 0);
}

void write_reports(int error) {
    tolerated_error = error;
    bool is_traced = OK(gort_trace_start("/dev/null"));
    gort_waitgroup wg = {{0}};
    OK(gort_waitgroup_go(&wg, dump, NULL));
    gort_waitgroup_wait(&wg);
    if (is_traced) {
        OK(gort_trace_stop());
    }
}

/* ---- All together ---- */

static void use_what_any_caller_may(void) {
    spawn_a_crowd();
    run_a_group();
    set_a_key();
    select_widely();
    wait_for_a_tick();
    run_a_timer_function();
    let_a_context_expire();
    talk_over_loopback();
    adopt_a_pipe();
    receive_a_signal();
}

static void work_as_goroutine(void *arg) {
    (void)arg;
    use_what_any_caller_may();
    panic_on_a_segment();
    scan_stacks();
}

/* Parked for long enough to be packed or shrunk. */
static void sleep_through(void *end) {
    uint64_t words[16];
    fill_words(words, COUNT_OF(words), gort_id());
    touch_stack(64 * KIB);
    gort_waitgroup_wait(end);
    check_words(words, COUNT_OF(words), gort_id());
}

void run_workload(int error) {
    static gort_waitgroup end;
    tolerated_error = error;
    gort_waitgroup_add(&end, 1);
    OK(gort_go_with(&private, sleep_through, &end));
    OK(gort_go(sleep_through, &end));

    use_what_any_caller_may();
    gort_waitgroup wg = {{0}};
    OK(gort_waitgroup_go(&wg, work_as_goroutine, NULL));
    gort_waitgroup_wait(&wg);
    outnumber_the_ps(spin);
    outnumber_the_ps(block);
    outnumber_the_ps(block_announced);

    gort_waitgroup_done(&end);
    lose_a_thread();
}

void check_recovery(void) {
    tolerated_error = 0;
    use_what_any_caller_may();
}
