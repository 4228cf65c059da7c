/* What becomes of children when their parent ends, and of orphans when it is the first process. */
#include "children.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

/* Each prints the id of a process that sleeps, once that is ready. timeout(1) makes a group. */
#define LONER "echo $$; exec sleep 100"
#define GRANDCHILD "sleep 100 & echo $!; wait"
#define IN_ANOTHER_GROUP(script) "timeout 100 sh -c '" script "' & wait"
#define STUBBORN "trap \"\" TERM; " LONER

static gort_process *start_script(const char *script, gort_duration grace) {
    gort_process *p;
    gort_fd out;
    gort_command command = {.argv = SH(script), .grace = grace};
    CHECK_EQ(gort_process_start(&p, &command, NULL, &out, NULL, GORT_FOREVER), 0);
    dprintf(STDOUT_FILENO, "%d\n", read_id(out));
    CHECK_EQ(gort_close(out), 0);
    return p;
}

static gort_process *kept[3]; /* where a leak checker finds them */

static void end_as_told(void) {
    const char *how = getenv("HOW");
    if (strcmp(how, "panic") == 0) {
        gort_panic("a bug");
    } else if (strcmp(how, "misuse") == 0) {
        gort_main(NULL, 0, NULL);
    } else if (strcmp(how, "deadlock") == 0) {
        gort_chan_recv(int_chan(0), NULL);
    } else if (strcmp(how, "exit") == 0) {
        exit(0);
    } else if (strcmp(how, "_exit") == 0) {
        _exit(0);
    } else if (strcmp(how, "exec") == 0) {
        execlp("true", "true", (char *)NULL);
    }
    CHECK_EQ(kill(getpid(), (int)strtol(how, NULL, 10)), 0);
    gort_sleep(AN_HOUR);
}

static void use_default_actions(void) {
    for (int signo = 1; signo <= SIGSYS; signo++) {
        struct sigaction action;
        if (sigaction(signo, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
            CHECK(signal(signo, SIG_DFL) != SIG_ERR);
        }
    }
}

static void start_three_and_end(void) {
    use_default_actions();
    kept[0] = start_script(GRANDCHILD, AN_HOUR);
    kept[1] = start_script(IN_ANOTHER_GROUP(LONER), AN_HOUR);
    kept[2] = start_script(IN_ANOTHER_GROUP(STUBBORN), BRIEFLY);
    end_as_told();
}

CHILD(three_under_main) {
    start_three_and_end();
}

CHILD_PLAIN(three_in_a_host) {
    start_three_and_end();
}

static struct test_child run_ending(const char *name, const char *how) {
    char setting[32];
    snprintf(setting, sizeof setting, "HOW=%s", how);
    return test_run_child(name, setting, (char *)NULL);
}

static void expect_all_to_end(const char *name, const char *how, int status) {
    struct test_child parent = run_ending(name, how);
    CHECK_EQ(parent.status, status);
    CHECK_GT(test_occurrences(parent.out, "\n"), 0);
    for (char *next = parent.out; *next; next++) {
        long pid = strtol(next, &next, 10);
        WAIT_UNTIL(!is_running(pid));
    }
}

static void expect_all_to_end_by(const char *name, int signo) {
    char how[16];
    snprintf(how, sizeof how, "%d", signo);
    expect_all_to_end(name, how, 128 + signo);
}

TEST(a_signal_that_ends_the_parent_ends_whole_sessions, "procs=2") {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        expect_all_to_end_by("three_in_a_host", signals[i]);
    }
    expect_all_to_end_by("three_under_main", SIGINT);
}

TEST(so_does_a_crash, "native", "procs=2") {
    expect_all_to_end_by("three_in_a_host", SIGSEGV);
    expect_all_to_end_by("three_in_a_host", SIGILL);
    expect_all_to_end_by("three_under_main", SIGABRT);
    expect_all_to_end("three_under_main", "panic", 2);
    expect_all_to_end("three_under_main", "misuse", 2);
    expect_all_to_end("three_under_main", "deadlock", 2);
}

/* The script cannot finish until the parent has gone, and would notice a second SIGTERM. */
CHILD(one_that_saves) {
    use_default_actions();
    kept[0] = start_script("trap 'trap - TERM; while grep -qs \"^State:.[RSD]\" /proc/$PPID/status;"
                           "do :; done; sleep 0.05; echo saved >$SAID; exit' TERM;"
                           "sh -c '" LONER "' & wait",
                           AN_HOUR);
    CHECK_EQ(kill(getpid(), SIGINT), 0);
    gort_process_wait(kept[0], NULL, GORT_FOREVER);
    FAIL("it saw its child end");
}

