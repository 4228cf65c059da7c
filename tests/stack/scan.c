/* Stopping the world stops it, and a scan finds a value wherever a goroutine keeps it. */
#include "gate.h"
#include "stacks.h"

#include <signal.h>

static gort_waitgroup wg;
static atomic_bool done;
static _Atomic uint64_t holder; /* the id of the goroutine that has the token, once it has */

/* The token is kept inverted, so that the searcher leaves no copy of it about. */
static volatile uint64_t inverted_token = ~UINT64_C(0x70CE17C0FFEE0001);

static uint64_t token(void) {
    return ~inverted_token;
}

static void keep(uint64_t value) {
    __asm__ volatile("" ::"r"(value));
}

struct search {
    uint64_t id; /* 0 for any goroutine but the searcher */
    uint64_t own_id;
    int found;
};

static void search_range(uint64_t id, const void *lo, const void *hi, void *arg) {
    struct search *search = arg;
    bool is_wanted = search->id ? id == search->id : id != search->own_id;
    for (const uint64_t *word = lo; (const void *)(word + 1) <= hi; word++) {
        search->found += ~*word == inverted_token && is_wanted;
    }
}

static NOINLINE bool is_found_in(uint64_t id) {
    struct search search = {id, gort_id(), 0};
    CHECK_EQ(gort_stop_world(), 0);
    int result = gort_scan_stacks(search_range, &search);
    gort_start_world();
    CHECK_EQ(result, 0);
    return search.found > 0;
}

static void run_then_count(void *fn) {
    (*(gort_fn *)fn)(NULL);
    gort_waitgroup_done(&wg);
}

static void start_holder(gort_fn fn, uint64_t flags) {
    gate = gort_chan_new(sizeof(uint64_t), 0);
    gort_waitgroup_add(&wg, 1);
    gort_attr attr = {.arg_size = sizeof fn, .flags = flags};
    CHECK_EQ(gort_go_with(&attr, run_then_count, &fn), 0);
    WAIT_UNTIL(holder);
}

static void find_then_end(void) {
    for (int round = 0; round < 20; round++) {
        CHECK(is_found_in(holder));
        gort_sleep(200 * GORT_MICROSECOND);
    }
    done = true;
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
}

/* Defines a goroutine that has the token while it does something. */
#define HOLDER(name, action)      \
    static void name(void *arg) { \
        (void)arg;                \
        uint64_t value = token(); \
        keep(value);              \
        holder = gort_id();       \
        action;                   \
        keep(value);              \
    }

static NOINLINE void spin(void) {
    while (!done) {
    }
}

static NOINLINE void nap(void) {
    while (!done) {
        usleep(1000);
    }
}

static NOINLINE void yield(void) {
    while (!done) {
        gort_yield();
    }
}

HOLDER(park, gort_chan_recv(gate, NULL))
HOLDER(compute, spin())
HOLDER(take_turns, yield())
HOLDER(block, nap())
HOLDER(block_announced, (gort_syscall_enter(), nap(), gort_syscall_exit()))
HOLDER(park_tied, (gort_lock_thread(), gort_chan_recv(gate, NULL), gort_unlock_thread()))

TEST(in_a_parked_goroutine) {
    start_holder(park, 0);
    find_then_end();
}

TEST(in_one_that_is_tied_to_a_thread) {
    start_holder(park_tied, 0);
    find_then_end();
}

/* With one P it is preempted, and with more it is running. */
TEST(in_one_that_computes, "GORT_DEBUG=slice=1ms") {
    start_holder(compute, 0);
    find_then_end();
}

TEST(in_one_that_is_always_switching) {
    start_holder(take_turns, 0);
    find_then_end();
}

TEST(in_one_that_blocks_its_thread) {
    start_holder(block, 0);
    find_then_end();
}

TEST(in_one_that_has_announced_a_call) {
    start_holder(block_announced, 0);
    find_then_end();
}

static void compute_with_a_vector(void *arg) {
    (void)arg;
    double value;
    uint64_t bits = token();
    memcpy(&value, &bits, sizeof value);
#ifdef __x86_64__
#define IN_VECTOR "+x"
#else
#define IN_VECTOR "+w"
#endif
    __asm__ volatile("" : IN_VECTOR(value));
    holder = (uintptr_t)-1;
    while (!done) {
        __asm__ volatile("" : IN_VECTOR(value));
    }
}

TEST(in_a_vector_register, "GORT_DEBUG=slice=1ms") {
    start_holder(compute_with_a_vector, 0);
    holder = 0;
    find_then_end();
}

static _Atomic(void *) frame;
HOLDER(park_and_show_frame, frame = __builtin_frame_address(0); gort_chan_recv(gate, NULL))

TEST(in_a_packed_stack, "GORT_DEBUG=slice=200us") {
    need_guard_markers();
    start_holder(park_and_show_frame, GORT_PRIVATE_STACK);
    WAIT_UNTIL(frame && !is_resident(frame));
    find_then_end();
}

static void grow_and_wait(void *arg) {
    CHECK_EQ(gort_grow_stack(8 * MIB, wait_at_gate, arg), 0);
}

HOLDER(hold_and_grow, gort_grow_stack(MIB, grow_and_wait, NULL))

TEST(beneath_two_segments) {
    start_holder(hold_and_grow, 0);
    find_then_end();
}

