/* gort_run. */
#include "children.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static gort_output run_to_end(gort_command command) {
    gort_output output;
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), 0);
    return output;
}

static void expect_output(gort_command command, const char *out) {
    gort_output output = run_to_end(command);
    CHECK_STR(output.err, "");
    CHECK_STR(output.out, out);
    check_exit(output.status, 0);
    gort_output_free(&output);
}

static void expect_refusal(gort_command command, gort_time deadline, int error) {
    gort_output output;
    CHECK_EQ(gort_run(&command, &output, deadline), error);
    CHECK(output.status == -1 && !output.out && !output.err && output.out_size == 0);
    check_no_children();
}

TEST(both_outputs_and_the_status_come_back) {
    gort_output output =
        run_to_end((gort_command){.argv = SH("printf 'a\\0b'; echo e >&2; exit 3")});
    CHECK(output.out_size == 3 && memcmp(output.out, "a\0b", 4) == 0);
    CHECK_STR(output.err, "e\n");
    CHECK_EQ(output.err_size, 2);
    check_exit(output.status, 3);
    gort_output_free(&output);

    int descriptors = count_pipes_and_pidfds();
    output = run_to_end((gort_command){.argv = SH("kill -USR1 $$")});
    check_killed(output.status, SIGUSR1);
    gort_output_free(&output);
    CHECK_EQ(count_pipes_and_pidfds(), descriptors);
    check_no_children();
}

TEST_PLAIN(a_plain_thread_can_run_one_and_leaves_nothing_behind, "procs=2") {
    expect_output((gort_command){.argv = ARGV("cat"), .input = "in", .input_size = 2}, "in");
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST(arguments_pass_through_no_shell, "procs=2") {
    expect_output((gort_command){.argv = ARGV("printf", "[%s]", "$HOME `id`", "*", "a;b", "")},
                  "[$HOME `id`][*][a;b][]");
}

TEST(the_environment_and_the_directory_can_be_chosen, "procs=2") {
    CHECK_EQ(setenv("INHERITED", "yes", 1), 0);
    expect_output((gort_command){.argv = ARGV("printenv", "INHERITED")}, "yes\n");
    expect_output((gort_command){.argv = ARGV("env"), .env = ARGV("A=b c")}, "A=b c\n");
    expect_output((gort_command){.argv = SH("pwd -P"), .dir = "/dev"}, "/dev\n");
}

/* Native, because an emulator's vfork is a fork, which cannot say that the exec failed. */
TEST(a_program_that_cannot_start_gives_the_reason, "native", "procs=2") {
    expect_output((gort_command){.argv = ARGV("true")}, "");
    int descriptors = count_pipes_and_pidfds();
    expect_refusal((gort_command){.argv = ARGV("no such program")}, GORT_FOREVER, -ENOENT);
    expect_refusal((gort_command){.argv = ARGV("true"), .dir = "/dev/absent"}, GORT_FOREVER,
                   -ENOENT);
    expect_refusal((gort_command){.argv = ARGV("/dev/null")}, GORT_FOREVER, -EACCES);

    /* execvp would hand a file with no "#!" to a shell. */
    char path[] = "script-XXXXXX", command[32];
    int file = mkstemp(path);
    CHECK(write(file, "true\n", 5) == 5 && fchmod(file, 0700) == 0 && close(file) == 0);
    snprintf(command, sizeof command, "./%s", path);
    expect_refusal((gort_command){.argv = ARGV(command)}, GORT_FOREVER, -ENOEXEC);
    CHECK_EQ(unlink(path), 0);
    CHECK_EQ(count_pipes_and_pidfds(), descriptors);
}

TEST(nothing_starts_after_a_mistake_or_too_late, "procs=2") {
    const char *const *argv = ARGV("true");
    expect_refusal((gort_command){0}, GORT_FOREVER, -EINVAL);
    expect_refusal((gort_command){.argv = argv + 1}, GORT_FOREVER, -EINVAL);
    expect_refusal((gort_command){.argv = argv, .input_size = 1}, GORT_FOREVER, -EINVAL);
    expect_refusal((gort_command){.argv = argv, .grace = -1}, GORT_FOREVER, -EINVAL);
    expect_refusal((gort_command){.argv = argv, .reserved = {[3] = 1}}, GORT_FOREVER, -EINVAL);
    expect_refusal((gort_command){.argv = argv}, GORT_NO_WAIT, -EAGAIN);
    expect_refusal((gort_command){.argv = argv}, gort_after(-1), -ETIMEDOUT);
    be_cancelled_soon();
    gort_sleep(AN_HOUR);
    expect_refusal((gort_command){.argv = argv}, GORT_FOREVER, -ECANCELED);
    leave_context();
}

TEST(input_and_outputs_may_each_outgrow_their_pipes) {
    static char input[1 << 20];
    for (size_t i = 0; i < sizeof input; i++) {
        input[i] = (char)(i % 251);
    }
    gort_command command = {.argv = SH("head -c 200000 /dev/zero >&2; cat"),
                            .input = input,
                            .input_size = sizeof input};
    gort_output output = run_to_end(command);
    CHECK(output.out_size == sizeof input && memcmp(output.out, input, sizeof input) == 0);
    CHECK_EQ(output.err_size, 200000);
    gort_output_free(&output);

    command.argv = ARGV("true"); /* it reads none of it, which must raise no SIGPIPE here */
    expect_output(command, "");
    expect_output((gort_command){.argv = ARGV("cat")}, "");
}

TEST(output_may_reach_the_limit_but_not_pass_it, "procs=2") {
    static const size_t limits[] = {1, 1023, 1024, 1025, 70000};
    for (size_t i = 0; i < 2 * COUNT_OF(limits); i++) {
        size_t limit = limits[i / 2], excess = i % 2;
        char size[32];
        snprintf(size, sizeof size, "%zu", limit + excess);
        gort_command command = {.argv = ARGV("head", "-c", size, "/dev/zero"),
                                .output_limit = limit};
        gort_output output;
        CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), excess ? -EMSGSIZE : 0);
        CHECK_EQ(output.out_size, limit);
        gort_output_free(&output);
    }
}

