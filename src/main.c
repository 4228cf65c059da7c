/* main.c: gort_main, which lends the program's first thread to the scheduler. */
#include <signal.h>
#include <stdlib.h>

#include "os/wait.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/life.h"
#include "sched/loop/schedule.h"
#include "sched/proc/priority.h"
#include "sched/proc/ready.h"
#include "sched/runtime/creator.h"

/* What a main thread usually has. */
enum { MAIN_STACK_SIZE = 8 << 20 };
enum { THREAD_ATTEMPTS = 100 };

struct program {
    int (*fn)(int argc, char **argv);
    int argc;
    char **argv;
};

static void run_program(void *arg) {
    const struct program *program = arg;
    gort_unlock_thread();
    exit(program->fn(program->argc, program->argv));
}

static void start_threads(void) {
    for (int attempt = 1; gort__threads_ensure() != 0; attempt++) {
        if (attempt == THREAD_ATTEMPTS) {
            gort__warn("cannot create a thread; goroutines share one and are not preempted");
            return;
        }
        gort__os_nap(10 * MILLISECOND);
    }
}

/* Returns goroutine 1, which is tied to the calling thread so that it starts there. */
static struct g *make_main_goroutine(struct program *program) {
    struct g *guest = gort__enter();
    size_t size = gort__options.stack_size;
    struct spawn_options options = {
        .pool = gort__stack_pool(size > MAIN_STACK_SIZE ? size : MAIN_STACK_SIZE)};
    struct m *m = gort__stack_reserve(options.pool, 1) ? gort__threads_adopt_main() : NULL;
    if (!m) {
        gort__fatal("gort_main: out of memory");
    }
    struct newg newg = {.fn = run_program,
                        .arg = program,
                        .options = &options,
                        .id = 1,
                        .ready_at = gort__os_now()};
    gort__life_note_spawn(guest, NULL, &newg);
    gort__priority_use(guest->priority); /* it may date from before a gort_runtime_stop */
    struct g *g = gort__life_begin(NULL, &newg, guest->priority);
    g->origin.options = NULL;
    g->thread_locks = 1;
    g->tied = true;
    g->m = m;
    m->tied_g = g;
    gort__queue(NULL, g, CAUSE_EVENT);
    gort__leave(guest);
    return g;
}

SIM_REPLACES void gort_main(int (*fn)(int argc, char **argv), int argc, char **argv) {
    if (!fn || gort__current_m() || gort__sched.under_main) {
        gort__fatal("gort_main %s", fn ? "may be called only once, from a plain thread"
                                       : "was given a NULL function");
    }
    gort__sched.under_main = true;
    gort_report_crashes();
    start_threads();
    static struct program program;
    program = (struct program){fn, argc, argv};
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    gort__schedule(make_main_goroutine(&program)->m);
    /* A goroutine has ended while locked to this thread, which the process cannot do without. */
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (;;) {
        gort__os_nap(3600 * SECOND);
    }
}
