#include "debug/trace/writer.h"

#include <limits.h>

#include "base/race.h"
#include "debug/fatal/ending.h"
#include "debug/trace/history.h"
#include "debug/trace/timeline.h"
#include "os/call.h"

/* This much may be missing from the file of a process that was killed. */
#define WRITE_EVERY (20 * MILLISECOND)
#define REMEMBER_EVERY (500 * MILLISECOND) /* unless a ring fills sooner */
/* The writer may need a lock that the crash has left held. */
#define CRASH_PATIENCE (10 * SECOND)

/* Held from giving an order until its result is read. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;

static struct {
    _Atomic pid_t
        process; /* while the thread lives, or else 0. A child of fork sees its parent's */
    struct os_thread thread;
    _Atomic(const struct order *) order;
    struct note done;
    int result;
    bool is_ending;

    _Atomic bool crashed;
    struct note crash_written;
} writer;

/* The rest is the writer's. */

static struct {
    bool is_on;
    struct timeline *timeline; /* NULL once a write has failed */
    uint64_t dropped_earlier;
    int result;
} trace;

static struct {
    struct history *history; /* NULL while it is off */
    uint64_t dropped_earlier;
    char crash_path[PATH_MAX];
} flight;

static void distribute(void *arg, int track, const struct trace_record *record, const char *text) {
    (void)arg;
    if (trace.timeline) {
        gort__timeline_add(trace.timeline, track, record, text);
    }
    if (flight.history) {
        gort__history_add(flight.history, track, record, text);
    }
}

/* Returns the time up to which the rings are empty. */
static int64_t catch_up(void) {
    int64_t now = gort__os_now();
    gort__trace_rings_drain(now, distribute, NULL);
    return now;
}

/* Each comes just after its timeline or history has been made, or freed. */
static void begin_reading(int64_t start, trace_visit_fn visit, void *reader) {
    if (!trace.timeline || !flight.history) {
        gort__trace_rings_open();
    }
    gort__trace_visit_running(start, visit, reader);
}

static void end_reading(void) {
    if (!trace.timeline && !flight.history) {
        gort__trace_rings_close();
    }
}

/* ---- The trace ---- */

static int start_trace(const char *path) {
    if (trace.is_on) {
        return -EBUSY;
    }
    int64_t start = gort__os_now();
    int result = gort__timeline_open(&trace.timeline, path, start);
    if (result == 0) {
        trace.is_on = true;
        trace.dropped_earlier = gort__trace_rings_dropped();
        begin_reading(start, gort__timeline_add, trace.timeline);
    }
    return result;
}

static void complete_trace(void) {
    uint64_t dropped = gort__trace_rings_dropped() - trace.dropped_earlier;
    trace.result = gort__timeline_close(trace.timeline, catch_up(), dropped);
    trace.timeline = NULL;
    end_reading();
    if (trace.result != 0) {
        gort__warn("the execution trace is incomplete: %s", strerror(-trace.result));
    }
}

static int stop_trace(void) {
    if (trace.timeline) {
        complete_trace();
    }
    int result = trace.is_on ? trace.result : -EINVAL;
    trace.is_on = false;
    return result;
}

/* ---- The flight recorder ---- */

static int write_flight(const char *path) {
    if (!flight.history) {
        return -EINVAL;
    }
    int64_t now = catch_up();
    uint64_t dropped = gort__trace_rings_dropped() - flight.dropped_earlier;
    struct timeline *timeline;
    int result = gort__timeline_open(&timeline, path, gort__history_age(flight.history, now));
    if (result != 0) {
        return result;
    }
    gort__history_replay(flight.history, gort__timeline_add, timeline);
    return gort__timeline_close(timeline, now, dropped);
}

/* The writer works while the report is being made, so that the window ends at the crash. */
static void on_ending(bool is_done) {
    if (is_done) {
        gort__note_sleep(&writer.crash_written, gort__os_now() + CRASH_PATIENCE);
    } else {
        atomic_store(&writer.crashed, true);
        gort__note_wake(&gort__trace_note);
    }
}

static void write_crash(void) {
    int result = write_flight(flight.crash_path);
    if (result != 0) {
        gort__warn("cannot write the flight recorder to %s: %s", flight.crash_path,
                   strerror(-result));
    }
    gort__note_wake(&writer.crash_written);
}

/* It does not create the file, which may hold an earlier crash. */
static int try_crash_path(const char *directory, const char *path) {
    if (strlen(directory) + strlen(path) >= sizeof flight.crash_path - 1) {
        return -ENAMETOOLONG;
    }
    const char *slash = strrchr(path, '/');
    gort__format(flight.crash_path, PATH_MAX, "%s%.*s.", directory,
                 slash ? (int)(slash + 1 - path) : 0, path);
    long may_create = GORT_OS_CALL(access(flight.crash_path, W_OK));
    gort__format(flight.crash_path, PATH_MAX, "%s%s", directory, path);
    long may_replace = GORT_OS_CALL(access(flight.crash_path, W_OK));
    return (int)(may_replace == -ENOENT ? may_create : may_replace);
}

