/* panic.c: deferred calls, panics, gort_recover and gort_exit.
 *
 * A G has two chains, both newest first: its deferred calls, and the panics, exits and
 * gort_recovers in progress. A panic that nothing will recover makes the deferred calls on top of
 * the frame that panicked, so that the report shows where it came from. Any other, and an exit,
 * leaves the frames one by one (departure.h). A frame that was compiled for exceptions makes its
 * own deferred calls, in order with its destructors. We make those of any other frame once we have
 * passed it. */

/* The fortified longjmp refuses to go to a lower address, which an older segment may well have. */
#undef _FORTIFY_SOURCE

#include "sync/panic.h"

#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/callers.h"
#include "os/call.h"
#include "sched/goroutine/enter.h"
#include "sched/goroutine/forker.h"
#include "sched/goroutine/life.h"
#include "sched/goroutine/segments.h"
#include "sched/state/start.h"
#include "sync/departure.h"

enum { FATAL_STATUS = 2 };

struct fatal_panic {
    struct unwinding unwinding;
    char message[PANIC_MESSAGE_SIZE];
};

struct recovery {
    struct unwinding unwinding;
    unsigned stops; /* a set of enum way_out */
    enum way_out way_out;
    struct g *self;
    gort_defer *defers; /* the G's, as they were on entry */
    const struct stack *segments;
    char *message;
    size_t message_size;
    uintptr_t sp; /* of the frame that `landing` is in */
    jmp_buf landing;
};

/* A panic that will be recovered, or an exit. */
struct unwind_plan {
    struct departure departure;
    struct recovery *goal; /* NULL for the end of the goroutine */
    bool is_allocated;
    char message[PANIC_MESSAGE_SIZE];
};

void (*_Atomic gort__panic_reporter)(struct g *self);

/* ---- Deferred calls ---- */

gort_defer gort_defer_begin(gort_defer *self, gort_fn fn, void *arg) {
    struct g *g = gort__self();
    gort_defer call = {.previous = g->defers, .fn = fn, .arg = arg};
    g->defers = self;
    return call;
}

/* Those that were forked since the latest deferred call, and inside `goal`. */
static void join_tasks(struct g *self, const struct recovery *goal) {
    const struct forker_hooks *hooks = gort__hooks_of_forker(self);
    if (hooks) {
        hooks->departing(self, goal ? &goal->unwinding : NULL, goal ? goal->defers : NULL);
    }
}

/* It is unlinked first, so that it is made once even if it panics. */
static void call_latest(struct g *self) {
    const gort_defer *call = self->defers;
    self->defers = call->previous;
    call->fn(call->arg);
    const struct unwind_plan *plan = (struct unwind_plan *)gort__departure_of(self->unwinding);
    if (unlikely(plan)) {
        join_tasks(self, plan->goal);
    }
}

static bool is_pending(const struct g *self, const gort_defer *wanted) {
    const gort_defer *call = self->defers;
    while (call && call != wanted) {
        call = call->previous;
    }
    return call != NULL;
}

/* A landing pad may find that we have misjudged which frame a deferred call belongs to: C may have
 * been inlined into C++, or the record may be off the stack. */
static NOINLINE void end_out_of_turn(struct g *self, const gort_defer *call) {
    if (!gort__departure_of(self->unwinding)) {
        gort__misuse("a longjmp or an exception has skipped a GORT_DEFER");
    }
    while (is_pending(self, call)) {
        call_latest(self);
    }
}

