/* Starting, signalling and waiting for a child process. */
#include "children.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

static gort_process *start(gort_command command, gort_fd *in, gort_fd *out, gort_fd *err) {
    gort_process *p;
    CHECK_EQ(gort_process_start(&p, &command, in, out, err, GORT_FOREVER), 0);
    return p;
}

static int status_of(gort_process *p) {
    int status = -1;
    CHECK_EQ(gort_process_wait(p, &status, GORT_FOREVER), 0);
    return status;
}

TEST(a_conversation_goes_through_the_pipes) {
    gort_fd in, out, err;
    gort_process *p =
        start((gort_command){.argv = SH("cat; echo $$ >&2; exit 4")}, &in, &out, &err);
    for (int i = 0; i < 10; i++) {
        write_text(in, "ping");
        expect_text(out, "ping");
    }
    CHECK_EQ(gort_close(in), 0);
    check_exit(status_of(p), 4);
    check_exit(status_of(p), 4);
    char id[32];
    snprintf(id, sizeof id, "%d\n", (int)gort_process_id(p));
    gort_process_free(p);
    check_no_children();
    expect_text(err, id);
    CHECK_EQ(read_byte(out, GORT_FOREVER), 0);
    close_pair((struct pair){out, err});
}

TEST(one_pipe_can_carry_both_outputs, "procs=2") {
    gort_command command = {.argv = SH("echo 1; echo 2 >&2; echo 3")};
    gort_fd both;
    gort_process *p;
    CHECK_EQ(gort_process_start(&p, &command, &both, &both, NULL, GORT_FOREVER), -EINVAL);
    CHECK(p == NULL && both == -EBADF);
    gort_process_free(p);
    p = start(command, NULL, &both, &both);
    expect_text(both, "1\n2\n3\n");
    CHECK_EQ(read_byte(both, GORT_FOREVER), 0);
    gort_process_free(p);
    CHECK_EQ(gort_close(both), 0);
}

CHILD(share_the_outputs) {
    gort_process *p = start((gort_command){.argv = SH("echo out; echo err >&2")}, NULL, NULL, NULL);
    check_exit(status_of(p), 0);
    gort_process_free(p);
}

TEST_PLAIN(a_stream_without_a_pipe_is_shared, "procs=2") {
    struct test_child child = RUN_CHILD(share_the_outputs);
    CHECK_EQ(child.status, 0);
    CHECK_CONTAINS(child.out, "out\n");
    CHECK_CONTAINS(child.err, "err\n");
}

static void expect_sigkill(void *p) {
    check_killed(status_of(p), SIGKILL);
}

static void check_waits(gort_process *p) {
    CHECK_EQ(gort_process_wait(p, NULL, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_process_wait(p, NULL, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(gort_process_wait(p, NULL, GORT_FOREVER), -ECANCELED);
    leave_context();
    CHECK_EQ(gort_process_signal(p, -1), -EINVAL);

    gort_waitgroup wg = {0};
    spawn_many(&wg, 5, expect_sigkill, p);
    let_others_park();
    CHECK_EQ(gort_process_signal(p, SIGKILL), 0);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_process_wait(p, NULL, gort_after(-1)), 0);
    gort_process_free(p);
    check_no_children();
}

TEST(a_wait_that_fails_leaves_it_running) {
    check_waits(start((gort_command){.argv = ARGV("sleep", "100")}, NULL, NULL, NULL));
}

/* musl has no headers for the filter. */
static void refuse_pidfds_to_this_thread(void) {
    enum { LOAD = 0x20, IF_EQUAL = 0x15, IF_SET = 0x45, RETURN = 0x06 };
    enum { ERROR = 0x50000, ALLOW = 0x7fff0000 };
    enum { SECCOMP_FILTER = 2, FIRST_ARGUMENT = 16, LINUX_CLONE_PIDFD = 0x1000 };
    struct step {
        uint16_t code;
        uint8_t if_true, if_false;
        uint32_t operand;
    } steps[] = {{LOAD, 0, 0, 0},
                 {IF_EQUAL, 0, 3, SYS_clone},
                 {LOAD, 0, 0, FIRST_ARGUMENT},
                 {IF_SET, 0, 1, LINUX_CLONE_PIDFD},
                 {RETURN, 0, 0, ERROR | EINVAL},
                 {RETURN, 0, 0, ALLOW}};
    struct {
        uint16_t count;
        struct step *steps;
    } program = {COUNT_OF(steps), steps};
    gort_lock_thread();
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_FILTER, &program)) {
        test_skip("no seccomp filters");
    }
}

