#include "debug/fatal/ending.h"

#include <stdio.h>
#include <unistd.h>

#include "debug/dump/guests.h"
#include "debug/dump/listing.h"
#include "os/death.h"
#include "os/memory.h"
#include "os/signal.h"
#include "os/wait.h"
#include "sched/runtime/stopper.h"

enum { REPORT_STACK_SIZE = 1 << 20 };

#define ACQUIRE_PATIENCE SECOND
#define STOP_PATIENCE SECOND
#define FLUSH_PATIENCE (500 * MILLISECOND)

static _Atomic int reporting_thread;

struct report {
    const struct ending *ending;
    struct registers caller;
    bool on_own_stack;
};

/* The right to stop the world may be with a thread that is stuck, or with this one. */
static void stop_world(void *arg) {
    const struct ending *ending = arg;
    int64_t deadline = gort__os_now() + ACQUIRE_PATIENCE;
    while (ending->kind != ENDING_WATCHED && !gort__world_try_acquire()) {
        if (gort__os_now() > deadline) {
            return;
        }
        gort__os_nap(100 * MICROSECOND);
    }
    static struct g bystander; /* making a plain thread's guest might allocate */
    struct m *m = gort__current_m();
    gort__world_stop(m ? load_relaxed(&m->g) : &bystander, WORLD_ALL,
                     gort__os_now() + STOP_PATIENCE);
}

/* NULL stands for all of them. */
static void flush(void *stream) {
    fflush(stream);
}

static void undo_call(void *registers) {
    gort__arch_undo_call(registers);
}

static void take_snapshot(struct snapshot *snapshot, struct protection *protection,
                          struct report *report) {
    const struct ending *ending = report->ending;
    gort__snapshot_open(snapshot, protection);
    const struct g *focus = NULL;
    if (ending->kind != ENDING_WATCHED && ending->kind != ENDING_DEADLOCK) {
        if (ending->jumped_astray) {
            gort__protection_compute(protection, undo_call, &report->caller);
        }
        focus = gort__snapshot_add_caller(snapshot, &report->caller);
    }
    gort__snapshot_add_all(snapshot, focus);
    if (ending->kind == ENDING_DEADLOCK) {
        gort__snapshot_add_guests(snapshot);
    }
}

static void write_report(void *arg) {
    struct report *report = arg;
    const struct ending *ending = report->ending;
    /* The kernel takes the alternate stack for free once we have left it, and would put a step's
     * signal on top of the handler that called us. Returning from that handler restores it. */
    if (report->on_own_stack) {
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    }
    struct protection protection;
    gort__protection_begin(&protection, true);
    bool orderly = ending->kind == ENDING_PANIC || ending->kind == ENDING_DEADLOCK;
    if (orderly) {
        gort__protection_await(&protection, flush, stdout, FLUSH_PATIENCE);
    }
    struct output out = {.fd = STDERR_FILENO, .protection = &protection};
    for (const char *next = ending->message; next && *next; next++) {
        gort__print(&out, "%c%s", *next, next[1] ? "" : "\n");
    }
    gort__print_flush(&out);

    if (ending->kind != ENDING_DEADLOCK) {
        gort__protection_await(&protection, stop_world, (void *)ending,
                               2 * (ACQUIRE_PATIENCE + STOP_PATIENCE));
    }
    struct snapshot snapshot;
    take_snapshot(&snapshot, &protection, report);
    gort__listing_print(&out, &snapshot,
                        (orderly ? LISTING_MAY_ALLOCATE : 0) |
                            (ending->kind == ENDING_CRASH ? LISTING_OF_CRASH : 0));
    /* Last, since a stream may be locked for good, or have functions of the program's own. */
    if (orderly) {
        gort__protection_await(&protection, flush, NULL, FLUSH_PATIENCE);
    }
    gort__protection_end(&protection);
}

static void report_from(struct switch_frame *frame, void *arg) {
    const struct ending *ending = arg;
    char *stack = gort__os_map(REPORT_STACK_SIZE);
    struct report report = {
        ending,
        ending->context ? gort__arch_registers_of_context(ending->context)
                        : gort__arch_registers_of_frame(frame, (uintptr_t)(frame + 1)),
        stack != NULL,
    };
    if (stack) {
        gort__arch_call_on(stack + REPORT_STACK_SIZE, write_report, &report);
    } else {
        write_report(&report);
    }
}

void (*_Atomic gort__ending_observer)(bool is_done);

static void tell_observer(bool is_done) {
    void (*observer)(bool is_done) = atomic_load(&gort__ending_observer);
    if (observer) {
        observer(is_done);
    }
}

void gort__ending_report(const struct ending *ending) {
    int self = gort__os_thread_id();
    int first = 0;
    if (atomic_compare_exchange_strong(&reporting_thread, &first, self)) {
        /* This thread is not to be preempted between the report and the end. */
        gort__os_signals_block(NULL);
        tell_observer(false);
        gort__arch_capture(report_from, (void *)ending);
        tell_observer(true);
        gort__os_prepare_to_die();
        return;
    }
    while (first != self) { /* if it is self, the report itself has crashed */
        gort__os_nap(SECOND);
    }
}
