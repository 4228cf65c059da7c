/* watchdog.c: a plain thread that calls gort only once something has taken far too long. */
#include "soak.h"

#include "base/options.h"
#include "debug/dump/schedtrace.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* In looks, one a second, so that time for which the process was suspended does not count. */
enum { PATIENCE = 60, DUMP_SECONDS = 20 };

static struct {
    _Atomic(const char *) what;
    atomic_int looks;
} watched[DRIVER + 1];

static struct {
    pthread_t thread;
    int stop_pipe[2];
    bool hold;
} watchdog;

void watch(int worker, const char *what) {
    watched[worker].looks = 0;
    watched[worker].what = what;
}

/* It takes no lock, so it works however the runtime is stuck. */
static void print_scheduler(void) {
    gort__options.sched_detail = true;
    gort__options.schedtrace_ms = 1000 * DUMP_SECONDS;
    gort__schedtrace_start();
    gort__schedtrace_tick(gort_now().ns);
}

/* The dump comes last, since stopping the world may hang too, or may end the stall. */
static void report_stall(void) {
    dprintf(STDERR_FILENO, "FAILED: process %d has stalled\n", getpid());
    for (int i = 0; i <= DRIVER; i++) {
        const char *what = watched[i].what;
        if (what) {
            dprintf(STDERR_FILENO, "  %d s in %s\n", watched[i].looks, what);
        }
    }
    print_scheduler();
    if (watchdog.hold) {
        raise(SIGSTOP);
    }
    alarm(DUMP_SECONDS);
    gort_dump(STDERR_FILENO);
    signal(SIGABRT, SIG_DFL);
    abort();
}

static void *keep_watch(void *unused) {
    sigset_t sent; /* by catch_signals. Each would cut a second short. */
    sigemptyset(&sent);
    sigaddset(&sent, SIGUSR1);
    sigaddset(&sent, SIGUSR2);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &sent, NULL), 0);
    while (poll(&(struct pollfd){watchdog.stop_pipe[0], POLLIN, 0}, 1, 1000) <= 0) {
        for (int i = 0; i <= DRIVER; i++) {
            if (watched[i].what && ++watched[i].looks > PATIENCE) {
                report_stall();
            }
        }
    }
    return unused;
}

void watchdog_start(bool hold) {
    watchdog.hold = hold;
    CHECK_EQ(pipe(watchdog.stop_pipe), 0);
    watchdog.thread = thread_start(keep_watch, NULL);
}

void watchdog_stop(void) {
    CHECK_EQ(close(watchdog.stop_pipe[1]), 0);
    thread_join(watchdog.thread);
    CHECK_EQ(close(watchdog.stop_pipe[0]), 0);
}
