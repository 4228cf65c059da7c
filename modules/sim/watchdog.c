/* watchdog.c: a run that is frozen ends the process. It cannot merely fail, since the goroutine may
 * hold any lock of libc's.
 *
 * Nothing is measured by the wall clock, so neither a busy machine nor a breakpoint looks like a
 * freeze. A loop is known by the CPU time that one step has used. A blocking call is known by how
 * often the thread is found asleep, which also catches a short sleep that every run repeats. */
#include "watchdog.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/race.h"
#include "debug/fatal/crash.h"
#include "debug/fatal/ending.h"
#include "files.h"
#include "os/alarm.h"
#include "os/call.h"
#include "os/memory.h"
#include "os/signal.h"
#include "report.h"

enum { LOOKS_PER_PATIENCE = 30, FATAL_STATUS = 2 };
/* For the frozen thread to write its report, in case it blocks the signal that asks for one. */
#define REPORT_PATIENCE (20 * SECOND)

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
WEAK_IMPORT void __sanitizer_set_death_callback(void (*callback)(void));

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGQUIT};

static struct {
    pid_t process;
    int thread_id;
    int64_t patience;
    struct os_thread thread;
    struct note stop;
    _Atomic(const char *) freeze; /* why the run is frozen */
    _Atomic bool is_stopped;      /* from outside */
    struct os_handler handlers[COUNT_OF(fatal_signals)];
    stack_t previous_stack;
} dog;

/* ---- Endings ---- */

static void report_if_running(const char *why) {
    if (atomic_load(&gort__sim.running) && getpid() == dog.process) {
        gort__sim_report_ending(why, !atomic_load(&dog.freeze) && !atomic_load(&dog.is_stopped));
    }
}

static void on_exit_call(void) {
    report_if_running("the program called exit");
}

static void on_sanitizer_error(void) {
    report_if_running("a sanitizer found the error above");
}

void gort__sim_exit(int status) {
    report_if_running("the fatal error above");
    _exit(status);
}

/* The core's handler comes next, and shows the goroutines. */
static void on_fatal_signal(int signo, siginfo_t *info, void *context) {
    const char *freeze = atomic_load(&dog.freeze);
    if (freeze) {
        report_if_running(freeze);
        gort__ending_report(&(struct ending){.kind = ENDING_SIGNAL, .context = context});
        _exit(FATAL_STATUS);
    }
    atomic_store(&dog.is_stopped, signo == SIGQUIT);
    report_if_running(signo == SIGABRT   ? "the program aborted"
                      : signo == SIGQUIT ? "it was stopped by SIGQUIT"
                                         : "the program crashed");
    size_t i = 0;
    while (fatal_signals[i] != signo) {
        i++;
    }
    if (!gort__os_handler_forward(&dog.handlers[i], info, context)) {
        gort__os_die_on_return(signo);
    }
}

/* ---- Freezes ---- */

/* A test may print faster than a terminal or a pager reads. */
static bool is_printing(void) {
    char text[64];
    gort__format(text, sizeof text, "/proc/self/task/%d/syscall", dog.thread_id);
    long fd = GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    long length = GORT_OS_SYSCALL(SYS_read, fd, text, sizeof text - 1);
    GORT_OS_SYSCALL(SYS_close, fd);
    text[length < 0 ? 0 : length] = '\0';
    char *rest;
    long number = strtol(text, &rest, 10);
    long target = strtol(rest, NULL, 16);
    return (number == SYS_write || number == SYS_writev) && gort__sim_is_output((int)target);
}

struct sighting {
    uint64_t beats;
    int64_t cpu_time; /* when that count was first seen */
    int sleepiness;
};

/* Returns why the run is frozen, or NULL. */
static const char *look(struct sighting *seen) {
    uint64_t beats = load_relaxed(&gort__sim.beats);
    int64_t cpu_time = gort__os_thread_cpu_time(dog.thread_id);
    bool running = load_relaxed(&gort__sim.running) && load_relaxed(&gort__sim.ended_at) == 0;
    if (beats != seen->beats || !running) {
        seen->beats = beats;
        seen->cpu_time = cpu_time;
    }
    bool blocked = running && gort__os_thread_is_asleep(dog.thread_id) == 1 && !is_printing();
    seen->sleepiness += blocked ? 1 : -(seen->sleepiness > 0);
    if (seen->sleepiness >= LOOKS_PER_PATIENCE) {
        return "the run is frozen: a goroutine is blocked in a real call, which cannot be "
               "simulated";
    }
    return cpu_time - seen->cpu_time >= dog.patience
               ? "the run is frozen: a goroutine is in a loop that does not call gort"
               : NULL;
}

static void *watch(void *unused) {
    (void)unused;
    struct sighting seen = {.cpu_time = gort__os_thread_cpu_time(dog.thread_id)};
    while (!gort__note_sleep(&dog.stop, gort__os_now() + dog.patience / LOOKS_PER_PATIENCE)) {
        const char *freeze = look(&seen);
        if (freeze) {
            atomic_store(&dog.freeze, freeze);
            gort__os_signal_thread(dog.thread_id, SIGABRT, NULL);
            gort__os_nap(REPORT_PATIENCE);
            gort__sim_report_ending(freeze, false);
            _exit(FATAL_STATUS);
        }
    }
    return NULL;
}

/* ---- Starting and stopping ---- */

/* No thread outlives a search, so the child of a fork need not refuse to go on. */
int gort__sim_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
    (void)prepare, (void)parent, (void)child;
    return 0;
}

int gort__sim_watchdog_start(int64_t patience) {
    static void *signal_stack;
    if (!signal_stack) {
        signal_stack = gort__os_map(OS_SIGNAL_STACK_SIZE);
        if (!signal_stack || atexit(on_exit_call) != 0) {
            return -ENOMEM;
        }
        if (__sanitizer_set_death_callback) {
            __sanitizer_set_death_callback(on_sanitizer_error);
        }
    }
    if (dog.process != 0 &&
        dog.process != getpid()) { /* the core reports only in its own process */
        gort__crash_stop();
        gort__crash_start();
    }
    dog.process = getpid();
    dog.thread_id = gort__os_thread_id();
    dog.patience = patience;
    int error = gort__os_thread_start(&dog.thread, watch, NULL, 0);
    if (error) {
        return error;
    }
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = OS_SIGNAL_STACK_SIZE},
                &dog.previous_stack);
    gort_report_crashes();
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        gort__os_handler_install(&dog.handlers[i], fatal_signals[i], on_fatal_signal);
    }
    return 0;
}

void gort__sim_watchdog_stop(void) {
    gort__note_wake(&dog.stop);
    gort__os_thread_join(&dog.thread);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        gort__os_handler_remove(&dog.handlers[i]);
    }
    sigaltstack(&dog.previous_stack, NULL);
}
