/* fork, posix_spawn and exit, while goroutines are busy and some are stopped holding libc's
 * locks. */
#include "bodies.h"
#include "go.h"
#include "workload.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int runs;

/* Returns the child's status as a shell would. */
static int fork_and_run(void (*in_child)(void)) {
    pid_t child = fork();
    CHECK_GE(child, 0);
    if (child == 0) {
        in_child();
        _exit(0);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

TEST_PLAIN(a_child_forked_before_first_use_may_use_gort, "GORT_DEBUG=slice=100us") {
    CHECK_EQ(fork_and_run(workload_run_and_stop), 0);
    workload_run_and_stop();
}

TEST_PLAIN(a_child_forked_after_a_stop_may_use_gort, "native", "procs=2") {
    workload_run_and_stop();
    CHECK_EQ(fork_and_run(workload_run_and_stop), 0);
}

static void execute_shell(void) {
    execl("/bin/sh", "sh", "-c", "exit 7", (char *)NULL);
}

static void leave_at_once(void) {
    _exit(8);
}

TEST(a_forked_child_can_exec_and_exit, "native", "GORT_DEBUG=slice=100us") {
    workload_start();
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(fork_and_run(execute_shell), 7);
        CHECK_EQ(fork_and_run(leave_at_once), 8);
    }
    workload_finish();
}

static void spawn_one(void) {
    gort_go(count_run, &runs);
}

static void sleep_briefly(void) {
    gort_sleep(BRIEFLY);
}

static gort_chan *inherited;

static void receive_on_inherited(void) {
    gort_chan_recv(inherited, NULL);
}

static void call_gort_after_fork(void) {
    inherited = int_chan(0);
    run_many(10, count_run, &runs);
    CHECK_NE(fork_and_run(spawn_one), 0);
    CHECK_NE(fork_and_run(sleep_briefly), 0);
    CHECK_NE(fork_and_run(receive_on_inherited), 0);
    run_many(10, count_run, &runs);
    gort_chan_release(inherited);
}

CHILD(from_a_goroutine) {
    call_gort_after_fork();
}

CHILD_PLAIN(from_a_thread) {
    call_gort_after_fork();
}

static void check_three_reports(struct test_child child) {
    CHECK_EQ(child.status, 0);
    CHECK_GE(test_occurrences(child.err, "fork"), 3);
}

TEST_PLAIN(a_gort_call_in_a_forked_child_is_fatal_and_says_why, "native") {
    check_three_reports(RUN_CHILD(from_a_goroutine));
    check_three_reports(RUN_CHILD(from_a_thread));
}

CHILD_PLAIN(print_signal_state) {
    sigset_t blocked;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action); /* fails for the signals that libc keeps for itself */
        printf("%d%d ", sigismember(&blocked, number), action.sa_handler == SIG_IGN);
    }
}

static void expect_signal_state(void *expected) {
    CHECK_STR(RUN_CHILD(print_signal_state).out, expected);
    int status = system("exit 3"); /* NOLINT(cert-env33-c) */
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

TEST_PLAIN(a_spawned_program_starts_with_the_hosts_signal_state, "GORT_DEBUG=slice=100us") {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &blocked, NULL), 0);
    CHECK(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    char *expected = RUN_CHILD(print_signal_state).out;

    workload_start();
    for (int i = 0; i < 2; i++) {
        run_many(1, expect_signal_state, expected);
    }
    workload_finish();
    expect_signal_state(expected);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool holding;
static atomic_bool exiting;

static void hold_lock_until_exit(void *arg) {
    (void)arg;
    CHECK_EQ(pthread_mutex_lock(&lock), 0);
    holding = true;
    while (!exiting) {
    }
    CHECK_EQ(pthread_mutex_unlock(&lock), 0);
}

static void exit_handler(void) {
    exiting = true;
    CHECK_EQ(pthread_mutex_lock(&lock), 0);
    run_many(10, count_run, &runs);
    printf("handler ran %d", runs);
}

static void prepare_busy_exit(void) {
    CHECK_EQ(atexit(exit_handler), 0);
    workload_start();
    CHECK_EQ(gort_go(hold_lock_until_exit, NULL), 0);
    WAIT_UNTIL(holding);
}

static void exit_with_5(void *arg) {
    (void)arg;
    exit(5);
}

CHILD(exit_from_a_goroutine) {
    prepare_busy_exit();
    run_many(1, exit_with_5, NULL);
}

CHILD(return_from_the_main_goroutine) {
    prepare_busy_exit();
}

CHILD_PLAIN(return_from_main) {
    prepare_busy_exit();
}

static void check_clean_exit(struct test_child child, int status) {
    CHECK_EQ(child.status, status);
    CHECK_STR(child.out, "handler ran 10");
    CHECK_STR(child.err, "");
}

TEST_PLAIN(scheduling_goes_on_while_exit_handlers_run, "native", "GORT_DEBUG=slice=100us") {
    check_clean_exit(RUN_CHILD(exit_from_a_goroutine), 5);
    check_clean_exit(RUN_CHILD(return_from_the_main_goroutine), 0);
    check_clean_exit(RUN_CHILD(return_from_main), 0);
}
