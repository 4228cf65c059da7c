/* crash.c: the handlers of fatal signals. A fault in a stack's guard is always explained. Any other
 * goes to the program's own handler, and is reported only if that was asked for. */
#include "debug/fatal/crash.h"

#include <unistd.h>

#include "base/options.h"
#include "base/race.h"
#include "debug/fatal/core.h"
#include "debug/fatal/ending.h"
#include "debug/unwind/protection.h"
#include "os/alarm.h"
#include "os/pages.h"
#include "os/signal.h"
#include "sched/goroutine/enter.h"
#include "sync/panic.h"

enum { MESSAGE_SIZE = 640, FATAL_STATUS = 2, SIGNAL_STATUS_BASE = 128 };
/* The most that the kernel pushes for a signal: AMX and SVE registers are that large. */
enum { LARGEST_SIGNAL_FRAME = 12 << 10 };

#define MONITOR_PATIENCE (2 * SECOND)

static void on_fault(int signo, siginfo_t *info, void *context);
static void on_quit(int signo, siginfo_t *info, void *context);

/* The first two are always installed, and the others once reports are wanted. */
enum { ALWAYS_CAUGHT = 2 };
static struct caught {
    int signo;
    os_signal_fn fn;
    const char *text;
    struct os_handler handler;
} caught[] = {
    {SIGSEGV, on_fault, "SIGSEGV: segmentation violation", {0}},
    {SIGBUS, on_fault, "SIGBUS: bus error", {0}},
    {SIGFPE, on_fault, "SIGFPE: floating-point exception", {0}},
    {SIGILL, on_fault, "SIGILL: illegal instruction", {0}},
    {SIGTRAP, on_fault, "SIGTRAP: trace trap", {0}},
    {SIGABRT, on_fault, "SIGABRT: abort", {0}},
    {SIGQUIT, on_quit, "SIGQUIT: quit", {0}},
};

static _Atomic bool asked;     /* by gort_report_crashes, for this runtime and any later one */
static _Atomic bool reporting; /* in this runtime */
static _Atomic bool quit_pending;
static pid_t process; /* a forked child has the handlers, but no runtime to report on */

static struct caught *caught_as(int signo) {
    struct caught *entry = caught;
    while (entry->signo != signo) {
        entry++;
    }
    return entry;
}

static NORETURN void report_and_exit(enum ending_kind kind, const char *message,
                                     const ucontext_t *context) {
    gort__ending_report(&(struct ending){kind, message, context, false});
    _exit(FATAL_STATUS);
}

/* ---- Faults that are ours ---- */

/* Why a goroutine that named no limit had less than a thread would. */
static const char *why_small(const struct g *g) {
    const struct spawn_options *options = g->origin.options;
    if (gort__options.stack_size != 0 || (options && options->pool) ||
        gort__stack_limit(&g->stack) >= STACK_THREAD_SIZE) {
        return "";
    }
    return options && options->private_stack
               ? "The default is 8 MiB, but not for GORT_PRIVATE_STACK.\n"
               : "The default is 8 MiB, but not where address space is counted or short, as it is\n"
                 "here: under ulimit -v or -d, strict overcommit, mlockall, a sanitizer or qemu.\n";
}

static NORETURN void report_overflow(const struct g *g, const struct stack *stack,
                                     bool stepped_over, const ucontext_t *context) {
    char message[MESSAGE_SIZE];
    size_t kib = gort__stack_limit(stack) >> 10;
    const char *step = stepped_over ? "A large frame has stepped over its guard. Compile that code "
                                      "with\n-fstack-clash-protection.\n"
                                    : "";
    if (stack == &g->stack) {
        gort__format(
            message, sizeof message,
            "fatal error: stack overflow\n"
            "goroutine %lu has used up its stack limit of %zu KiB. Raise the limit with\n"
            "gort_attr.stack_limit or GORT_STACK_SIZE, or recurse through gort_grow_stack.\n%s%s",
            g->origin.id, kib, why_small(g), step);
    } else {
        gort__format(
            message, sizeof message,
            "fatal error: stack overflow\n"
            "goroutine %lu has used up a stack segment of %zu KiB. Ask gort_grow_stack for\n"
            "more room, or call it at each level of the recursion.\n%s",
            g->origin.id, kib, step);
    }
    report_and_exit(ENDING_SIGNAL, message, context);
}

