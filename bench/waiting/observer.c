/* Runs one cell of the waiting benchmark, measures it from outside, and kills it:
 *
 *     bench-observer FOREGROUND BACKGROUND TURN_US CROWD WINDOW_MS GRACE_MS COMMAND...
 *
 * COMMAND is `bench-cell` or `bench-go cell`, and is given the two names. The background gets a
 * quarter of the window to warm up. Events then fall due through the window, and those still open
 * at its end get the grace. One that is open even then counts with its wait so far. */
#include "ledger.h"
#include "requests.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MS INT64_C(1000000)

enum { LONGEST_WINDOW_MS = 60000, LARGEST_CROWD = 1000, FIXED_ARGUMENTS = 7 };

/* When a foreground's events are due. ../go/foreground.go says what they are. */
struct schedule {
    const char *name;
    int64_t batch;
    int64_t period; /* 0: there is one batch */
    bool requests;
    int64_t kept_connections;
};

static const struct schedule schedules[] = {
    {.name = "sleep", .batch = 1, .period = MS},
    {.name = "heartbeat", .batch = 1, .period = MS},
    {.name = "spawn", .batch = 200, .period = 20 * MS},
    {.name = "timers", .batch = 100, .period = 20 * MS},
    {.name = "hook", .batch = 1, .period = 5 * MS},
    {.name = "echo", .batch = 1, .period = MS, .requests = true, .kept_connections = 100},
    {.name = "connect", .batch = 1, .period = MS, .requests = true},
    {.name = "locked", .batch = 1, .period = MS},
    {.name = "job", .batch = 100},
    {.name = "jobs", .batch = 200},
    {.name = "none", .batch = 1},
};

static const struct schedule *schedule;
static pid_t cell;
static long peak_threads;

static const struct schedule *find_schedule(const char *name) {
    for (size_t i = 0; i < sizeof schedules / sizeof *schedules; i++) {
        if (strcmp(schedules[i].name, name) == 0)
            return &schedules[i];
    }
    fail("there is no foreground \"%s\"", name);
}

static int64_t number_up_to(int64_t most, const char *text, const char *name) {
    int64_t number = parse_positive(text);
    if (number < 1 || number > most)
        fail("%s is \"%s\", not a number from 1 to %lld", name, text, (long long)most);
    return number;
}

static void start_cell(int argc, char **argv) {
    int words = argc - FIXED_ARGUMENTS;
    char *command[words + 3];
    memcpy(command, argv + FIXED_ARGUMENTS, (size_t)words * sizeof *command);
    command[words] = argv[1];
    command[words + 1] = argv[2];
    command[words + 2] = NULL;
    pid_t observer = getpid();
    cell = fork();
    if (cell > 0)
        return;
    if (cell == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == observer)
        execv(command[0], command);
    fail("cannot run %s: %s", command[0], strerror(errno));
}

static void check_cell_is_alive(void) {
    if (waitpid(cell, NULL, WNOHANG) != 0)
        fail("the cell ended by itself");
}

static void nap(int64_t ns) {
    struct timespec length = to_timespec(ns);
    nanosleep(&length, NULL);
}

static void await(_Atomic int64_t *field) {
    for (; *field == 0; nap(MS / 2))
        check_cell_is_alive();
}

static void count_threads(void) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", cell);
    FILE *status = fopen(line, "re");
    if (!status)
        fail("%s: %s", line, strerror(errno));
    while (fgets(line, sizeof line, status)) {
        long threads = strncmp(line, "Threads:", 8) == 0 ? strtol(line + 8, NULL, 10) : 0;
        if (threads > peak_threads)
            peak_threads = threads;
    }
    fclose(status);
}

/* Lets up to 10 ms go by. Returns false once `end` has come. */
static bool watch(int64_t end) {
    int64_t left = end - now_ns();
    if (left <= 0)
        return false;
    int64_t step = left < 10 * MS ? left : 10 * MS;
    if (schedule->requests)
        requests_run_until(now_ns() + step);
    else
        nap(step);
    check_cell_is_alive();
    count_threads();
    return true;
}

/* Returns the background's turns a second. */
static double watch_window(int64_t window) {
    while (watch(ledger->start)) {
    }
    int64_t opened = now_ns();
    int64_t turns = ledger->turns;
    while (watch(opened + window)) {
    }
    return (double)(ledger->turns - turns) * 1e9 / (double)(now_ns() - opened);
}

static int64_t open_events(void) {
    int64_t count = 0;
    for (int64_t i = 0; i < ledger->events; i++)
        count += ledger->done[i] == 0;
    return count;
}

static void report_waits(void) {
    int64_t *waits = calloc((size_t)ledger->events, sizeof *waits);
    if (!waits)
        fail("no memory for the samples");
    int64_t now = now_ns();
    int64_t open = 0;
    for (int64_t i = 0; i < ledger->events; i++) {
        int64_t done = ledger->done[i];
        open += done == 0;
        waits[i] = (done ? done : now) - due_time(i);
        if (waits[i] < 0)
            fail("an event was dealt with before it was due");
    }
    report("p50", micros(percentile(waits, ledger->events, 50)), "us");
    report("p99", micros(percentile(waits, ledger->events, 99)), "us");
    report("longest", micros(percentile(waits, ledger->events, 100)), "us");
    report("open", 100 * (double)open / (double)ledger->events, "%");
    free(waits);
}

int main(int argc, char **argv) {
    if (argc <= FIXED_ARGUMENTS) {
        fprintf(stderr,
                "usage: %s FOREGROUND BACKGROUND TURN_US CROWD WINDOW_MS GRACE_MS COMMAND...\n",
                argv[0]);
        return 2;
    }
    schedule = find_schedule(argv[1]);
    int64_t window = number_up_to(LONGEST_WINDOW_MS, argv[5], "WINDOW_MS") * MS;
    int64_t grace = number_up_to(INT32_MAX, argv[6], "GRACE_MS") * MS;
    ledger_create(schedule->batch * (schedule->period ? share(window, schedule->period) : 1));
    ledger->turn_steps = number_up_to(INT32_MAX, argv[3], "TURN_US") * STEPS_PER_US;
    ledger->crowd = number_up_to(LARGEST_CROWD, argv[4], "CROWD");
    ledger->batch = schedule->batch;
    ledger->period = schedule->period;
    ledger->kept_connections = schedule->kept_connections;
    ledger->warm_up = window / 4;

    start_cell(argc, argv);
    if (schedule->requests) {
        await(&ledger->port);
        requests_begin();
    }
    await(&ledger->start);
    report("work", watch_window(window), "turns/s");
    while (open_events() > 0 && watch(ledger->start + window + grace)) {
    }
    report_waits();
    report("threads", (double)peak_threads, "threads");
    kill(cell, SIGKILL);
    waitpid(cell, NULL, 0);
    return 0;
}
