/* gc.c: Boehm's collector, with goroutines in place of threads.
 *
 * The collector takes a registered thread's stack to run from its stack pointer to a fixed base,
 * which is false of a thread that runs goroutines. So no thread is registered. The goroutine whose
 * allocation sets off a collection does the work, and these hooks stop the others and list roots.
 *
 * That goroutine takes the collector's lock before it stops the world, so no stopped one has it. */
#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include "gort-gc.h"

#include <gc/gc_mark.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { FATAL_STATUS = 2 };

struct gort_gc_ticket {
    void *object;
};

static GC_warn_proc usual_warn;

/* Takes no lock, which a stopped goroutine could be holding. */
static void say(const char *line) {
    ssize_t written = write(STDERR_FILENO, line, strlen(line));
    (void)written;
}

static __attribute__((noreturn)) void die(const char *line) {
    say(line);
    _exit(FATAL_STATUS);
}

static void stop_goroutines(void) {
    if (gort_id() == 0) {
        die("gort-gc: collected memory is for goroutines, but a plain thread is using it\n");
    }
    gort_lock_thread(); /* stopping may park, and the collector's lock belongs to the thread */
    int error;
    while ((error = gort_stop_world()) == -ETIMEDOUT) {
        say("gort-gc: a thread does not stop; is it blocking GORT_PREEMPT_SIGNAL?\n");
    }
    if (error == -EAGAIN) {
        die("gort-gc: cannot stop the threads: RLIMIT_SIGPENDING leaves no room for a real-time "
            "signal\n");
    }
    if (error) {
        die("gort-gc: a collection between gort_stop_world and gort_start_world\n");
    }
}

static void on_collection_event(GC_EventType event) {
    if (event == GC_EVENT_PRE_STOP_WORLD) {
        stop_goroutines();
    } else if (event == GC_EVENT_POST_START_WORLD) {
        gort_start_world();
        gort_unlock_thread();
    }
}

static void on_thread_event(GC_EventType event, void *thread) {
    (void)thread;
    if (event == GC_EVENT_THREAD_SUSPENDED) {
        die("gort-gc: a thread is registered with the collector; use goroutines instead\n");
    }
}

/* Eagerly, since the mark stack has no room to note a range for each of a million goroutines. */
static void push_range(uint64_t id, const void *lo, const void *hi, void *arg) {
    (void)id, (void)arg;
    GC_push_all_eager((void *)lo, (void *)hi);
}

static void push_goroutines(void) {
    gort_scan_stacks(push_range, NULL);
}

/* The runtime's queues are large, and full of the arguments of goroutines that have long ended. */
static int has_roots(const char *library, void *start, size_t size) {
    (void)start, (void)size;
    return strstr(library, "libgort.so") == NULL;
}

static void run_finalizers(void *arg) {
    (void)arg;
    GC_invoke_finalizers();
}

/* If the spawn fails, the finalizers stay queued until the next collection calls this again. */
static void on_finalizers_ready(void) {
    int own = gort_set_priority(0); /* it serves everybody */
    gort_go_with(&(gort_attr){.name = "finalizers"}, run_finalizers, NULL);
    gort_set_priority((unsigned)own);
}

/* After a failed allocation, the next collection writes to its thread's registration without
 * checking that there is one. This warning is the only news of it that comes under the lock. */
static void on_warning(char *format, GC_word argument) {
    usual_warn(format, argument);
    if (strstr(format, "Out of Memory!")) {
        die("gort-gc: out of memory\n");
    }
}

/* The collector registers the thread that starts it, which cannot allocate once it has left. */
static void *start_and_leave(void *arg) {
    usual_warn = GC_get_warn_proc();
    GC_set_warn_proc(on_warning);
    GC_set_on_collection_event(on_collection_event);
    GC_set_on_thread_event(on_thread_event);
    GC_set_push_other_roots(push_goroutines);
    GC_register_has_static_roots_callback(has_roots);
    GC_set_finalize_on_demand(1);
    GC_set_finalizer_notifier(on_finalizers_ready);
    GC_set_dont_precollect(1);
    GC_init();
    GC_allow_register_threads(); /* which makes it take its lock */
    GC_unregister_my_thread();
    return arg;
}

static void start(void *result) {
    pthread_t thread;
    int error = GC_is_init_called() ? EBUSY : pthread_create(&thread, NULL, start_and_leave, NULL);
    if (!error) {
        pthread_join(thread, NULL);
    }
    *(int *)result = -error;
}

int gort_gc_start(void) {
    static gort_once once;
    static int result;
    gort_once_do(&once, start, &result);
    return result;
}

gort_gc_ticket *gort_gc_hold(void *object) {
    gort_gc_ticket *ticket = GC_MALLOC_UNCOLLECTABLE(sizeof *ticket);
    ticket->object = object;
    return ticket;
}

void *gort_gc_redeem(gort_gc_ticket *ticket) {
    void *object = ticket->object;
    GC_FREE(ticket);
    return object;
}