TEST(a_child_has_its_grace_but_the_parent_does_not_wait_for_that, "procs=2") {
    int ends[2];
    char setting[32];
    CHECK_EQ(pipe(ends), 0);
    snprintf(setting, sizeof setting, "SAID=/dev/fd/%d", ends[1]);
    CHECK_EQ(RUN_CHILD(one_that_saves, setting).status, 128 + SIGINT);
    CHECK_EQ(close(ends[1]), 0);
    gort_fd said = opened(gort_fd_adopt(ends[0]));
    expect_text(said, "saved\n");
    CHECK_EQ(read_byte(said, GORT_FOREVER), 0);
    CHECK_EQ(gort_close(said), 0);
}

static void wait_for_it(void *p) {
    gort_process_wait(p, NULL, GORT_FOREVER);
}

static void start_waiting(gort_process *p) {
    int descriptors = count_pipes_and_pidfds();
    CHECK_EQ(gort_go(wait_for_it, p), 0);
    WAIT_UNTIL(count_pipes_and_pidfds() > descriptors && parked_now() == 1);
}

CHILD(waiting_for_one) {
    start_waiting(kept[0] = start_script(GRANDCHILD, 0));
    end_as_told();
}

static void run_script(void *path) {
    gort_command command = {.argv = SH("sleep 100 & echo $! >$0; wait", path)};
    gort_run(&command, &(gort_output){0}, GORT_FOREVER);
}

CHILD(running_one) {
    int ends[2];
    static char path[32];
    CHECK_EQ(pipe(ends), 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    CHECK_EQ(gort_go(run_script, path), 0);
    dprintf(STDOUT_FILENO, "%d\n", read_id(opened(gort_fd_adopt(ends[0]))));
    WAIT_UNTIL(parked_now() == 3); /* the caller and its two collectors */
    end_as_told();
}

TEST(a_program_that_is_waited_for_ends_even_after_sigkill, "procs=2") {
    expect_all_to_end_by("waiting_for_one", SIGKILL);
    expect_all_to_end_by("running_one", SIGKILL);
    expect_all_to_end("running_one", "exit", 0);
}

static void start_daemon(void *unused) {
    (void)unused;
    gort_lock_thread(); /* so the thread ends with this goroutine */
    kept[0] = start_script(LONER, 0);
    CHECK_EQ(gort_process_wait(kept[0], NULL, gort_after(BRIEFLY)), -ETIMEDOUT);
}

CHILD(a_daemon) {
    run_many(1, start_daemon, NULL);
    end_as_told();
}

CHILD(a_daemon_that_is_watched) {
    start_waiting(kept[0] = start_script(LONER, 0));
    end_as_told();
}

/* Whatever the parent had left behind to end the daemon would be a child of this process too. */
static void expect_survivor(const char *name, const char *how) {
    struct test_child parent = run_ending(name, how);
    CHECK_EQ(parent.status, 0);
    pid_t daemon = (pid_t)strtol(parent.out, NULL, 10);
    CHECK(is_running(daemon));
    int status = 0;
    CHECK_EQ(kill(daemon, SIGKILL), 0);
    CHECK_EQ(waitpid(daemon, &status, 0), daemon);
    check_killed(status, SIGKILL);
    check_no_children();
}

TEST(a_daemon_outlives_its_thread_and_a_normal_exit, "procs=2") {
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
        test_skip("no subreapers");
    }
    expect_survivor("a_daemon", "exit");
    expect_survivor("a_daemon", "_exit");
    expect_survivor("a_daemon", "exec");
    expect_survivor("a_daemon_that_is_watched", "exit");
}

/* ---- The host's signals ---- */

static struct sigaction found;
static volatile sig_atomic_t handled;

static void pass_on(int signo, siginfo_t *info, void *context) {
    if (found.sa_handler != SIG_DFL) {
        found.sa_sigaction(signo, info, context);
    }
    handled++;
}

static bool has_action(int signo, void (*action)(int)) {
    struct sigaction current;
    CHECK_EQ(sigaction(signo, NULL, &current), 0);
    return current.sa_handler == action;
}