static void grow_and_hold(void *arg) {
    CHECK_EQ(gort_grow_stack(300 * KIB, hold_and_grow, arg), 0);
}

TEST(in_a_middle_segment) {
    start_holder(grow_and_hold, 0);
    find_then_end();
}

static NOINLINE void cross_boundaries(void) {
    while (!done) {
        CHECK_EQ(gort_grow_stack(MIB, (gort_fn)escape, NULL), 0);
    }
}

HOLDER(hold_and_cross, cross_boundaries())

TEST(in_one_that_keeps_crossing_to_a_segment, "GORT_DEBUG=slice=1ms") {
    start_holder(hold_and_cross, 0);
    find_then_end();
}

static void spin_in_handler(int signo) {
    (void)signo;
    spin();
}

HOLDER(hold_and_take_signal, raise(SIGUSR1))

TEST(beneath_a_handler_on_the_signal_stack, "procs=2,8") {
    struct sigaction action = {.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK};
    CHECK_EQ(sigaction(SIGUSR1, &action, NULL), 0);
    start_holder(hold_and_take_signal, 0);
    find_then_end();
}

TEST(in_the_caller) {
    uint64_t value = token();
    keep(value);
    CHECK(is_found_in(gort_id()));
    keep(value);
}

TEST_PLAIN(for_a_plain_thread) {
    start_holder(compute, 0);
    find_then_end();
}

HOLDER(hold_nothing, (value = 0, inverted_token++, gort_chan_recv(gate, NULL)))

TEST(a_value_that_nobody_has_is_not_found) {
    start_holder(hold_nothing, 0);
    WAIT_UNTIL(~inverted_token % 2 == 0);
    CHECK(!is_found_in(holder));
}

/* ---- Goroutines that may not have started ---- */

enum { CROWD = 2000 };

static void count_tokens(uint64_t id, const void *lo, const void *hi, void *arg) {
    static uint64_t last_counted;
    struct search *total = arg;
    struct search search = {0, total->own_id, 0};
    search_range(id, lo, hi, &search);
    if (search.found && id != last_counted) {
        last_counted = id;
        total->found++;
    }
}

static void check_whole_crowd_has_token(void) {
    struct search search = {0, gort_id(), 0};
    CHECK_EQ(gort_stop_world(), 0);
    CHECK_EQ(gort_scan_stacks(count_tokens, &search), 0);
    gort_start_world();
    CHECK_EQ(search.found, CROWD);
}

TEST(in_arguments) {
    gate = int_chan(0);
    for (int i = 0; i < CROWD; i++) {
        CHECK_EQ(gort_go(wait_at_gate, (void *)token()), 0);
    }
    check_whole_crowd_has_token();
}

TEST(in_copied_arguments) {
    gate = int_chan(0);
    uint64_t words[] = {1, 2, 3, token()};
    for (int i = 0; i < CROWD; i++) {
        CHECK_EQ(gort_go_copy(wait_at_gate, words, sizeof words), 0);
    }
    check_whole_crowd_has_token();
}

/* ---- Stopping ---- */

static _Atomic uint64_t progress;

static void advance(void *parks) {
    while (!done) {
        progress++;
        if (parks) {
            gort_yield();
        }
    }
}

static void stop_often(void *arg) {
    (void)arg;
    for (int round = 0; round < 8; round++) {
        CHECK_EQ(gort_stop_world(), 0);
        uint64_t before = progress++;
        usleep(200);
        uint64_t after = progress;
        gort_start_world();
        CHECK_EQ(after, before + 1);
        gort_yield();
    }
}

TEST(nothing_runs_while_the_world_is_stopped, "GORT_DEBUG=slice=200us") {
    spawn_many(&wg, 3, advance, NULL);
    spawn_many(&wg, 3, advance, &wg);
    run_many(3, stop_often, NULL);
    uint64_t before = progress;
    WAIT_UNTIL(progress > before);
    done = true;
    gort_waitgroup_wait(&wg);
}

TEST(misuse_is_refused, "procs=2") {
    struct search search = {0};
    CHECK_EQ(gort_scan_stacks(search_range, &search), -EPERM);
    CHECK_EQ(gort_stop_world(), 0);
    CHECK_EQ(gort_stop_world(), -EDEADLK);
    CHECK_EQ(gort_scan_stacks(NULL, NULL), -EINVAL);
    gort_start_world();
    CHECK_EQ(gort_scan_stacks(search_range, &search), -EPERM);
}

CHILD(start_without_stopping) {
    gort_start_world();
}

CHILD(park_while_stopped) {
    CHECK_EQ(gort_stop_world(), 0);
    gort_sleep(BRIEFLY);
}

TEST_PLAIN(worse_misuse_is_fatal, "procs=2") {
    CHECK_CHILD(start_without_stopping, 2, "gort_start_world");
    CHECK_CHILD(park_while_stopped, 2, "world");
}

static void compute_with_signals_blocked(void *arg) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    compute(arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

TEST(a_thread_that_blocks_the_signal_makes_it_time_out, "heavy") {
    start_holder(compute_with_signals_blocked, 0);
    CHECK_EQ(gort_stop_world(), -ETIMEDOUT);
    done = true;
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_stop_world(), 0);
    gort_start_world();
}