/* The program may change directory before it crashes. A path stays relative only if the working
 * directory cannot be reached from the root. */
static int set_crash_path(const char *path) {
    if (!*path) {
        return -ENOENT;
    }
    char directory[PATH_MAX + 1] = "";
    if (*path != '/' && GORT_OS_SYSCALL(SYS_getcwd, directory, PATH_MAX) > 0 && *directory == '/') {
        directory[strlen(directory)] = '/';
        if (try_crash_path(directory, path) == 0) {
            return 0;
        }
    }
    return try_crash_path("", path);
}

static int start_flight(int64_t window, const char *crash_path) {
    int result = flight.history ? -EBUSY : crash_path ? set_crash_path(crash_path) : 0;
    if (result != 0) {
        return result;
    }
    int64_t start = gort__os_now();
    flight.history = gort__history_new(start, window);
    if (!flight.history) {
        return -ENOMEM;
    }
    flight.dropped_earlier = gort__trace_rings_dropped();
    begin_reading(start, gort__history_add, flight.history);
    atomic_store(&gort__ending_observer, crash_path ? on_ending : NULL);
    return 0;
}

static int stop_flight(void) {
    if (!flight.history) {
        return -EINVAL;
    }
    atomic_store(&gort__ending_observer, NULL);
    gort__history_free(flight.history);
    flight.history = NULL;
    end_reading();
    return 0;
}

/* ---- The thread ---- */

static int obey(const struct order *order) {
    switch (order->what) {
    case START_TRACE:
        return start_trace(order->path);
    case STOP_TRACE:
        return stop_trace();
    case START_FLIGHT:
        return start_flight(order->window, order->path);
    case WRITE_FLIGHT:
        return write_flight(order->path);
    default:
        return stop_flight();
    }
}

/* Returns whether the thread is still needed. */
static bool take_order(void) {
    const struct order *order = atomic_exchange(&writer.order, NULL);
    if (!order) {
        return true;
    }
    gort__race_acquire(&writer);
    writer.result = obey(order);
    bool is_needed = trace.is_on || flight.history;
    writer.is_ending = !is_needed;
    gort__race_release(&writer);
    gort__note_wake(&writer.done);
    return is_needed;
}

static void *keep_writing(void *unused) {
    gort__os_thread_name("gort-trace");
    while (take_order()) {
        if (trace.timeline && gort__timeline_flush(trace.timeline) != 0) {
            complete_trace();
        }
        gort__note_sleep(&gort__trace_note,
                         gort__os_now() + (trace.timeline ? WRITE_EVERY : REMEMBER_EVERY));
        if (atomic_exchange(&writer.crashed, false)) {
            write_crash();
        }
        int64_t now = trace.timeline || flight.history ? catch_up() : 0;
        if (flight.history) {
            gort__history_age(flight.history, now);
        }
    }
    /* As the thread ends, so that the count is right whenever anybody joins it. */
    atomic_fetch_sub(&gort__sched.thread_count, 1);
    return unused;
}

static int order_locked(const struct order *order) {
    GORT_ASSERT(pthread_mutex_trylock(&control) == EBUSY);
    if (!gort__writer_is_alive()) {
        if (order->what != START_TRACE && order->what != START_FLIGHT) {
            return -EINVAL;
        }
        if (!gort__trace_rings_make()) {
            return -ENOMEM;
        }
        /* A goroutine must remain stoppable here: it may wait for a lock that a stopped one holds.
         */
        int error = gort__os_thread_start(&writer.thread, keep_writing, NULL,
                                          gort__current_m() ? gort__options.preempt_signal : 0);
        if (error != 0) {
            return error;
        }
        atomic_fetch_add(&gort__sched.thread_count, 1);
        atomic_store(&writer.process, getpid());
    }
    gort__race_release(&writer);
    atomic_store(&writer.order, order);
    gort__note_wake(&gort__trace_note);
    gort__note_sleep(&writer.done, NEVER);
    gort__race_acquire(&writer);
    if (writer.is_ending) {
        gort__os_thread_join(&writer.thread);
        atomic_store(&writer.process, 0);
    }
    return writer.result;
}

int gort__writer_order(struct order order) {
    pthread_mutex_lock(&control);
    int result = order_locked(&order);
    pthread_mutex_unlock(&control);
    return result;
}

bool gort__writer_is_alive(void) {
    return atomic_load(&writer.process) == getpid();
}