TEST(endless_output_ends_the_program_and_keeps_the_start) {
    gort_command command = {
        .argv = SH("echo first; exec yes >&2"), .output_limit = 7, .grace = AN_HOUR};
    gort_output output;
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), -EMSGSIZE);
    CHECK_STR(output.out, "first\n");
    CHECK_STR(output.err, "y\ny\ny\ny");
    check_killed(output.status, SIGTERM);
    gort_output_free(&output);
    check_no_children();
}

TEST(the_deadline_ends_the_program) {
    gort_command command = {.argv = ARGV("sleep", "100"), .grace = AN_HOUR};
    gort_output output = {.status = -1};
    for (gort_duration time = BRIEFLY; output.status == -1; time *= 2) { /* until it has started */
        CHECK_EQ(gort_run(&command, &output, gort_after(time)), -ETIMEDOUT);
    }
    check_killed(output.status, SIGTERM);
    gort_output_free(&output);
    check_no_children();
}

struct watch {
    int os_fd;
    gort_ctx *ctx;
};

static void cancel_when_told(void *arg) {
    const struct watch *watch = arg;
    CHECK_GT(gort_os_fd_wait(watch->os_fd, GORT_READABLE, GORT_FOREVER), 0);
    gort_ctx_cancel(watch->ctx);
}

/* Cancels the run once the script has written to the file named by $0. */
static gort_output cancel_script(const char *script, gort_duration grace) {
    int ends[2];
    char path[32];
    CHECK_EQ(pipe(ends), 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    struct watch watch = {ends[0], gort_ctx_new(NULL, GORT_FOREVER)};
    gort_waitgroup wg = {0};
    spawn(&wg, cancel_when_told, &watch);
    gort_ctx_swap(watch.ctx);
    gort_output output;
    gort_command command = {.argv = SH(script, path), .grace = grace};
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), -ECANCELED);
    CHECK(gort_ctx_swap(NULL) == watch.ctx);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(watch.ctx);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    check_no_children();
    return output;
}

TEST(what_is_said_during_the_grace_is_kept) {
    gort_output output = cancel_script("trap 'head -c 200000 /dev/zero; exit 5' TERM; printf a;"
                                       "echo >$0; while :; do sleep 0.01; done",
                                       AN_HOUR);
    CHECK_EQ(output.out_size, 1 + 200000);
    check_exit(output.status, 5);
    gort_output_free(&output);
}

