/* replaced.c: the functions that mean something else under simulation, or nothing. Any other
 * function of gort.h is the core's own. prelude.h says how these take their place. */
#include "sim.h"

#include <string.h>

#include "calls.h"
#include "files.h"
#include "io/writer.h"
#include "parallel/pace.h"
#include "report.h"
#include "sched/goroutine/spawn.h"
#include "sched/goroutine/tie.h"
#include "sched/keep/keep.h"
#include "sched/state/service.h"
#include "sync/keys.h"
#include "sync/panic.h"
#include "tasks.h"

/* Those that start no thread and write no file. */
extern INTERNAL const struct service gort__debug_service;
const struct service *const gort__services[] = {&gort__keys_service, &gort__debug_service, NULL};

uint32_t gort__thread_random_below(uint32_t limit) {
    static THREAD_LOCAL uint64_t outside;
    return gort__random_below(gort__current_m() ? &gort__sim.random : &outside, limit);
}

/* ---- A panic fails the run instead of ending the process ---- */

void gort__panic_unrecovered(struct g *self, const char *message) {
    if (!self->m) {
        gort__fatal("panic: %s", message);
    }
    gort__sim_fail(GORT_SIM_PANIC, "%s", message);
    gort__sim_abandon();
}

void gort__misuse(const char *what) {
    gort__panic_unrecovered(gort__self(), what);
}

/* ---- There is one thread, and no P ---- */

int gort_go(gort_fn fn, void *arg) {
    return fn ? gort__spawn(fn, arg, NULL, NULL) : -EINVAL;
}

void gort__between_pieces(void) {
    gort__sim_call_begin("a piece", OBJECT_NONE, __builtin_return_address(0));
}

void gort_yield(void) {
    gort__sim_yield();
}

/* Every goroutine is on the one thread already. */
void gort__keep_consider(struct g *self) {
    (void)self;
}

void gort__set_owned_locks(int64_t count) {
    (void)count;
}

void gort_lock_thread(void) {}

void gort_unlock_thread(void) {}

void gort_syscall_enter(void) {}

void gort_syscall_exit(void) {}

/* It is the same on every machine, so that a seed is too. */
int gort_maxprocs(void) {
    return gort__sim.maxprocs ? gort__sim.maxprocs : 4;
}

int gort_set_maxprocs(int n) {
    int before = gort_maxprocs();
    if (n < 1 || n > OPTIONS_MAX_PROCS) {
        return -EINVAL;
    }
    gort__sim.maxprocs = n;
    return before;
}

int gort_set_max_threads(int n) {
    int before = gort__sim.max_threads ? gort__sim.max_threads : 10000;
    if (n < 1) {
        return -EINVAL;
    }
    gort__sim.max_threads = n;
    return before;
}

void gort_read_stats(gort_stats *out, size_t size) {
    gort_stats stats = {.goroutines = gort__sim_tasks.live,
                        .threads = 1,
                        .spawns = gort__sim_tasks.spawns,
                        .switches = gort__sim_tasks.switches,
                        .goroutines_running = gort__sim_tasks_in_state(G_RUNNING),
                        .goroutines_runnable = gort__sim_tasks_in_state(G_RUNNABLE),
                        .goroutines_waiting = gort__sim_tasks_in_state(G_WAITING)};
    memset(out, 0, size);
    memcpy(out, &stats, size < sizeof stats ? size : sizeof stats);
}

int gort_runtime_stop(gort_time deadline) {
    (void)deadline;
    return gort__current_m() ? -EDEADLK : 0;
}

/* Inside a run, a whole program is one goroutine among others. */
void gort_main(int (*fn)(int argc, char **argv), int argc, char **argv) {
    if (!fn || !gort__sim_is_here()) {
        gort__fatal("gort_main %s", fn ? "works under gort-sim only inside gort_sim_run"
                                       : "was given a NULL function");
    }
    int status = fn(argc, argv);
    if (status != 0) {
        gort_panic("the function of gort_main returned %d", status);
    }
    gort_exit();
}

/* No system call of `fn` can be blocked while the context ends. */
int gort_call_cancellable(gort_fn fn, void *arg) {
    if (!fn || gort_ctx_error(gort_ctx_current())) {
        return fn ? -ECANCELED : -EINVAL;
    }
    fn(arg);
    return gort_ctx_error(gort_ctx_current()) ? -ECANCELED : 0;
}

gort_fd gort_fd_adopt(int os_fd) {
    return gort__sim_file_adopt(os_fd);
}

int gort_dump(int os_fd) {
    return os_fd < 0 ? -EBADF : gort__sim_report_goroutines(os_fd);
}

/* The exit of the process is no part of a run. */
void gort__writer_enrol(gort_writer *w) {
    (void)w;
}

void gort__writer_strike_off(gort_writer *w) {
    (void)w;
}

/* ---- What cannot be simulated ---- */

int gort_call_on_thread_stack(gort_fn fn, void *arg) {
    (void)fn, (void)arg;
    return gort__sim_refuse("gort_call_on_thread_stack");
}

int gort_stop_world(void) {
    return gort__sim_refuse("gort_stop_world");
}

int gort_profile_start(int kind, const char *path) {
    (void)kind, (void)path;
    return gort__sim_refuse("a profile");
}

int gort_flight_start(gort_duration window, const char *crash_path) {
    (void)window, (void)crash_path;
    return gort__sim_refuse("the flight recorder");
}

int gort_flight_write(const char *path) {
    (void)path;
    return -EINVAL; /* it is off */
}

int gort_flight_stop(void) {
    return -EINVAL;
}

int gort_profile_stop(int kind) {
    (void)kind;
    return -EINVAL; /* none is on */
}

int gort_chan_os_fd(gort_chan *ch) {
    return ch ? gort__sim_refuse("a real descriptor") : -EINVAL;
}

int gort_process_start(gort_process **process, const gort_command *command, gort_fd *in,
                       gort_fd *out, gort_fd *err, gort_time deadline) {
    (void)command, (void)deadline;
    gort_fd *const streams[] = {in, out, err};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (streams[i]) {
            *streams[i] = -EBADF;
        }
    }
    *process = NULL;
    return gort__sim_refuse("a child process");
}
