/* soak.h: every feature at once, for a long time.
 *
 * A run is a series of phases. In each, some workers repeat activities, and then all of them stop.
 * One round of an activity checks its own results and leaves nothing behind. Phases differ in their
 * activities and their number of workers, since a lost wake-up shows only when little else is going
 * on, and most races only when much is. */
#ifndef TEST_SOAK_H
#define TEST_SOAK_H

#include "go.h"

#include <stdatomic.h>

/* ---- Activities. Each may be called from a goroutine or a plain thread. ---- */

typedef void activity_fn(struct test_random *random);

activity_fn pass_messages, select_among_many, rally, use_timers;         /* messages.c */
activity_fn move_money, wait_on_conditions, share_units;                 /* locks.c */
activity_fn fork_and_join, spawn_a_burst, cancel_contexts, fail_a_group; /* lives.c */
activity_fn renew_a_key, panic_in_the_depths, visit_residents;           /* lives.c */
activity_fn fork_tasks, loop_and_reduce, run_a_pipeline;                 /* parallel.c */
activity_fn spin, share_libc, block, announce_calls, cancel_calls;       /* threads.c */
activity_fn lock_threads, keep_threads, call_from_new_threads;           /* threads.c */
activity_fn echo_streams, interrupt_reads, exchange_datagrams;           /* network.c */
activity_fn serve_lines, share_a_writer, close_with_input_unread;        /* services.c */
activity_fn run_children, catch_signals, use_a_ring;                     /* system.c */
activity_fn resize, scan_stacks, dump, trace, profile;                   /* inspect.c */

/* Residents outlast phases, so that their stacks are packed and shrunk between visits. */
void residents_arrive(void);
void residents_leave(void);

/* A socket on a free port of the loopback address. */
struct server {
    gort_fd listener;
    char address[64];
};
struct server server_open(const char *network);

/* ---- Phases ---- */

/* Runs one, as `random` decides, for about `length`. */
void run_phase(struct test_random *random, gort_duration length);
void print_round_counts(void);

/* ---- The watchdog ---- */

enum { MOST_WORKERS = 24, DRIVER = MOST_WORKERS };

/* With `hold`, a stall stops the process for a debugger instead of aborting it. */
void watchdog_start(bool hold);
void watchdog_stop(void);
/* Says what a worker, or the DRIVER, is beginning and must soon finish. NULL is nothing. */
void watch(int worker, const char *what);

/* ---- What the process holds ---- */

void gauges_start(void);
/* With nothing running: waits for the runtime to give back what it can, prints what is left, and
 * checks that against the first time. */
void check_gauges_are_flat(gort_duration elapsed);
/* After gort_runtime_stop and watchdog_stop. */
void check_all_is_given_back(void);

/* ---- Shorthand ---- */

/* From `low` to `high`, both included. */
static inline int between(struct test_random *random, int low, int high) {
    return low + test_random_below(random, high - low + 1);
}

static inline bool one_in(struct test_random *random, int n) {
    return test_random_below(random, n) == 0;
}

static inline struct test_random split(struct test_random *random) {
    return (struct test_random){test_random_next(random)};
}

/* Up to 2 ms, and as likely to be a few microseconds as a few hundred. */
static inline gort_duration a_moment(struct test_random *random) {
    return test_random_below(random, 1000 << between(random, 0, 11));
}

/* What a checksum adds up, so that two errors do not cancel out. */
static inline uint64_t scramble(uint64_t value) {
    return test_random_next(&(struct test_random){value});
}

static inline void maybe_pause(struct test_random *random) {
    if (one_in(random, 16)) {
        gort_yield();
    } else if (one_in(random, 64)) {
        gort_sleep(a_moment(random));
    }
}

/* Goroutines that share something, each with random numbers of its own. */
struct member {
    void (*fn)(void *shared, struct test_random *random);
    void *shared;
    struct test_random random;
    gort_waitgroup *wg;
};

static inline void member_main(void *arg) {
    struct member *member = arg;
    GORT_DEFER_DONE(member->wg);
    member->fn(member->shared, &member->random);
}

/* Now and then one has another priority, which those that it starts inherit. */
static inline void start_members(gort_waitgroup *wg, int count, struct test_random *random,
                                 void (*fn)(void *shared, struct test_random *random),
                                 void *shared) {
    gort_waitgroup_add(wg, count);
    for (int i = 0; i < count; i++) {
        struct member member = {fn, shared, split(random), wg};
        gort_attr attr = {.arg_size = sizeof member};
        if (one_in(random, 16)) {
            attr.flags = one_in(random, 2) ? GORT_URGENT : GORT_BACKGROUND;
        }
        CHECK_EQ(gort_go_with(&attr, member_main, &member), 0);
    }
}

#endif