TEST(all_that_ignores_sigterm_is_killed) {
    gort_output output =
        cancel_script("trap '' TERM; sleep 100 & echo $!; echo >$0; wait", BRIEFLY);
    check_killed(output.status, SIGKILL);
    WAIT_UNTIL(!is_running(strtol(output.out, NULL, 10)));
    gort_output_free(&output);
}

TEST(what_outlives_the_program_is_ended_too) {
    gort_output output = cancel_script("sleep 100 & echo $!; echo >$0", AN_HOUR);
    WAIT_UNTIL(!is_running(strtol(output.out, NULL, 10)));
    gort_output_free(&output);
}

/* timeout(1) makes a process group of its own, as shells and build tools do. */
TEST(what_has_made_another_group_is_ended_too) {
    gort_output output =
        cancel_script("timeout 100 sh -c 'echo $$; echo >$0; exec sleep 100' $0 & wait", AN_HOUR);
    WAIT_UNTIL(!is_running(strtol(output.out, NULL, 10)));
    gort_output_free(&output);
    output = cancel_script(
        "timeout 100 sh -c 'trap \"\" TERM; echo $$; echo >$0; exec sleep 100' $0 & wait", BRIEFLY);
    WAIT_UNTIL(!is_running(strtol(output.out, NULL, 10)));
    gort_output_free(&output);
}

TEST(a_program_that_has_closed_its_outputs_is_still_ended) {
    gort_output output = cancel_script("exec >&- 2>&-; echo >$0; exec sleep 100", AN_HOUR);
    check_killed(output.status, SIGTERM);
    gort_output_free(&output);
}

TEST(a_daemon_that_keeps_the_pipe_open_delays_it_only_by_the_grace, "procs=2") {
    gort_output output =
        cancel_script("setsid sh -c 'echo $$; echo >$0; exec sleep 100' $0 & wait", BRIEFLY);
    long daemon = strtol(output.out, NULL, 10);
    CHECK(is_running(daemon));
    CHECK_EQ(kill((pid_t)daemon, SIGKILL), 0);
    gort_output_free(&output);
}

TEST(output_that_comes_after_the_program_has_ended_is_waited_for, "procs=2") {
    expect_output((gort_command){.argv = SH("(sleep 0.05; echo late) &")}, "late\n");
}

TEST(the_program_inherits_no_blocked_or_ignored_signal, "procs=2") {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    gort_lock_thread();
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &blocked, NULL), 0);
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    gort_output output = run_to_end((gort_command){.argv = SH("kill -PIPE $$")});
    check_killed(output.status, SIGPIPE);
    gort_output_free(&output);
}

TEST(it_works_with_the_standard_descriptors_closed, "procs=2") {
    expect_output((gort_command){.argv = ARGV("true")}, ""); /* opens the runtime's own */
    int saved[3];
    for (int i = 0; i < 3; i++) {
        saved[i] = fcntl(i, F_DUPFD_CLOEXEC, 3);
        close(i);
    }
    gort_command command = {.argv = SH("cat; echo e >&2"), .input = "in", .input_size = 2};
    gort_output output;
    int error = gort_run(&command, &output, GORT_FOREVER);
    for (int i = 0; i < 3; i++) {
        dup2(saved[i], i);
    }
    CHECK_EQ(error, 0);
    CHECK_STR(output.out, "in");
    CHECK_STR(output.err, "e\n");
    gort_output_free(&output);
}

/* The kernel then reaps it sooner than any thread could. */
TEST(ignoring_sigchld_costs_at_most_the_status) {
    bool is_kept = kernel_keeps_statuses();
    CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    for (int round = 0; round < 20; round++) {
        gort_output output;
        int error = gort_run(&(gort_command){.argv = SH("echo hi; exit 7")}, &output, GORT_FOREVER);
        CHECK_STR(output.out, "hi\n");
        CHECK_EQ(error, is_kept ? 0 : -ECHILD);
        CHECK_EQ(output.status, is_kept ? 7 << 8 : -1);
        gort_output_free(&output);
    }
}

static int up[2], hold[2];

/* The program says that it is up, and ends when `hold` is closed. */
static gort_command gated_command(void) {
    static char script[64];
    static const char *const argv[] = {"bash", "-c", script, NULL};
    CHECK(pipe(up) == 0 && pipe(hold) == 0 && fcntl(hold[1], F_SETFD, FD_CLOEXEC) == 0);
    snprintf(script, sizeof script, "echo hi; echo >&%d; read <&%d; exit 3", up[1], hold[0]);
    return (gort_command){.argv = argv, .grace = AN_HOUR};
}