TEST(waiting_works_without_a_pidfd, "native") {
    refuse_pidfds_to_this_thread();
    int descriptors = count_pipes_and_pidfds();
    gort_process *p = start((gort_command){.argv = ARGV("sleep", "100")}, NULL, NULL, NULL);
    CHECK_EQ(count_pipes_and_pidfds(), descriptors);
    check_waits(p);
}

TEST(a_signal_reaches_what_it_started) {
    gort_fd out;
    gort_process *p =
        start((gort_command){.argv = SH("sleep 100 & echo up; wait")}, NULL, &out, NULL);
    expect_text(out, "up\n");
    CHECK_EQ(gort_process_signal(p, SIGHUP), 0);
    CHECK_EQ(read_byte(out, GORT_FOREVER), 0);
    check_killed(status_of(p), SIGHUP);
    gort_process_free(p);
    CHECK_EQ(gort_close(out), 0);
}

TEST(a_suspended_program_gets_to_use_its_grace) {
    gort_command command = {.argv = SH("trap 'exit 6' TERM; kill -STOP $$; exit 1"),
                            .grace = AN_HOUR};
    gort_process *p = start(command, NULL, NULL, NULL);
    CHECK_EQ(waitid(P_PID, (id_t)gort_process_id(p), &(siginfo_t){0}, WSTOPPED), 0);
    int status = -1;
    CHECK_EQ(gort_process_stop(p, &status), 0);
    check_exit(status, 6);
    gort_process_free(p);
}

TEST(freeing_ends_it_even_under_an_ended_context) {
    gort_fd out;
    gort_command command = {.argv = SH("trap '' TERM; echo up; sleep 100"), .grace = BRIEFLY};
    gort_process *p = start(command, NULL, &out, NULL);
    expect_text(out, "up\n");
    be_cancelled_soon();
    gort_sleep(AN_HOUR);
    gort_process_free(p);
    leave_context();
    check_no_children();
    CHECK_EQ(read_byte(out, GORT_FOREVER), 0);
    CHECK_EQ(gort_close(out), 0);
}

#define WORKER "trap \"sleep 0.05; echo saved; exit\" TERM; echo up; while :; do sleep 0.01; done"

TEST(the_grace_is_the_whole_sessions) {
    static const char *const scripts[] = {
        "sh -c \"$0\" 2>&- & wait", "bash -c 'set -m; sh -c \"$0\" 2>&- &' \"$0\"; sleep 100"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        gort_fd out;
        gort_process *p = start((gort_command){.argv = SH(scripts[i], WORKER), .grace = AN_HOUR},
                                NULL, &out, NULL);
        expect_text(out, "up\n");
        int status = -1;
        CHECK_EQ(gort_process_stop(p, &status), 0);
        check_killed(status, SIGTERM);
        char said[16] = "";
        CHECK_GT(gort_read(out, said, sizeof said - 1, GORT_NO_WAIT), 0);
        CHECK_STR(said, "saved\n");
        gort_process_free(p);
        CHECK_EQ(gort_close(out), 0);
    }
}

/* Each group is made just after the processes were last listed, for the round before. */
TEST(a_group_is_found_however_new_it_is, "procs=2") {
    gort_process *bystander = start((gort_command){.argv = ARGV("sleep", "100")}, NULL, NULL, NULL);
    for (int round = 0; round < 5; round++) {
        gort_fd out;
        gort_command command = {.argv = SH("timeout 100 sh -c 'echo $$; exec sleep 100' & wait")};
        gort_process *p = start(command, NULL, &out, NULL);
        pid_t sleeper = read_id(out);
        gort_process_free(p);
        CHECK(!is_running(sleeper));
        CHECK_EQ(gort_close(out), 0);
    }
    CHECK_EQ(gort_process_wait(bystander, NULL, GORT_NO_WAIT), -EAGAIN);
    gort_process_free(bystander);
}

static int64_t cpu_time_to_end(int count) {
    gort_process *all[count];
    for (int i = 0; i < count; i++) {
        all[i] = start((gort_command){.argv = ARGV("sleep", "100")}, NULL, NULL, NULL);
    }
    clock_t before = clock();
    for (int i = 0; i < count; i++) {
        gort_process_free(all[i]);
    }
    return clock() - before;
}

/* The bound is on CPU time, which a busy machine does not raise. */
TEST(ending_one_costs_no_more_among_many, "heavy") {
    if (access("/proc/sys/kernel/ns_last_pid", R_OK) != 0) {
        test_skip("the kernel does not say which processes are new");
    }
    int64_t in_small_batches = 0;
    for (int i = 0; i < 16; i++) {
        in_small_batches += cpu_time_to_end(50);
    }
    CHECK_LT(cpu_time_to_end(16 * 50), 5 * in_small_batches / 2);
}
