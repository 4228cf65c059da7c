/* Programs for the tracer. The scenario's argument is the file to write. */
#include "bodies.h"
#include "scenario.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void answer(void *ch) {
    for (int value; gort_chan_recv(ch, &value) == 0;) {
    }
}

static void exchange(int count) {
    gort_chan *ch = int_chan(0);
    gort_waitgroup wg = {0};
    spawn(&wg, answer, ch);
    for (int i = 0; i < count; i++) {
        send_int(ch, i);
    }
    gort_chan_close(ch);
    gort_waitgroup_wait(&wg);
    gort_chan_release(ch);
}

static void spin_until_set(void *flag) {
    while (!atomic_load((atomic_bool *)flag)) {
    }
}

static void block_announced(void *arg) {
    (void)arg;
    gort_syscall_enter();
    usleep(5000);
    gort_syscall_exit();
}

static void block_unannounced(void *ends) {
    char byte;
    CHECK_EQ(read(*(int *)ends, &byte, 1), 1);
}

/* Makes each kind of event happen. */
static void workload(void) {
    exchange(20);
    run_many(1, block_announced, NULL);
    CHECK_EQ(gort_sleep(5 * BRIEFLY), 0);

    gort_waitgroup wg = {0};
    atomic_bool flag = false;
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    uint64_t handoffs = stats_now().handoffs;
    spawn(&wg, block_unannounced, ends);
    spawn_many(&wg, gort_maxprocs() + 1, spin_until_set, &flag);
    WAIT_UNTIL(stats_now().preemptions > 0 && stats_now().handoffs > handoffs);
    atomic_store(&flag, true);
    CHECK_EQ(write(ends[1], "", 1), 1);
    gort_waitgroup_wait(&wg);
}

static void set(void *flag) {
    atomic_store((atomic_bool *)flag, true);
}

/* Waiting makes no events, so the ring has room however late the kernel runs the thief. */
static void steal(void) {
    while (stats_now().steals == 0) {
        atomic_bool ran = false;
        CHECK_EQ(gort_go(set, &ran), 0);
        spin_until_set(&ran);
    }
}

static void everything(void) {
    CHECK_EQ(gort_trace_start(scenario_argument), 0);
    workload();
    CHECK_EQ(gort_trace_stop(), 0);
}

static void leave(void *arg) {
    (void)arg;
    exit(0);
}

/* A goroutine can be preempted between waking its waiter and ending. */
static void exchange_until_alone(void) {
    exchange(20);
    while (stats_now().goroutines > 1) {
        gort_yield();
    }
}

static void exit_from_a_goroutine(void) {
    exchange_until_alone();
    run_many(1, leave, NULL);
}

static void fork_a_child_that_exits(void) {
    pid_t child = fork();
    if (child == 0) {
        exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    exchange_until_alone();
}

static void deadlock(void) {
    recv_int(int_chan(0));
}

static void run_until_killed(void) {
    exchange(20);
    gort_sleep(AN_HOUR);
}

/* The names come from the environment: NAME_A, NAME_B and so on. */
static void names(void) {
    char variable[] = "NAME_A";
    for (const char *name; (name = getenv(variable)); variable[5]++) {
        CHECK_EQ(gort_go_with(&(gort_attr){.name = name}, do_nothing, NULL), 0);
        WAIT_UNTIL(stats_now().goroutines == 1);
    }
}

static void misuse(void) {
    CHECK_EQ(gort_trace_stop(), -EINVAL);
    CHECK_EQ(gort_trace_start(NULL), -EINVAL);
    CHECK_EQ(gort_trace_start(""), -ENOENT);
    CHECK_EQ(gort_trace_start("/"), -EISDIR);
    CHECK_EQ(gort_trace_start("/no/such/directory"), -ENOENT);
    CHECK_EQ(gort_trace_start(scenario_argument), 0);
    CHECK_EQ(gort_trace_start(scenario_argument), -EBUSY);
    CHECK_EQ(gort_trace_stop(), 0);
    CHECK_EQ(gort_trace_stop(), -EINVAL);
}

static void full_disk(void) {
    CHECK_EQ(gort_trace_start("/dev/full"), 0);
    exchange(1000);
    CHECK_EQ(gort_trace_stop(), -ENOSPC);

    /* A limit on the size of files is a disk that fills halfway. */
    struct rlimit limit = {300000, 300000};
    CHECK_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    CHECK_EQ(gort_trace_start(scenario_argument), 0);
    exchange(5000);
    CHECK_EQ(gort_trace_stop(), -EFBIG);
}

/* The test reads nothing from the trace's pipe until this has written to its standard output. */
static void stalled_disk(void) {
    CHECK_EQ(gort_trace_start(scenario_argument), 0);
    exchange(40000);
    CHECK_EQ(write(STDOUT_FILENO, "\n", 1), 1);
    CHECK_EQ(gort_trace_stop(), 0);
}

static void exchange_until_set(void *flag) {
    while (!atomic_load((atomic_bool *)flag)) {
        exchange(10);
        gort_sleep(100 * GORT_MICROSECOND);
    }
}

static void restart_while_busy(void) {
    gort_waitgroup wg = {0};
    atomic_bool flag = false;
    spawn_many(&wg, 4, exchange_until_set, &flag);
    int64_t descriptors = test_descriptor_count();
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(gort_trace_start(scenario_argument), 0);
        CHECK_GT(gort_set_maxprocs(1 + i % 4), 0);
        exchange(10);
        CHECK_EQ(gort_trace_stop(), 0);
    }
    atomic_store(&flag, true);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(test_descriptor_count(), descriptors);
}

