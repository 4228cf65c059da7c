#include "os/signal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <ucontext.h>

#include "os/call.h"
#include "os/copies.h"
#include "os/stand_in.h"

enum { HANDLER_FLAGS = SA_SIGINFO | SA_ONSTACK | SA_RESTART };

static void enlist(struct os_handler *handler) {
    if (!handler->listed) {
        handler->listed = true;
        handler->next = atomic_load(&gort__os_handlers);
        while (!atomic_compare_exchange_weak(&gort__os_handlers, &handler->next, handler)) {
        }
    }
}

static int set_action(const struct os_handler *handler) {
    struct sigaction action = {.sa_sigaction = handler->fn, .sa_flags = HANDLER_FLAGS};
    sigfillset(&action.sa_mask);
    return (int)GORT_OS_CALL(sigaction(handler->signo, &action, NULL));
}

int gort__os_handler_install(struct os_handler *handler, int signo, os_signal_fn fn) {
    /* Complete before fn can run, on whichever thread. */
    handler->signo = signo;
    handler->fn = fn;
    enlist(handler);
    GORT_OS_CALL(sigaction(signo, NULL, &handler->previous));
    if (gort__os_is_stand_in(&handler->previous)) {
        handler->previous = (struct sigaction){.sa_handler = SIG_DFL};
    }
    int result = set_action(handler);
    if (result != 0) {
        handler->signo = 0;
    }
    return result;
}

/* Safe anywhere, unlike a search for copies. Being wrong costs only a move to another signal. */
static bool looks_like_gorts(const struct sigaction *action) {
    bool alike = (action->sa_flags & HANDLER_FLAGS) == HANDLER_FLAGS &&
                 action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
    for (int signo = 1; alike && signo <= SIGSYS; signo++) {
        alike = signo == SIGKILL || signo == SIGSTOP || sigismember(&action->sa_mask, signo) == 1;
    }
    return alike;
}

/* Programs count their real-time signals from either end, so this starts in the middle. */
int gort__os_signal_choose(int wanted) {
    struct sigaction action = gort__os_action_of(wanted);
    for (int signo = (SIGRTMIN + SIGRTMAX) / 2; looks_like_gorts(&action) && signo < SIGRTMAX;
         signo++) {
        if (gort__os_action_of(signo).sa_handler == SIG_DFL) {
            return signo;
        }
    }
    return wanted;
}

bool gort__os_handler_is_current(const struct os_handler *handler) {
    struct sigaction current;
    return handler->signo != 0 && GORT_OS_CALL(sigaction(handler->signo, NULL, &current)) == 0 &&
           current.sa_sigaction == handler->fn;
}

static void bypass(os_handler_list *list, void *arg) {
    const struct os_handler *leaving = arg;
    for (struct os_handler *later = atomic_load(list); later; later = later->next) {
        if (later->signo == leaving->signo && later->previous.sa_sigaction == leaving->fn) {
            later->previous = leaving->previous;
        }
    }
}

void gort__os_handler_remove(struct os_handler *handler) {
    if (gort__os_handler_is_current(handler)) {
        GORT_OS_CALL(sigaction(handler->signo, &handler->previous, NULL));
    } else if (handler->signo != 0) {
        gort__os_each_copy(bypass, handler);
    }
    handler->signo = 0;
    gort__os_stand_ins_renew();
}

bool gort__os_handler_forward(const struct os_handler *handler, siginfo_t *info, void *context) {
    const struct sigaction *host = &handler->previous;
    if (host->sa_handler == SIG_DFL || host->sa_handler == SIG_IGN) {
        return false;
    }
    int signo = info->si_signo;
    unsigned flags = (unsigned)host->sa_flags;
    if (flags & SA_RESETHAND) {
        GORT_OS_CALL(sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL));
    }
    sigset_t mask;
    sigorset(&mask, &((ucontext_t *)context)->uc_sigmask, &host->sa_mask);
    if (!(flags & SA_NODEFER)) {
        sigaddset(&mask, signo);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (flags & SA_SIGINFO) {
        host->sa_sigaction(signo, info, context);
    } else {
        host->sa_handler(signo);
    }
    return true;
}

bool gort__os_handler_undo_dying(const struct os_handler *handler) {
    if (!looks_like_gorts(&handler->previous) ||
        gort__os_action_of(handler->signo).sa_handler != SIG_DFL) {
        return false;
    }
    GORT_OS_CALL(sigaction(handler->signo, &(struct sigaction){.sa_handler = SIG_IGN}, NULL));
    set_action(handler); /* ignoring it has discarded the one that was pending */
    return true;
}

void gort__os_signals_block(sigset_t *before) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, before);
}

int gort__os_signal_thread(int thread_id, int signo, void *tag) {
    siginfo_t info = {.si_signo = signo, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = tag;
    return (int)GORT_OS_SYSCALL(SYS_rt_tgsigqueueinfo, getpid(), thread_id, signo, &info);
}
