/* gort's threads, and the programs that they start, take after the process, and not after whichever
 * thread made the first call. */
#include "../preempt/spinning.h"

#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, NICEST = 19 };

struct traits {
    cpu_set_t cpus;
    int niceness, policy;
    sigset_t blocked;
};

static void read_traits(void *arg) {
    struct traits *traits = arg;
    CHECK_EQ(sched_getaffinity(0, sizeof traits->cpus, &traits->cpus), 0);
    traits->niceness = getpriority(PRIO_PROCESS, 0);
    traits->policy = (int)syscall(SYS_sched_getscheduler, 0);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, NULL, &traits->blocked), 0);
}

static struct traits process;

static void spin_with_the_process_traits(const atomic_bool *stop) {
    struct traits own;
    read_traits(&own);
    CHECK(CPU_EQUAL(&own.cpus, &process.cpus));
    CHECK_EQ(own.niceness, process.niceness);
    CHECK_EQ(own.policy, process.policy);
    for (int signo = 1; signo < NSIG; signo++) {
        CHECK_EQ(sigismember(&own.blocked, signo), sigismember(&process.blocked, signo));
    }
    spin_without_calls(stop);
}

/* On more threads than there are Ps, so on the first and on later ones. */
static void check_workers(void) {
    check_is_preempted(spin_with_the_process_traits);
}

static void block(int signo) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
}

static void block_all(sigset_t *before) {
    sigset_t all;
    sigfillset(&all);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &all, before), 0);
}

static void *use_gort(void *arg) {
    struct traits unused;
    run_many(1, read_traits, &unused);
    return arg;
}

static void pin_self(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

static void *use_gort_as_a_recluse(void *arg) {
    pin_self();
    block_all(NULL);
    CHECK_EQ(syscall(SYS_sched_setscheduler, 0, SCHED_BATCH, &(int){0}), 0);
    return use_gort(arg);
}

TEST_PLAIN(workers_have_the_process_cpus_policy_and_mask) {
    block(SIGUSR1);
    read_traits(&process);
    thread_join(thread_start(use_gort_as_a_recluse, NULL));
    check_workers();
}

static void stop_being_dumpable(void) {
    CHECK(getuid() != 0 || setuid(NOBODY) == 0);
    CHECK_EQ(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), 0);
}

TEST_PLAIN(so_they_have_in_a_process_that_is_not_dumpable, "procs=2") {
    stop_being_dumpable();
    workers_have_the_process_cpus_policy_and_mask();
}

static void *use_gort_when_told(void *pipe_end) {
    char byte;
    block_all(NULL);
    CHECK_EQ(read(*(int *)pipe_end, &byte, 1), 1);
    return use_gort(NULL);
}

static void *spin_on_a_thread(void *stop) {
    spin_without_calls(stop);
    return NULL;
}

/* A thread that goes to sleep having had more than its share of a CPU stays in the kernel's run
 * queue for a while, and until it leaves, the kernel does not say what it sleeps in. */
TEST_PLAIN(even_if_the_first_thread_has_only_just_gone_to_sleep, "procs=2", "native") {
    stop_being_dumpable();
    pin_self();
    read_traits(&process);
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    for (int round = 0; round < 10; round++) {
        atomic_bool stop = false;
        pthread_t rival = thread_start(spin_on_a_thread, &stop);
        pthread_t caller = thread_start(use_gort_when_told, ends);
        burn_cpu((round + 1) * 700 * GORT_MICROSECOND);
        CHECK_EQ(write(ends[1], "", 1), 1);
        thread_join(caller);
        stop = true;
        thread_join(rival);
        struct traits own;
        run_many(1, read_traits, &own);
        CHECK_EQ(sigismember(&own.blocked, SIGTERM), sigismember(&process.blocked, SIGTERM));
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    }
}

TEST_PLAIN(the_default_count_is_the_process, "procs=1", "unset=GORT_MAXPROCS") {
    int usual = gort_maxprocs();
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    thread_join(thread_start(use_gort_as_a_recluse, NULL));
    CHECK_EQ(gort_maxprocs(), usual);
}

TEST_PLAIN(pinning_the_first_thread_later_pins_no_worker) {
    read_traits(&process);
    use_gort(NULL);
    pin_self();
    check_workers();
}

static void *use_gort_nicely(void *arg) {
    CHECK_EQ(setpriority(PRIO_PROCESS, 0, NICEST), 0);
    return use_gort(arg);
}

static void *try_to_be_less_nice(void *allowed) {
    CHECK_EQ(setpriority(PRIO_PROCESS, 0, NICEST), 0);
    *(bool *)allowed = process.niceness < NICEST && !setpriority(PRIO_PROCESS, 0, process.niceness);
    return NULL;
}

TEST_PLAIN(workers_have_the_process_niceness, "procs=2") {
    read_traits(&process);
    bool allowed = false;
    thread_join(thread_start(try_to_be_less_nice, &allowed));
    if (!allowed) {
        test_skip("no thread may raise its priority");
    }
    thread_join(thread_start(use_gort_nicely, NULL));
    check_workers();
}