static bool is_stack_of(const struct g *g, const struct stack *stack) {
    const struct stack *segment = g->segments;
    while (segment && segment != stack) {
        segment = segment->next;
    }
    return segment || stack == &g->stack;
}

/* A goroutine may also leave its stacks for one of the program's own making. But that is in none
 * of our slots, and its stack pointer can be read. */
static bool is_astray(const struct g *g, const char *sp) {
    return !gort__segment_holding(g, sp) &&
           (gort__stack_at(sp) || gort__os_would_fault(sp - (uintptr_t)sp % sizeof(long)));
}

/* The M names its next G a few instructions before it leaves the last one's stack. */
static bool is_still_on(const struct g *g, const struct m *m) {
    return gort__g_is_live(g) && g->m == m && !load_relaxed(&g->sp);
}

static void check_for_overflow(const struct g *g, const siginfo_t *info,
                               const ucontext_t *context) {
    /* With no address, the kernel may have found no room for the frame of another signal. */
    const char *sp = (const char *)gort__arch_context_sp(context);
    const char *address = info->si_code == SI_KERNEL ? sp - LARGEST_SIGNAL_FRAME : info->si_addr;
    const struct stack *stack = gort__stack_at(address);
    if (stack && address < gort__stack_bottom(stack)) {
        const struct g *user = is_stack_of(g, stack) ? g : (const struct g *)stack;
        if (user == g || is_still_on(user, g->m)) {
            report_overflow(user, stack, false, context);
        }
    }
    const struct stack *own = g->segments ? g->segments : &g->stack;
    if (own->arena && address >= sp - LARGEST_SIGNAL_FRAME && address < gort__stack_bottom(own) &&
        is_astray(g, sp)) {
        report_overflow(g, own, true, context);
    }
}

/* A guard marker, like a gap, counts as no mapping. A gap may also have become another's mapping.
 */
static void check_for_access_between_stacks(const struct g *g, const siginfo_t *info,
                                            const ucontext_t *context) {
    const char *address = info->si_addr;
    const struct stack *stack = gort__stack_at(address);
    if (stack ? address >= gort__stack_bottom(stack)
              : info->si_code != SEGV_MAPERR || !gort__stacks_overlap(address, 1, true)) {
        return;
    }
    char message[MESSAGE_SIZE];
    gort__format(
        message, sizeof message,
        "fatal error: access outside a stack\n"
        "goroutine %lu touched %p, which is in %s.\n"
        "It may have overrun a local array, or used a local of a goroutine that has ended.\n",
        g->origin.id, info->si_addr,
        stack ? "the guard of another stack" : "unused space for stacks");
    report_and_exit(ENDING_CRASH, message, context);
}

static void check_for_access_to_packed(const siginfo_t *info, const ucontext_t *context) {
    const struct stack *stack = gort__stack_at(info->si_addr);
    const struct g *owner = (const struct g *)stack;
    /* It may have been unpacked since, but nothing else makes a private stack fault. */
    if (!stack || (char *)info->si_addr < gort__stack_bottom(stack) || !owner->private_stack) {
        return;
    }
    char message[MESSAGE_SIZE];
    gort__format(message, sizeof message,
                 "fatal error: access to a packed stack\n"
                 "The address %p is on the stack of goroutine %lu, which was started with\n"
                 "GORT_PRIVATE_STACK: nothing else may touch its locals while it is parked.\n",
                 info->si_addr, owner->origin.id);
    report_and_exit(ENDING_CRASH, message, context);
}

static void check_stacks(const siginfo_t *info, const ucontext_t *context) {
    const struct m *m = gort__current_m();
    const struct g *g = m ? load_relaxed(&m->g) : NULL;
    if (g) {
        check_for_overflow(g, info, context);
    }
    if (g && g != &m->g0) {
        check_for_access_between_stacks(g, info, context);
    }
    check_for_access_to_packed(info, context);
}

/* ---- Other signals ---- */

