/* panic.c: deferred calls, panics, gort_recover and gort_exit.
 *
 * A G has two chains, both of records in its own frames and both newest first: its deferred calls,
 * and the panics, exits and gort_recovers in progress. Deferred calls are made on top of the frame
 * that panicked, so every record stays valid, and a report shows where the panic came from. Only
 * when they are done does a recovered panic jump. */

/* The fortified longjmp refuses to go to a lower address, which an older segment may well have. */
#undef _FORTIFY_SOURCE

#include "sync/panic.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "os/call.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/life.h"
#include "sched/goroutine/segments.h"

enum { FATAL_STATUS = 2 };

struct unwinding {
    struct unwinding *outer;
    enum { UNWINDING_PANIC, UNWINDING_EXIT, UNWINDING_RECOVER } kind;
};

struct panic {
    struct unwinding unwinding;
    char message[PANIC_MESSAGE_SIZE];
};

struct recovery {
    struct unwinding unwinding;
    struct g *self;
    gort_defer *defers; /* the G's, as they were on entry */
    const struct stack *segments;
    char *message;
    size_t message_size;
    jmp_buf landing;
};

void (*_Atomic gort__panic_reporter)(struct g *self);

/* ---- Deferred calls ---- */

gort_defer gort_defer_begin(gort_defer *self, gort_fn fn, void *arg) {
    struct g *g = gort__self();
    gort_defer call = {.previous = g->defers, .fn = fn, .arg = arg};
    g->defers = self;
    return call;
}

/* It is unlinked first, so that it is made once even if it panics. */
static void call_latest(struct g *self) {
    const gort_defer *call = self->defers;
    self->defers = call->previous;
    call->fn(call->arg);
}

void gort_defer_end(gort_defer *self) {
    struct g *g = gort__self();
    if (unlikely(g->defers != self)) {
        gort__misuse("a longjmp or an exception has skipped a GORT_DEFER");
    }
    call_latest(g);
}

/* ---- Ending the process ---- */

static void print(const char *text) {
    GORT_OS_SYSCALL(SYS_write, STDERR_FILENO, text, strlen(text));
}

/* Whoever comes second waits for the first to end the process, so that reports do not mix. */
static void begin_report(void) {
    static atomic_flag reporting = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&reporting)) {
        for (;;) {
            pause();
        }
    }
}

static NORETURN void end_report(struct g *self) {
    print("\n");
    void (*reporter)(struct g *) = atomic_load(&gort__panic_reporter);
    if (reporter) {
        reporter(self);
    } else if (self->m) {
        char line[48];
        gort__format(line, sizeof line, "goroutine %lu [running]\n", self->origin.id);
        print(line);
    }
    _exit(FATAL_STATUS);
}

void gort__misuse(const char *what) {
    struct g *self = gort__self();
    begin_report();
    print("fatal error: ");
    print(what);
    print("\n");
    end_report(self);
}

/* Prints the oldest first. Control characters become spaces, so that a message is one line and
 * cannot pass for a part of the report. */
static void print_panics(struct panic *panic) {
    struct unwinding *outer = panic->unwinding.outer;
    if (outer && outer->kind == UNWINDING_PANIC) {
        print_panics((struct panic *)outer);
        print("\t");
    }
    for (char *c = panic->message; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f') {
            *c = ' ';
        }
    }
    print("panic: ");
    print(panic->message);
    print("\n");
}

void gort__panic_unrecovered(struct g *self, const char *message) {
    (void)message; /* it is printed with those that it replaced */
    begin_report();
    print_panics((struct panic *)self->unwinding);
    end_report(self);
}

/* ---- Unwinding ---- */

bool gort__is_panicking(const struct g *self) {
    return self->unwinding && self->unwinding->kind == UNWINDING_PANIC;
}

/* Returns the innermost gort_recover, or NULL. Sets *exiting if a gort_exit lies on the way. */
static struct recovery *find_recovery(struct unwinding *record, bool *exiting) {
    for (; record && record->kind != UNWINDING_RECOVER; record = record->outer) {
        *exiting |= record->kind == UNWINDING_EXIT;
    }
    return (struct recovery *)record;
}

static NORETURN void land(struct recovery *recovery, const char *message) {
    if (recovery->message && recovery->message_size > 0) {
        gort__format(recovery->message, recovery->message_size, "%s", message);
    }
    longjmp(recovery->landing, 1);
}

void gort_panic(const char *format, ...) {
    struct g *self = gort__self();
    struct panic panic = {.unwinding = {self->unwinding, UNWINDING_PANIC}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(panic.message, sizeof panic.message, format, arguments);
    va_end(arguments);

    bool exiting = false;
    struct recovery *recovery = find_recovery(self->unwinding, &exiting);
    self->unwinding = &panic.unwinding;
    while (self->defers != (recovery ? recovery->defers : NULL)) {
        call_latest(self);
    }
    if (!recovery) {
        gort__panic_unrecovered(self, panic.message);
    }
    if (exiting) {
        gort_exit();
    }
    land(recovery, panic.message);
}

void gort_exit(void) {
    struct g *self = gort__self();
    if (!self->m) {
        gort__misuse("gort_exit on a plain thread");
    }
    struct unwinding exit = {self->unwinding, UNWINDING_EXIT};
    self->unwinding = &exit;
    while (self->defers) {
        /* Forget the panics that this exit discards, and each gort_recover as it is left behind. */
        while (exit.outer && (exit.outer->kind != UNWINDING_RECOVER ||
                              ((struct recovery *)exit.outer)->defers == self->defers)) {
            exit.outer = exit.outer->outer;
        }
        call_latest(self);
    }
    self->unwinding = NULL;
    gort__g_exit(self);
}

static void leave_recovery(struct recovery *recovery) {
    recovery->self->unwinding = recovery->unwinding.outer;
}

/* Apart from gort_recover, so that no local is live across the jump. */
static NOINLINE bool call_panics(struct recovery *recovery, gort_fn fn, void *arg) {
    if (setjmp(recovery->landing) != 0) {
        return true;
    }
    fn(arg);
    return false;
}

bool gort_recover(gort_fn fn, void *arg, char *message, size_t message_size) {
    struct g *self = gort__self();
    /* A C++ exception may pass through. */
    __attribute__((cleanup(leave_recovery))) struct recovery recovery = {
        .unwinding = {self->unwinding, UNWINDING_RECOVER},
        .self = self,
        .defers = self->defers,
        .segments = self->segments,
        .message_size = message_size,
    };
    recovery.message = message;
    self->unwinding = &recovery.unwinding;
    if (!call_panics(&recovery, fn, arg)) {
        return false;
    }
    gort__segments_unwind(self, recovery.segments);
    return true;
}