CHILD_PLAIN(start_nicely_without_privilege) {
    CHECK_EQ(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}), 0);
    CHECK(getuid() != 0 || setuid(NOBODY) == 0);
    thread_join(thread_start(use_gort_nicely, NULL));
    check_is_preempted(spin_without_calls);
}

TEST_PLAIN(a_priority_that_cannot_be_raised_is_reported, "procs=1") {
    if (getpriority(PRIO_PROCESS, 0) == NICEST) {
        test_skip("no priority is lower than this one");
    }
    CHECK_CHILD(start_nicely_without_privilege, 0, "RLIMIT_NICE");
}

static void start_and_terminate(void *arg) {
    (void)arg;
    pid_t child = 0;
    char *words[] = {"sleep", "30", NULL};
    CHECK_EQ(posix_spawnp(&child, words[0], NULL, NULL, words, environ), 0);
    CHECK_EQ(kill(child, SIGTERM), 0);
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
}

/* The usual way to start a background thread, which may run before the mask is restored. */
TEST_PLAIN(a_child_program_heeds_sigterm, "procs=2") {
    sigset_t before;
    block_all(&before);
    pthread_t thread = thread_start(use_gort, NULL);
    burn_cpu(500 * GORT_MICROSECOND);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
    thread_join(thread);
    run_many(1, start_and_terminate, NULL);
}

static void *use_gort_and_signal(void *arg) {
    usleep(20000);
    use_gort(arg);
    CHECK_EQ(kill(getpid(), SIGTERM), 0);
    return arg;
}

/* The kernel shows the signal as open in a thread that is waiting for it. */
TEST_PLAIN(a_signal_that_the_first_thread_waits_for_stays_blocked, "procs=2") {
    block(SIGTERM);
    read_traits(&process);
    pthread_t thread = thread_start(use_gort_and_signal, NULL);
    CHECK_EQ(sigwaitinfo(&process.blocked, NULL), SIGTERM);
    thread_join(thread);
    check_workers();
}

static bool is_pending(int signo) {
    sigset_t pending;
    CHECK_EQ(sigpending(&pending), 0);
    return sigismember(&pending, signo);
}

static void check_arrives(gort_chan *ch, int signo) {
    CHECK_EQ(kill(getpid(), signo), 0);
    CHECK_EQ(recv_int(ch), signo);
}

TEST_PLAIN(a_signal_that_was_blocked_at_launch_arrives_while_subscribed) {
    block(SIGTERM);
    block(SIGHUP);
    read_traits(&process);
    CHECK_EQ(kill(getpid(), SIGHUP), 0);
    gort_chan *first = int_chan(1);
    gort_chan *second = int_chan(1);
    CHECK_EQ(gort_signal_notify(first, SIGUSR1), 0);
    check_arrives(first, SIGUSR1);
    CHECK_EQ(gort_signal_notify(first, SIGTERM), 0);
    for (int i = 0; i < 20; i++) {
        check_arrives(first, i % 4 ? SIGTERM : SIGUSR1);
    }
    CHECK_EQ(gort_signal_notify(second, SIGHUP), 0);
    CHECK_EQ(recv_int(second), SIGHUP);
    check_workers();

    CHECK_EQ(gort_signal_stop(first), 0);
    CHECK_EQ(kill(getpid(), SIGTERM), 0);
    check_arrives(second, SIGHUP);
    CHECK(is_pending(SIGTERM));
    CHECK_EQ(gort_signal_stop(second), 0);
    gort_chan_release(first);
    gort_chan_release(second);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST_PLAIN(it_arrives_even_with_no_descriptor_free, "procs=1") {
    block(SIGTERM);
    gort_chan *ch = int_chan(1);
    CHECK_EQ(gort_signal_notify(ch, SIGUSR1), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}), 0);
    CHECK_EQ(gort_signal_notify(ch, SIGTERM), 0);
    check_arrives(ch, SIGTERM);
    check_arrives(ch, SIGTERM);
}

enum { PARENTS = 6 };

static atomic_int parent_count;
static pid_t children[PARENTS];
static pthread_barrier_t all_started;

static void start_child_that_dies_with_us(void *arg) {
    (void)arg;
    pthread_barrier_wait(&all_started); /* so that each has a thread of its own */
    int index = parent_count++;
    if (index % 2 == 0 && (children[index] = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(100);
        _exit(0);
    }
}

TEST_PLAIN(a_thread_retires_only_after_its_children, "heavy", "procs=1") {
    CHECK_EQ(pthread_barrier_init(&all_started, NULL, PARENTS), 0);
    run_many(PARENTS, start_child_that_dies_with_us, NULL);
    uint64_t most = stats_now().threads;
    WAIT_UNTIL(stats_now().threads <= most - 2);
    gort_sleep(300 * GORT_MILLISECOND);
    for (int i = 0; i < PARENTS; i += 2) {
        int status = 0;
        CHECK_EQ(kill(children[i], SIGTERM), 0);
        CHECK_EQ(waitpid(children[i], &status, 0), children[i]);
        CHECK_EQ(WTERMSIG(status), SIGTERM);
    }
}
