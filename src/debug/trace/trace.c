/* trace.c: starting and stopping the execution trace.
 *
 *     the Ps  ->  ring.c  ->  the writer  ->  timeline.c  ->  file.c
 *
 * The writer is a thread of its own, so a slow disk or a held libc lock delays nobody else. Between
 * its start and its end, it alone touches the timeline and the file. */
#include <string.h>

#include "base/race.h"
#include "debug/trace/file.h"
#include "debug/trace/timeline.h"
#include "debug/unwind/symbols.h"
#include "os/call.h"
#include "sched/goroutine/enter.h"
#include "sched/state/service.h"

/* This much may be missing from the file of a process that was killed. */
#define WRITE_EVERY (20 * MILLISECOND)

/* Held outside the runtime while a trace starts or stops, which may block. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;

static struct {
    _Atomic pid_t process; /* that is being traced, or 0. A child of fork sees its parent's */
    _Atomic bool stopping;
    struct os_thread writer;
    int result; /* the writer's */
} trace;

/* Ends the recording and the file. */
static int complete(void) {
    uint64_t dropped = gort__trace_rings_close();
    int64_t now = gort__os_now();
    gort__trace_rings_drain(now, gort__timeline_add);
    gort__trace_rings_discard();
    gort__timeline_end(now);
    return gort__trace_file_close(dropped);
}

static void *write_trace(void *arg) {
    (void)arg;
    gort__os_thread_name("gort-trace");
    while (gort__trace_file_flush() == 0 && !atomic_load(&trace.stopping)) {
        gort__note_sleep(&gort__trace_note, gort__os_now() + WRITE_EVERY);
        gort__trace_rings_drain(gort__os_now(), gort__timeline_add);
    }
    trace.result = complete();
    if (trace.result != 0) {
        gort__warn("the execution trace is incomplete: %s", strerror(-trace.result));
    }
    /* As the thread ends, so that the count is right whenever anybody joins it. */
    atomic_fetch_sub(&gort__sched.thread_count, 1);
    return NULL;
}

/* No event tells of the goroutines that are running already. This races with them, and if it reads
 * one just as it stops, the P's next event puts that right. */
static void add_running_goroutines(int64_t start) {
    gort__race_ignore_begin();
    FOR_EACH_P(p) {
        const struct m *m = load_acquire(&p->m);
        const struct g *g = m && load_relaxed(&m->p) == p ? load_acquire(&m->g) : NULL;
        if (g && g != &m->g0) {
            struct trace_record record = {.time = start,
                                          .id = g->origin.id,
                                          .detail = (uintptr_t)g->origin.fn,
                                          .event = TRACE_RUN};
            gort__timeline_add(p->id, &record, "");
        }
    }
    gort__race_ignore_end();
}

static int start_locked(const char *path) {
    if (atomic_load(&trace.process) != 0) {
        return -EBUSY;
    }
    int result = gort__trace_file_open(path);
    if (result != 0) {
        return result;
    }
    int64_t start = gort__timeline_begin();
    if (start < 0) {
        gort__trace_file_close(0);
        return -ENOMEM;
    }
    gort__trace_rings_open();
    add_running_goroutines(start);

    atomic_store(&trace.stopping, false);
    /* A goroutine must remain stoppable here: it may wait for a lock that a stopped one holds. */
    result = gort__os_thread_start(&trace.writer, write_trace, NULL,
                                   gort__current_m() ? gort__options.preempt_signal : 0);
    if (result != 0) {
        complete();
        return result;
    }
    atomic_fetch_add(&gort__sched.thread_count, 1);
    atomic_store(&trace.process, getpid());
    return 0;
}

static int start(const char *path) {
    pthread_mutex_lock(&control);
    int result = start_locked(path);
    pthread_mutex_unlock(&control);
    return result;
}

static int stop(void) {
    int result = -EINVAL;
    pthread_mutex_lock(&control);
    if (atomic_load(&trace.process) != 0) {
        atomic_store(&trace.stopping, true);
        gort__note_wake(&gort__trace_note);
        gort__os_thread_join(&trace.writer);
        result = trace.result;
        atomic_store(&trace.process, 0);
    }
    pthread_mutex_unlock(&control);
    return result;
}

/* The first look-up reads the debug information. In the writer, that would overflow the rings. */
static void load_symbols(void *arg) {
    char name[TRACE_NAME_SIZE];
    gort__symbol_name((uintptr_t)arg, name, sizeof name);
}

int gort_trace_start(const char *path) {
    gort__leave(gort__enter_parking());
    gort_grow_stack(SYMBOLS_STACK_ROOM, load_symbols, NULL);
    return path ? start(path) : -EINVAL;
}

int gort_trace_stop(void) {
    gort__leave(gort__enter_parking());
    return stop();
}

/* A destructor rather than an exit handler, so that the trace covers the program's own. */
__attribute__((destructor)) static void stop_at_exit(void) {
    if (atomic_load(&trace.process) == getpid()) {
        stop();
    }
}

static void start_service(void) {
    const char *path = gort__options.trace_path;
    if (!path) {
        return;
    }
    load_symbols(NULL);
    int result = start(path);
    if (result != 0) {
        gort__warn("cannot write the trace that GORT_TRACE asks for to %s: %s", path,
                   strerror(-result));
    }
}

static void stop_service(void) {
    stop();
    gort__trace_rings_free();
}

const struct service gort__trace_service = {.start = start_service, .stop = stop_service};