/* ---- Labels and the flight recorder ---- */

static void label_and_yield(void *value) {
    CHECK_EQ(gort_set_label("k\"", value), 0);
    gort_yield();
    CHECK_EQ(gort_set_label("k\"", NULL), 0);
    gort_yield();
}

static void labels(void) {
    char widest[1021] = "";
    memset(widest, '\n', sizeof widest - 1);
    run_many(1, label_and_yield, "},\xff");
    run_many(1, label_and_yield, widest);
}

static void run_named(const char *name, gort_fn fn, void *arg) {
    CHECK_EQ(gort_go_with(&(gort_attr){.name = name}, fn, arg), 0);
}

static void run_once_named(const char *name) {
    gort_chan *ch = int_chan(0);
    run_named(name, send_one, ch);
    recv_int(ch);
    gort_chan_release(ch);
}

/* The spinner starts before the window, and has no event inside it. */
static void flight(void) {
    static atomic_bool flag;
    CHECK_EQ(gort_flight_write(scenario_argument), -EINVAL);
    CHECK_EQ(gort_flight_stop(), -EINVAL);
    CHECK_EQ(gort_flight_start(0, NULL), -EINVAL);
    CHECK_EQ(gort_flight_start(GORT_SECOND, "/no/such/file"), -ENOENT);
    CHECK_EQ(gort_flight_start(GORT_SECOND, NULL), 0);
    CHECK_EQ(gort_flight_start(GORT_SECOND, NULL), -EBUSY);
    run_once_named("early");
    CHECK_EQ(gort_flight_write(NULL), -EINVAL);
    CHECK_EQ(gort_flight_write("/dev/full"), -ENOSPC);
    CHECK_EQ(gort_trace_start("beside.json"), 0);
    run_named("spinner", spin_until_set, &flag);
    gort_sleep(1200 * GORT_MILLISECOND);
    run_once_named("late");
    CHECK_EQ(gort_flight_write(scenario_argument), 0);
    atomic_store(&flag, true);
    CHECK_EQ(gort_flight_stop(), 0);
    run_once_named("after");
    CHECK_EQ(gort_trace_stop(), 0);
}

/* Labels make each event large, so that the recorder's memory goes round more than once. */
static void long_flight(void) {
    char value[1000] = "";
    memset(value, 'v', sizeof value - 1);
    CHECK_EQ(gort_flight_start(AN_HOUR, NULL), 0);
    run_once_named("early");
    for (int i = 0; i < 200000; i++) {
        CHECK_EQ(gort_set_label("k", value), 0);
        if (i % 500 == 0) {
            usleep(1000);
        }
    }
    CHECK_EQ(gort_flight_write("/dev/null"), 0); /* which empties the rings */
    run_once_named("late");
    CHECK_EQ(gort_flight_write(scenario_argument), 0);
}

static void crash(void) {
    run_once_named("late");
    if (strcmp(scenario_argument, "elsewhere") == 0) {
        CHECK_EQ(chdir("elsewhere"), 0);
    }
    if (strcmp(scenario_argument, "panic") == 0) {
        gort_panic("on purpose");
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    abort();
}

const struct scenario scenarios[] = {
    SCENARIO(labels),
    SCENARIO(flight),
    SCENARIO(long_flight),
    SCENARIO(crash),
    SCENARIO(everything),
    SCENARIO(steal),
    SCENARIO(exit_from_a_goroutine),
    SCENARIO(fork_a_child_that_exits),
    SCENARIO(deadlock),
    SCENARIO(run_until_killed),
    SCENARIO(names),
    SCENARIO(misuse),
    SCENARIO(full_disk),
    SCENARIO(stalled_disk),
    SCENARIO(restart_while_busy),
    {0},
};