static void report_crash(const siginfo_t *info, const ucontext_t *context) {
    bool is_fault = info->si_code > 0; /* rather than sent by kill or abort */
    bool has_address = is_fault && (info->si_signo == SIGSEGV || info->si_signo == SIGBUS);
    char message[MESSAGE_SIZE];
    gort__format(message, sizeof message, has_address ? "%s at address %p\n" : "%s\n",
                 caught_as(info->si_signo)->text, info->si_addr);
    bool jumped_astray = has_address && (uintptr_t)info->si_addr == gort__arch_context_pc(context);
    gort__ending_report(&(struct ending){ENDING_CRASH, message, context, jumped_astray});
    /* A container's first process does not die of a signal that is sent, but only of a fault. */
    bool faults_again = is_fault && info->si_signo != SIGTRAP &&
                        !(info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO);
    if (process == 1 && !faults_again) {
        _exit(SIGNAL_STATUS_BASE + info->si_signo);
    }
}

static void on_fault(int signo, siginfo_t *info, void *context) {
    bool is_fault = info->si_code > 0;
    bool has_runtime = getpid() == process;
    if (is_fault || info->si_pid == process) {
        gort__protection_catch();
    }
    if (is_fault && (signo == SIGSEGV || signo == SIGBUS) && has_runtime) {
        check_stacks(info, context);
    }
    const struct os_handler *handler = &caught_as(signo)->handler;
    if ((gort__os_handler_forward(handler, info, context) &&
         !gort__os_handler_undo_dying(handler)) ||
        (handler->previous.sa_handler == SIG_IGN && !is_fault)) {
        return;
    }
    if (has_runtime && atomic_load(&reporting)) {
        report_crash(info, context);
    }
    if (has_runtime) {
        gort__race_ignore_begin(); /* the other threads run on to the last */
        gort__core_trim();
        gort__race_ignore_end();
    }
    gort__os_die_on_return(signo);
}

/* As in Go, this works even if SIGQUIT was ignored, which it is in a script's background job. */
static void on_quit(int signo, siginfo_t *info, void *context) {
    bool is_reminder = gort__os_alarm_sent(info, &quit_pending);
    if (!is_reminder && gort__os_handler_forward(&caught_as(signo)->handler, info, context)) {
        return;
    }
    if (getpid() != process) {
        gort__os_die_on_return(signo);
        return;
    }
    /* Inside the runtime this thread may hold a lock that the others need before they can stop. So
     * the monitor is asked to report, and only if it is stuck do we come back to do it here. */
    const struct m *m = gort__current_m();
    if (m && load_relaxed(&m->inside) && !atomic_exchange(&quit_pending, true)) {
        gort__os_alarm_start(signo, &quit_pending, MONITOR_PATIENCE);
        gort__note_wake(&gort__sched.monitor_note);
        return;
    }
    report_and_exit(ENDING_SIGNAL, "SIGQUIT: quit\n", context);
}

static void report_panic(struct g *self) {
    (void)self;
    gort__ending_report(&(struct ending){.kind = ENDING_PANIC});
}

/* ---- Installing ---- */

static void install(size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        gort__os_handler_install(&caught[i].handler, caught[i].signo, caught[i].fn);
    }
}

static void start_reporting_if_wanted(void) {
    if (!load_relaxed(&reporting) && (atomic_load(&asked) || gort__sched.under_main) &&
        !atomic_exchange(&reporting, true)) {
        install(ALWAYS_CAUGHT, COUNT_OF(caught));
    }
}

int gort_report_crashes(void) {
    struct g *self = gort__enter();
    atomic_store(&asked, true);
    start_reporting_if_wanted();
    gort__leave(self);
    return 0;
}

void gort__crash_start(void) {
    process = getpid();
    install(0, ALWAYS_CAUGHT);
    start_reporting_if_wanted();
    atomic_store(&gort__panic_reporter, report_panic);
}

void gort__crash_stop(void) {
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        gort__os_handler_remove(&caught[i].handler);
    }
    atomic_store(&reporting, false);
}

void gort__crash_tick(void) {
    start_reporting_if_wanted(); /* gort_main may be called on a runtime that is already running */
    if (atomic_load(&quit_pending)) {
        report_and_exit(ENDING_WATCHED, "SIGQUIT: quit\n", NULL);
    }
}