static int run_gated(gort_fn meanwhile, gort_output *output) {
    gort_command command = gated_command();
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_waitgroup wg = {0};
    spawn(&wg, meanwhile, ctx);
    gort_ctx_swap(ctx);
    int error = gort_run(&command, output, GORT_FOREVER);
    gort_ctx_swap(NULL);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(ctx);
    CHECK_STR(output->out, "hi\n");
    gort_output_free(output);
    return error;
}

static void give_up_root_and_cancel(void *ctx) {
    CHECK_GT(gort_os_fd_wait(up[0], GORT_READABLE, GORT_FOREVER), 0);
    CHECK_EQ(setuid(65534), 0);
    gort_ctx_cancel(ctx);
}

TEST(a_program_that_may_not_be_signalled_is_left_and_reaped_later, "native", "procs=2") {
    if (setuid(0) != 0) {
        test_skip("it takes root");
    }
    gort_output output;
    CHECK_EQ(run_gated(give_up_root_and_cancel, &output), -EPERM);
    CHECK_EQ(output.status, -1);
    CHECK_EQ(close(hold[1]), 0);
    WAIT_UNTIL(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0);
}

static void let_it_end_unseen_and_cancel(void *ctx) {
    CHECK_GT(gort_os_fd_wait(up[0], GORT_READABLE, GORT_FOREVER), 0);
    WAIT_UNTIL(parked_now() == 3); /* the caller and its two collectors */
    CHECK_EQ(gort_stop_world(), 0);
    CHECK_EQ(close(hold[1]), 0);
    CHECK_EQ(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    gort_start_world();
    gort_ctx_cancel(ctx);
}

TEST(a_program_that_ended_while_this_one_was_paused_has_succeeded, "native", "procs=1") {
    gort_output output;
    CHECK_EQ(run_gated(let_it_end_unseen_and_cancel, &output), 0);
    check_exit(output.status, 3);
}

static void close_soon(void *os_fd) {
    let_others_park();
    CHECK_EQ(close(*(int *)os_fd), 0);
}

/* Another thread's child holds it open in that way, between its fork and its exec. */
TEST(a_script_that_is_open_for_a_moment_longer_runs, "native", "procs=2") {
    char path[] = "./script-XXXXXX";
    int file = mkostemp(path, O_CLOEXEC);
    CHECK(write(file, "#!/bin/sh\necho hi", 17) == 17 && fchmod(file, 0700) == 0);
    gort_waitgroup wg = {0};
    spawn(&wg, close_soon, &file);
    expect_output((gort_command){.argv = ARGV(path)}, "hi\n");
    gort_waitgroup_wait(&wg);
    CHECK_EQ(unlink(path), 0);
}

TEST(the_path_is_searched_as_a_shell_would, "native", "procs=2") {
    CHECK_EQ(setenv("PATH", "/dev/null:/absent:/etc::/usr/bin:/bin", 1), 0);
    expect_output((gort_command){.argv = ARGV("echo", "hi")}, "hi\n");
    expect_refusal((gort_command){.argv = ARGV("fstab"), .dir = "/"}, GORT_FOREVER,
                   access("/etc/fstab", F_OK) == 0 ? -EACCES : -ENOENT);
    expect_refusal((gort_command){.argv = ARGV("")}, GORT_FOREVER, -ENOENT);
    CHECK_EQ(setenv("PATH", "/absent:", 1), 0);
    expect_output((gort_command){.argv = ARGV("echo", "hi"), .dir = "/bin"}, "hi\n");
    CHECK_EQ(unsetenv("PATH"), 0);
    expect_output((gort_command){.argv = ARGV("echo", "hi")}, "hi\n");
}

TEST(the_default_environment_is_right_for_the_child, "procs=2") {
    CHECK_EQ(setenv("PWD", "/elsewhere", 1), 0);
    expect_output((gort_command){.argv = ARGV("printenv", "PWD"), .dir = "/dev/../dev"}, "/dev\n");
    expect_output((gort_command){.argv = ARGV("printenv", "PWD")}, "/elsewhere\n");
    static const char *const names[] = {"GORT_TRACE", "GORT_PROFILE", "GORT_FLIGHT", "GORT_TRACER"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CHECK_EQ(setenv(names[i], "x", 1), 0);
    }
    expect_output(
        (gort_command){.argv = SH("echo $GORT_TRACE,$GORT_PROFILE,$GORT_FLIGHT,$GORT_TRACER")},
        ",,,x\n");
    expect_output((gort_command){.argv = ARGV("env"), .env = ARGV("GORT_TRACE=own")},
                  "GORT_TRACE=own\n");
}

static void check_timer_slack(void *unused) {
    (void)unused;
    let_others_park();
    CHECK_EQ(prctl(PR_GET_TIMERSLACK), 12345);
    expect_output((gort_command){.argv = ARGV("cat", "/proc/self/timerslack_ns")}, "12345\n");
}

TEST_PLAIN(goroutines_and_their_programs_have_the_timer_slack_of_the_process, "native") {
    CHECK_EQ(prctl(PR_SET_TIMERSLACK, 12345), 0);
    run_many(3, check_timer_slack, NULL);
}

CHILD(write_the_same_files) {
    CHECK_EQ(gort_trace_start(getenv("FILE")), -EBUSY);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_BLOCK, getenv("FILE")), -EBUSY);
}

