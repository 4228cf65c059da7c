/* How the runtime starts: on first use or through gort_main, and with which settings. */
#include "bodies.h"
#include "go.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_int runs;

static void count_if_goroutine(void *counter) {
    CHECK_NE(gort_id(), 0);
    count_run(counter);
}

TEST_PLAIN(nothing_starts_before_first_use, "native") {
    CHECK_EQ(test_thread_count(), 1);
    run_many(1, count_if_goroutine, &runs);
    CHECK_EQ(runs, 1);
    CHECK_EQ(gort_id(), 0);
}

static void *use_at_barrier(void *barrier) {
    pthread_barrier_wait(barrier);
    run_many(10, count_if_goroutine, &runs);
    return NULL;
}

TEST_PLAIN(threads_may_race_to_be_first, "procs=1,2,8") {
    pthread_t threads[8];
    pthread_barrier_t barrier;
    CHECK_EQ(pthread_barrier_init(&barrier, NULL, COUNT_OF(threads)), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = thread_start(use_at_barrier, &barrier);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    CHECK_EQ(runs, 80);
}

static void sleep_an_hour(void *arg) {
    (void)arg;
    gort_sleep(AN_HOUR);
}

static int program_main(int argc, char **argv) {
    CHECK_EQ(gort_id(), 1);
    CHECK_EQ(test_thread_id(), getpid());
    CHECK_EQ(gort_go(sleep_an_hour, NULL), 0);
    printf("%d %s", argc, argv[1]);
    return 42;
}

CHILD_PLAIN(program) {
    static char *arguments[] = {"program", "hello", NULL};
    gort_main(program_main, 2, arguments);
}

TEST_PLAIN(main_exits_with_its_result_and_waits_for_nobody, "procs=1,2,8") {
    struct test_child child = RUN_CHILD(program);
    CHECK_EQ(child.status, 42);
    CHECK_STR(child.out, "2 hello");
}

CHILD_PLAIN(print_procs) {
    run_many(10, count_if_goroutine, &runs);
    printf("%d", gort_maxprocs());
}

TEST_PLAIN(the_environment_sets_the_p_count) {
    CHECK_STR(RUN_CHILD(print_procs, "GORT_MAXPROCS=1").out, "1");
    CHECK_STR(RUN_CHILD(print_procs, "GORT_MAXPROCS= 5 ").out, "5");
    CHECK_STR(RUN_CHILD(print_procs, "GORT_MAXPROCS=1024").out, "1024");
}

TEST_PLAIN(the_default_p_count_follows_affinity, "unset=GORT_MAXPROCS") {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    CHECK_EQ(gort_maxprocs(), 1);
}

static void check_default_is_used(const char *variable, const char *value) {
    char setting[64];
    CHECK_GT(snprintf(setting, sizeof setting, "%s=%s", variable, value), 0);
    struct test_child child = RUN_CHILD(print_procs, setting);
    CHECK_EQ(child.status, 0);
    CHECK_EQ(test_occurrences(child.err, "gort: "), 1);
    CHECK_CONTAINS(child.err, variable);
    CHECK_STR(child.out, RUN_CHILD(print_procs).out);
}

TEST_PLAIN(a_bad_p_count_gets_one_message, "unset=GORT_MAXPROCS") {
    check_default_is_used("GORT_MAXPROCS", "0");
    check_default_is_used("GORT_MAXPROCS", "1025");
    check_default_is_used("GORT_MAXPROCS", "3x");
    CHECK_CONTAINS(RUN_CHILD(print_procs, "GORT_MAXPROCS=-1").err, "1024");
}

TEST_PLAIN(other_bad_settings_get_one_message) {
    check_default_is_used("GORT_STACK_SIZE", "big");
    check_default_is_used("GORT_STACK_SIZE", "99999999999999999999k");
    check_default_is_used("GORT_PREEMPT_SIGNAL", "9");
    check_default_is_used("GORT_DEBUG", "slice=soon");
}
