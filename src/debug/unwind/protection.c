#include "debug/unwind/protection.h"

#include <pthread.h>
#include <string.h>

#include "base/note.h"
#include "base/options.h"
#include "os/alarm.h"
#include "os/clock.h"
#include "os/signal.h"
#include "os/thread.h"

#define ALARM_PERIOD (100 * MILLISECOND)
#define LONGEST_COMPUTATION (60 * SECOND) /* reading debug information can take seconds */
#define VISIT_PATIENCE SECOND

/* Alarms that a thread has not taken yet count as one. So it has had the processor between any two,
 * and if this many more find every register unchanged, it is blocked rather than descheduled. */
enum { ALARMS_WHEN_BLOCKED = 4 };

static THREAD_LOCAL struct protection *raised;

static struct os_handler alarm_handler;
static _Atomic bool alarm_borrowed;

static struct visit {
    _Atomic int thread_id; /* whoever clears it, host or visitor, settles whether fn is called */
    void (*fn)(const ucontext_t *context, void *arg);
    void *arg;
    struct note done;
    _Atomic bool ever_made; /* its signal may come at any later time */
} visit;

static void check_progress(struct protection *protection, const ucontext_t *context) {
    bool moved = memcmp(&protection->last_place, &context->uc_mcontext, sizeof(mcontext_t)) != 0;
    memcpy(&protection->last_place, &context->uc_mcontext, sizeof(mcontext_t));
    protection->alarms_in_place = moved ? 0 : protection->alarms_in_place + 1;
    bool blocked = !protection->may_block && protection->alarms_in_place >= ALARMS_WHEN_BLOCKED;
    if (blocked || (protection->fatal && --protection->alarms_left < 0)) {
        siglongjmp(protection->escape, STEP_STALLED);
    }
}

static bool is_visit(const siginfo_t *info) {
    return (info->si_code == SI_QUEUE && info->si_value.sival_ptr == &visit) ||
           (gort__os_signal_is_blank(info) && atomic_load(&visit.ever_made));
}

static void on_alarm(int signo, siginfo_t *info, void *context) {
    if (gort__os_alarm_sent(info, &alarm_handler)) {
        if (raised && raised->in_step) {
            check_progress(raised, context);
        }
    } else if (is_visit(info)) {
        int self = gort__os_thread_id();
        if (atomic_compare_exchange_strong(&visit.thread_id, &self, 0)) {
            visit.fn(context, visit.arg);
            gort__note_wake(&visit.done);
        }
    } else if (!gort__os_handler_forward(&alarm_handler, info, context) &&
               alarm_handler.previous.sa_handler == SIG_DFL) {
        gort__os_die_on_return(signo);
    }
}

/* Returns the signal, or 0 if the host has taken it back. Hardly any program uses SIGVTALRM, and
 * debuggers pass it without stopping. */
static int borrow_alarm_signal(void) {
    int usual = gort__options.preempt_signal == SIGVTALRM ? SIGALRM : SIGVTALRM;
    if (!atomic_exchange(&alarm_borrowed, true)) {
        gort__os_handler_install(&alarm_handler, gort__os_signal_choose(usual), on_alarm);
    }
    return gort__os_handler_is_current(&alarm_handler) ? alarm_handler.signo : 0;
}

void gort__protection_stop(void) {
    if (atomic_exchange(&alarm_borrowed, false)) {
        gort__os_handler_remove(&alarm_handler);
    }
}

void gort__protection_begin(struct protection *protection, bool fatal) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    *protection = (struct protection){.fatal = fatal, .alarm = -1};
    raised = protection;
    sigfillset(&protection->mask);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigdelset(&protection->mask, faults[i]);
    }
    int signo = borrow_alarm_signal();
    if (signo != 0) {
        sigdelset(&protection->mask, signo);
        protection->alarm = gort__os_alarm_start(signo, &alarm_handler, ALARM_PERIOD);
    }
    pthread_sigmask(SIG_SETMASK, &protection->mask, &protection->mask_before);
}

void gort__protection_end(struct protection *protection) {
    if (protection->alarm >= 0) {
        gort__os_alarm_stop(protection->alarm);
    }
    raised = NULL;
    pthread_sigmask(SIG_SETMASK, &protection->mask_before, NULL);
}

static enum outcome escaped(struct protection *protection, enum outcome outcome) {
    protection->in_step = false;
    pthread_sigmask(SIG_SETMASK, &protection->mask, NULL); /* the handler never returned to do it */
    return outcome;
}

static enum outcome run(struct protection *protection, void (*step)(void *arg), void *arg,
                        bool may_block, int64_t patience) {
    if (!protection) {
        step(arg);
        return STEP_DONE;
    }
    protection->may_block = may_block;
    protection->alarms_left = (int)(patience / ALARM_PERIOD);
    protection->alarms_in_place = 0;
    switch (sigsetjmp(protection->escape, 0)) {
    case STEP_FAULTED:
        return escaped(protection, STEP_FAULTED);
    case STEP_STALLED:
        return escaped(protection, STEP_STALLED);
    default:
        protection->in_step = true;
        step(arg);
        protection->in_step = false;
        return STEP_DONE;
    }
}

enum outcome gort__protection_compute(struct protection *protection, void (*step)(void *arg),
                                      void *arg) {
    return run(protection, step, arg, false, LONGEST_COMPUTATION);
}

enum outcome gort__protection_await(struct protection *protection, void (*step)(void *arg),
                                    void *arg, int64_t patience) {
    return run(protection, step, arg, true, patience);
}

void gort__protection_catch(void) {
    if (raised && raised->in_step) {
        siglongjmp(raised->escape, STEP_FAULTED);
    }
}

bool gort__protection_visit(const struct os_task *task,
                            void (*fn)(const ucontext_t *context, void *arg), void *arg) {
    int signo = borrow_alarm_signal();
    if (signo == 0 || (task->blocked_signals >> (signo - 1) & 1)) {
        return false;
    }
    atomic_store(&visit.ever_made, true);
    visit.fn = fn;
    visit.arg = arg;
    /* Hands fn and arg to the exchange in on_alarm(). */
    atomic_store(&visit.thread_id, task->thread_id);
    gort__os_signal_thread(task->thread_id, signo, &visit);
    if (gort__note_sleep(&visit.done, gort__os_now() + VISIT_PATIENCE)) {
        return true;
    }
    return atomic_exchange(&visit.thread_id, 0) == 0 && gort__note_sleep(&visit.done, NEVER);
}