TEST(no_other_program_overwrites_a_trace_that_is_being_written, "procs=2") {
    char path[] = "trace-XXXXXX", setting[32];
    CHECK_EQ(close(mkstemp(path)), 0);
    snprintf(setting, sizeof setting, "FILE=%s", path);
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(gort_trace_start(path), 0);
        CHECK_EQ(RUN_CHILD(write_the_same_files, setting).status, 0);
        CHECK_EQ(gort_trace_stop(), 0);
    }
    CHECK_EQ(unlink(path), 0);
}

TEST(running_out_of_descriptors_at_any_step_leaks_none, "native", "procs=2") {
    gort_command command = {.argv = ARGV("echo", "hi")};
    expect_output(command, "hi\n");
    int descriptors = count_pipes_and_pidfds();
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    int refusals = 0;
    for (int error = -EMFILE; error; refusals += error != 0) {
        struct rlimit low = {(rlim_t)(3 + refusals), limit.rlim_max};
        gort_output output;
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
        error = gort_run(&command, &output, GORT_FOREVER);
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
        CHECK(error == -EMFILE || (error == 0 && strcmp(output.out, "hi\n") == 0));
        CHECK_EQ(count_pipes_and_pidfds(), descriptors);
        gort_output_free(&output);
    }
    CHECK_GE(refusals, 6);
}

enum { MANY = 100 };
static char gate[32];
static gort_waitgroup runners;

static void run_until_the_gate_opens(void *unused) {
    (void)unused;
    char input[70000]; /* more than a pipe holds, on a stack that may be packed */
    memset(input, 'x', sizeof input);
    expect_output((gort_command){.argv = SH("echo >$0; head -c 1 $0.open; exec wc -c", gate),
                                 .input = input,
                                 .input_size = sizeof input},
                  "+70000\n");
    gort_waitgroup_done(&runners);
}

static gort_fd make_fifo(const char *path) {
    CHECK_EQ(mkfifo(path, 0600), 0);
    return opened(gort_fd_adopt(open(path, O_RDWR | O_CLOEXEC)));
}

TEST(programs_that_are_running_occupy_no_threads, "native", "procs=2") {
    char opening[64], arrivals[MANY];
    snprintf(gate, sizeof gate, "gate-%d", (int)getpid());
    snprintf(opening, sizeof opening, "%s.open", gate);
    gort_fd arrived = make_fifo(gate), open = make_fifo(opening);
    gort_waitgroup_add(&runners, MANY);
    for (int i = 0; i < MANY; i++) {
        gort_attr attr = {.flags = GORT_PRIVATE_STACK};
        CHECK_EQ(gort_go_with(&attr, run_until_the_gate_opens, NULL), 0);
    }
    read_exactly(arrived, arrivals, MANY);
    CHECK_LT(stats_now().threads, MANY / 4);
    memset(arrivals, '+', MANY);
    CHECK_EQ(gort_write(open, arrivals, MANY, NULL, GORT_FOREVER), 0);
    gort_waitgroup_wait(&runners);
    CHECK(unlink(gate) == 0 && unlink(opening) == 0);
    close_pair((struct pair){arrived, open});
    check_no_children();
}