void gort_defer_end(gort_defer *self) {
    struct g *g = gort__self();
    if (likely(g->defers == self)) {
        call_latest(g);
    } else {
        end_out_of_turn(g, self);
    }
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
    if (!self->m && !atomic_load(&gort__panic_reporter)) {
        gort__runtime_hold(); /* starting it sets the reporter, which also flushes stdio */
    }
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

SIM_REPLACES void gort__misuse(const char *what) {
    struct g *self = gort__self();
    begin_report();
    print("fatal error: ");
    print(what);
    print("\n");
    end_report(self);
}

/* Prints the oldest first. Control characters become spaces, so that a message is one line and
 * cannot pass for a part of the report. */
static void print_panics(struct fatal_panic *panic) {
    struct unwinding *outer = panic->unwinding.outer;
    if (outer && outer->kind == UNWINDING_FATAL_PANIC) {
        print_panics((struct fatal_panic *)outer);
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

SIM_REPLACES void gort__panic_unrecovered(struct g *self, const char *message) {
    (void)message; /* it is printed with those that it replaced */
    begin_report();
    print_panics((struct fatal_panic *)self->unwinding);
    end_report(self);
}

/* ---- Leaving frames ---- */

bool gort__is_panicking(const struct g *self) {
    return self->unwinding && (self->unwinding->kind == UNWINDING_PANIC ||
                               self->unwinding->kind == UNWINDING_FATAL_PANIC);
}

static struct recovery *recovery_of(struct unwinding *record) {
    return record && record->kind == UNWINDING_RECOVER ? (struct recovery *)record : NULL;
}

/* Returns the innermost that would stop it, or NULL. Sets *exiting if an exit lies on the way. */
static struct recovery *find_goal(struct unwinding *record, enum way_out way_out, bool *exiting) {
    for (; record; record = record->outer) {
        if (recovery_of(record) && (recovery_of(record)->stops & way_out)) {
            break;
        }
        *exiting |= record->kind == UNWINDING_EXIT;
    }
    return recovery_of(record);
}

/* Forgets the panics and exits that are in progress inside `goal`. */
static void call_off(struct g *self, const struct recovery *goal) {
    for (struct unwinding **link = &self->unwinding; *link != (const struct unwinding *)goal;) {
        struct unwinding *record = *link;
        if (recovery_of(record)) {
            link = &record->outer;
            continue;
        }
        *link = record->outer;
        struct unwind_plan *plan = (struct unwind_plan *)gort__departure_of(record);
        if (plan) {
            gort__ban_end(&plan->departure.ban);
            free(plan->is_allocated ? plan : NULL);
        }
    }
}

static NORETURN void arrive(struct g *self, const struct unwind_plan *plan) {
    struct recovery *goal = plan->goal;
    if (goal) {
        goal->way_out = gort__is_panicking(self) ? OUT_BY_PANIC : OUT_BY_EXIT;
        if (goal->message && goal->message_size > 0) {
            gort__format(goal->message, goal->message_size, "%s", plan->message);
        }
    }
    call_off(self, goal);
    self->unwinding = (struct unwinding *)goal;
    if (goal) {
        longjmp(goal->landing, 1);
    }
    gort__g_exit(self);
}

static void reach_frame(struct departure *departure, uintptr_t sp) {
    struct g *self = gort__self();
    const struct unwind_plan *plan = (struct unwind_plan *)departure;
    const struct recovery *goal = plan->goal;
    bool is_last = sp == NO_MORE_FRAMES || (goal && sp == goal->sp);
    while (self->defers != (goal ? goal->defers : NULL) &&
           (is_last || gort__is_beyond(self, self->defers, sp))) {
        /* A gort_recover that lies inside this call's block can no longer catch a panic in it. */
        for (struct recovery *passed; (passed = recovery_of(departure->unwinding.outer)) &&
                                      passed->defers == self->defers;) {
            departure->unwinding.outer = passed->unwinding.outer;
        }
        call_latest(self);
    }
    if (is_last) {
        arrive(self, plan);
    }
}

/* Without memory it can only make the deferred calls, which leaves every frame in place. */
static NORETURN void depart(struct g *self, enum unwinding_kind kind, struct recovery *goal,
                            const char *message) {
    call_off(self, goal);
    join_tasks(self, goal);
    struct unwind_plan *allocated = calloc(1, sizeof *allocated);
    struct unwind_plan *plan =
        allocated ? allocated : memset(alloca(sizeof *plan), 0, sizeof *plan);
    plan->departure.unwinding = (struct unwinding){self->unwinding, kind};
    plan->departure.reach = reach_frame;
    plan->goal = goal;
    plan->is_allocated = allocated != NULL;
    gort__format(plan->message, sizeof plan->message, "%s", message);
    self->unwinding = &plan->departure.unwinding;
    if (!allocated) {
        reach_frame(&plan->departure, NO_MORE_FRAMES);
    }
    gort__depart(&plan->departure);
}

void gort_panic(const char *format, ...) {
    struct g *self = gort__self();
    struct fatal_panic panic = {.unwinding = {self->unwinding, UNWINDING_FATAL_PANIC}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(panic.message, sizeof panic.message, format, arguments);
    va_end(arguments);

    bool exiting = false;
    struct recovery *goal = find_goal(self->unwinding, OUT_BY_PANIC, &exiting);
    if (goal && exiting) {
        gort_exit();
    }
    if (goal) {
        depart(self, UNWINDING_PANIC, goal, panic.message);
    }
    self->unwinding = &panic.unwinding;
    while (self->defers) {
        call_latest(self);
    }
    gort__panic_unrecovered(self, panic.message);
}

void gort_exit(void) {
    struct g *self = gort__self();
    bool exiting = false;
    struct recovery *goal = find_goal(self->unwinding, OUT_BY_EXIT, &exiting);
    if (!self->m && !goal) {
        gort__misuse("gort_exit on a plain thread");
    }
    depart(self, UNWINDING_EXIT, goal, "");
}

/* ---- Recovering ---- */

/* An exit that is passing through stays first in the chain. */
static void leave_recovery(struct recovery *recovery) {
    struct unwinding **link = &recovery->self->unwinding;
    if ((*link)->kind == UNWINDING_EXIT) {
        link = &(*link)->outer;
    }
    *link = recovery->unwinding.outer;
}

/* Apart from its caller, so that no local is live across the jump. */
static NOINLINE void call_panics(struct recovery *recovery, gort_fn fn, void *arg) {
    if (setjmp(recovery->landing) == 0) {
        GORT_ARCH_READ_SP(recovery->sp);
        fn(arg);
        recovery->way_out = OUT_BY_RETURN;
    }
}

ALWAYS_INLINE enum way_out call_stopping(unsigned stops, gort_fn fn, void *arg, char *message,
                                         size_t message_size) {
    struct g *self = gort__self();
    /* A C++ exception or an exit may pass through. */
    __attribute__((cleanup(leave_recovery))) struct recovery recovery = {
        .unwinding = {self->unwinding, UNWINDING_RECOVER},
        .stops = stops,
        .self = self,
        .defers = self->defers,
        .segments = self->segments,
        .message_size = message_size,
    };
    recovery.message = message;
    self->unwinding = &recovery.unwinding;
    call_panics(&recovery, fn, arg);
    if (recovery.way_out != OUT_BY_RETURN) {
        gort__segments_unwind(self, recovery.segments);
    }
    return recovery.way_out;
}

bool gort_recover(gort_fn fn, void *arg, char *message, size_t message_size) {
    return call_stopping(OUT_BY_PANIC, fn, arg, message, message_size) == OUT_BY_PANIC;
}

enum way_out gort__call_stopping(unsigned stops, gort_fn fn, void *arg, char *message) {
    return call_stopping(stops, fn, arg, message, PANIC_MESSAGE_SIZE);
}

bool gort__would_recover(const struct g *self) {
    bool exiting = false;
    return find_goal(self->unwinding, OUT_BY_PANIC, &exiting) != NULL;
}
