/* signals.c: signal handlers and masks.
 *
 * POSIX lets a handler call sem_post, sleep and poll, and gort lets it call nothing. So the
 * program's handlers run inside ours, which tell those functions where they are. Each has one of
 * ours for itself, for good, so that a library that has saved an action can still pass signals on
 * to it. */
#include "internal.h"

typedef void (*handler_fn)(int signo);

/* A siglongjmp out of a handler leaves it set. That thread is then slower, but still right. */
static THREAD_LOCAL volatile bool in_handler;

/* Not inlined, so that the thread-local's address is not kept across a park. */
__attribute__((noinline)) bool gort__pthread_in_handler(void) {
    return in_handler;
}

bool gort__pthread_may_park(void) {
    return !gort__pthread_in_handler() && !gort__pthread_is_forked && gort_id() != 0;
}

/* ---- Handlers ---- */

/* The two kinds of handler share their place in struct sigaction, and are called alike. */
typedef void (*action_fn)(int signo, siginfo_t *info, void *context);

enum { HANDLER_LIMIT = 64 };
static _Atomic action_fn theirs[HANDLER_LIMIT];

__attribute__((noinline, no_sanitize("undefined"))) static void
handle(size_t slot, int signo, siginfo_t *info, void *context) {
    bool before = in_handler;
    in_handler = true;
    atomic_load (&theirs[slot])(signo, info, context);
    in_handler = before;
}

/* clang-format off */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_OCTAL_SLOT(X) \
    EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define DEFINE(slot) \
    static void handle_##slot(int signo, siginfo_t *info, void *context) { handle(slot, signo, info, context); }
#define NAME(slot) handle_##slot,
EACH_OCTAL_SLOT(DEFINE)
static const action_fn ours[HANDLER_LIMIT] = {EACH_OCTAL_SLOT(NAME)};
/* clang-format on */

/* Returns NULL if every slot is taken. */
static action_fn wrap(action_fn handler) {
    for (size_t slot = 0; slot < HANDLER_LIMIT; slot++) {
        action_fn found = NULL;
        if (atomic_compare_exchange_strong(&theirs[slot], &found, handler) || found == handler) {
            return ours[slot];
        }
    }
    return NULL;
}

static action_fn unwrap(action_fn handler) {
    for (size_t slot = 0; slot < HANDLER_LIMIT; slot++) {
        if (ours[slot] == handler) {
            return theirs[slot];
        }
    }
    return handler;
}

EXPORT int gort_pthread_sigaction(int signo, const struct sigaction *action,
                                  struct sigaction *old) {
    struct sigaction wrapped;
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
        wrapped = *action;
        wrapped.sa_sigaction = wrap(action->sa_sigaction);
        if (!wrapped.sa_sigaction) {
            errno = ENOSPC;
            return -1;
        }
        action = &wrapped;
    }
    int result = sigaction(signo, action, old);
    if (result == 0 && old) {
        old->sa_sigaction = unwrap(old->sa_sigaction);
    }
    return result;
}

static handler_fn install(int signo, handler_fn handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    return gort_pthread_sigaction(signo, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORT handler_fn gort_pthread_signal(int signo, handler_fn handler) {
    return install(signo, handler, SA_RESTART);
}

EXPORT handler_fn gort_pthread_sysv_signal(int signo, handler_fn handler) {
    return install(signo, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* ---- Masks ----
 *
 * gort's threads all have one mask. A goroutine that needs another keeps its thread. */

static _Atomic bool masks_may_differ;

bool gort__pthread_get_mask(sigset_t *mask) {
    return masks_may_differ && pthread_sigmask(SIG_BLOCK, NULL, mask) == 0;
}

/* gort needs the first three, and the kernel blocks neither of the others. */
static bool is_changeable(int signo) {
    return signo != SIGURG && signo != SIGSEGV && signo != SIGBUS && signo != SIGKILL &&
           signo != SIGSTOP;
}

static void change_own_mask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    sigset_t after = before;
    bool differs = false;
    for (int signo = 1; signo < NSIG; signo++) {
        bool was = sigismember(&before, signo) == 1;
        bool named = sigismember(set, signo) == 1;
        bool will = how == SIG_SETMASK ? named : named ? how == SIG_BLOCK : was;
        if (will != was && is_changeable(signo)) {
            (will ? sigaddset : sigdelset)(&after, signo);
            differs = true;
        }
    }
    if (differs) {
        gort__pthread_tie();
        pthread_sigmask(SIG_SETMASK, &after, NULL);
    }
    if (old) {
        *old = before;
    }
}

void gort__pthread_set_mask(const sigset_t *mask) {
    change_own_mask(SIG_SETMASK, mask, NULL);
}

EXPORT int gort_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    if (set) {
        masks_may_differ = true;
    }
    bool is_valid = how == SIG_BLOCK || how == SIG_UNBLOCK || how == SIG_SETMASK;
    if (!set || !is_valid || !gort__pthread_may_park()) {
        return pthread_sigmask(how, set, old);
    }
    change_own_mask(how, set, old);
    return 0;
}

EXPORT int gort_pthread_sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    int error = gort_pthread_sigmask(how, set, old);
    if (error) {
        errno = error;
    }
    return error ? -1 : 0;
}