TEST_PLAIN(the_hosts_handlers_come_first_and_the_defaults_come_back, "procs=2") {
    struct sigaction own = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
    use_default_actions();
    CHECK(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    CHECK_EQ(sigaction(SIGINT, &own, &found), 0);
    gort_process *p = start_script(LONER, 0);
    CHECK(raise(SIGHUP) == 0 && raise(SIGINT) == 0);
    CHECK_EQ(sigaction(SIGTERM, &own, &found), 0);
    CHECK_EQ(raise(SIGTERM), 0);
    WAIT_UNTIL(handled == 2);
    CHECK_EQ(gort_process_wait(p, NULL, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_process_free(p);
    CHECK(has_action(SIGHUP, SIG_IGN) && has_action(SIGTERM, own.sa_handler));
    CHECK(has_action(SIGQUIT, SIG_DFL) && has_action(SIGABRT, SIG_DFL));
}

CHILD(after_a_subscription) {
    use_default_actions();
    static gort_chan *signals;
    CHECK_EQ(gort_signal_notify(signals = int_chan(1), SIGTERM), 0);
    kept[0] = start_script(GRANDCHILD, 0);
    CHECK_EQ(gort_signal_stop(signals), 0);
    end_as_told();
}

CHILD_PLAIN(reporting_later) {
    kept[0] = start_script(GRANDCHILD, 0);
    CHECK_EQ(gort_report_crashes(), 0);
    abort();
}

TEST(gorts_own_handlers_may_come_and_go, "native", "procs=2") {
    expect_all_to_end_by("after_a_subscription", SIGTERM);
    CHECK_CHILD(reporting_later, 128 + SIGABRT, "SIGABRT: abort");
}

/* ---- As the first process of a container ---- */

/* Returns its status, as a shell gives it. */
static int run_as_first_process(int (*fn)(int argc, char **argv)) {
    pid_t outer = fork();
    if (outer == 0) {
        enum { NAMESPACES = CLONE_NEWPID | CLONE_NEWNS };
        if (unshare(NAMESPACES) != 0 && unshare(NAMESPACES | CLONE_NEWUSER) != 0) {
            _exit(ENOTSUP);
        }
        if (fork() == 0) {
            CHECK_EQ(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
            if (mount("", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
                mount("proc", "/proc", "proc", 0, NULL) != 0) {
                _exit(ENOTSUP);
            }
            gort_main(fn, 0, NULL);
        }
        int status = 0;
        CHECK_GT(wait(&status), 0);
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
    int status = 0;
    CHECK_EQ(waitpid(outer, &status, 0), outer);
    if (WEXITSTATUS(status) == ENOTSUP) {
        test_skip("no PID namespaces");
    }
    return WEXITSTATUS(status);
}

static int be_aborted(int argc, char **argv) {
    (void)argc, (void)argv;
    CHECK_EQ(kill(getpid(), SIGABRT), 0);
    return gort_sleep(AN_HOUR);
}

TEST_PLAIN(the_first_process_ends_after_its_report, "native", "procs=2") {
    CHECK_EQ(run_as_first_process(be_aborted), 128 + SIGABRT);
}

static int leave_orphans(int argc, char **argv) {
    (void)argc, (void)argv;
    /* Two zombies that are not orphans, which come first in any wait. */
    pid_t own = fork();
    if (own == 0) {
        _exit(7);
    }
    gort_process *unfreed = start_script("echo $$; exit 8", 0);
    CHECK_EQ(gort_process_wait(unfreed, NULL, GORT_FOREVER), 0);

    gort_output output;
    gort_command command = {.argv = SH("sleep 100 >&- 2>&- & echo $!")};
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), 0);
    pid_t orphan = (pid_t)strtol(output.out, NULL, 10);
    CHECK_EQ(kill(orphan, SIGKILL), 0);
    WAIT_UNTIL(kill(orphan, 0) != 0);

    int status = 0;
    CHECK_EQ(waitpid(own, &status, 0), own);
    check_exit(status, 7);
    CHECK_EQ(kill(gort_process_id(unfreed), 0), 0);
    gort_process_free(unfreed);
    gort_process_free(start_script(GRANDCHILD, 0));
    check_no_children();
    return 0;
}

TEST_PLAIN(the_first_process_reaps_orphans_and_no_other_child, "native", "procs=2") {
    CHECK_EQ(run_as_first_process(leave_orphans), 0);
}
