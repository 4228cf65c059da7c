/* phase.c: who does what in one phase. */
#include "soak.h"

#include <inttypes.h>
#include <stdio.h>

#define ACTIVITY(fn) \
    { #fn, fn, 0 }

static struct activity {
    const char *name;
    activity_fn *run;
    _Atomic uint64_t rounds;
} activities[] = {
    ACTIVITY(pass_messages),
    ACTIVITY(select_among_many),
    ACTIVITY(rally),
    ACTIVITY(use_timers),
    ACTIVITY(move_money),
    ACTIVITY(wait_on_conditions),
    ACTIVITY(share_units),
    ACTIVITY(fork_and_join),
    ACTIVITY(spawn_a_burst),
    ACTIVITY(cancel_contexts),
    ACTIVITY(fail_a_group),
    ACTIVITY(renew_a_key),
    ACTIVITY(panic_in_the_depths),
    ACTIVITY(visit_residents),
    ACTIVITY(fork_tasks),
    ACTIVITY(loop_and_reduce),
    ACTIVITY(run_a_pipeline),
    ACTIVITY(spin),
    ACTIVITY(share_libc),
    ACTIVITY(block),
    ACTIVITY(announce_calls),
    ACTIVITY(cancel_calls),
    ACTIVITY(lock_threads),
    ACTIVITY(keep_threads),
    ACTIVITY(call_from_new_threads),
    ACTIVITY(echo_streams),
    ACTIVITY(interrupt_reads),
    ACTIVITY(exchange_datagrams),
    ACTIVITY(serve_lines),
    ACTIVITY(share_a_writer),
    ACTIVITY(close_with_input_unread),
    ACTIVITY(run_children),
    ACTIVITY(catch_signals),
#ifdef WITH_URING
    ACTIVITY(use_a_ring),
#endif
    ACTIVITY(resize),
    ACTIVITY(scan_stacks),
    ACTIVITY(dump),
    ACTIVITY(trace),
    ACTIVITY(profile),
};

enum { ACTIVITY_COUNT = COUNT_OF(activities) };

struct phase {
    struct activity *chosen[ACTIVITY_COUNT];
    int chosen_count;
    gort_time end;
    atomic_int worker_count;
    gort_waitgroup wg;
};

static void work(void *shared, struct test_random *random) {
    struct phase *phase = shared;
    int worker = phase->worker_count++;
    do {
        struct activity *activity = phase->chosen[test_random_below(random, phase->chosen_count)];
        watch(worker, activity->name);
        if (one_in(random, 16)) {
            unsigned priority = one_in(random, 2) ? GORT_URGENT : GORT_BACKGROUND;
            int before = gort_set_priority(priority);
            activity->run(random);
            CHECK_EQ(gort_set_priority((unsigned)before), priority);
        } else {
            activity->run(random);
        }
        activity->rounds++;
    } while (gort_since(phase->end) < 0);
    watch(worker, NULL);
}

static void *work_on_thread(void *member) {
    member_main(member);
    return NULL;
}

static void choose_activities(struct phase *phase, struct test_random *random) {
    bool all = one_in(random, 3);
    phase->chosen_count = all ? ACTIVITY_COUNT : between(random, 1, 4);
    for (int i = 0; i < phase->chosen_count; i++) {
        phase->chosen[i] = &activities[all ? i : test_random_below(random, ACTIVITY_COUNT)];
    }
}

void run_phase(struct test_random *random, gort_duration length) {
    watch(DRIVER, "a phase");
    struct phase phase = {.end = gort_after(length)};
    choose_activities(&phase, random);
    int workers = between(random, 1, one_in(random, 2) ? 3 : MOST_WORKERS);
    bool with_thread = one_in(random, 2);
    struct member plain = {work, &phase, split(random), &phase.wg};
    start_members(&phase.wg, workers - with_thread, random, work, &phase);
    if (with_thread) {
        gort_waitgroup_add(&phase.wg, 1);
        pthread_t thread = thread_start(work_on_thread, &plain);
        gort_waitgroup_wait(&phase.wg);
        thread_join(thread);
    }
    gort_waitgroup_wait(&phase.wg);
}

void print_round_counts(void) {
    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        printf("%10" PRIu64 " rounds of %s\n", (uint64_t)activities[i].rounds, activities[i].name);
    }
    gort_stats stats = stats_now();
    printf("%" PRIu64 " spawns, %" PRIu64 " switches, %" PRIu64 " steals, %" PRIu64
           " preemptions, %" PRIu64 " hand-offs, %" PRIu64 " keeps\n",
           stats.spawns, stats.switches, stats.steals, stats.preemptions, stats.handoffs,
           stats.keeps);
}
