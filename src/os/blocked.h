/* blocked.h: seeing which system call a thread is blocked in, from outside it and from within. */
#ifndef GORT_OS_BLOCKED_H
#define GORT_OS_BLOCKED_H

#include <stdbool.h>

#include "arch/call.h"

/* ---- From another thread ---- */

enum os_doing {
    OS_RUNNING,
    OS_ASLEEP,  /* in something that is never made to fail */
    OS_WAITING, /* in a wait (waits.h), or so it may be */
};

/* For OS_WAITING it fills in `call`, which is all zeros if the kernel will not say. One caller at a
 * time. */
enum os_doing gort__os_thread_doing(int thread_id, struct arch_call *call);

static inline bool gort__os_call_is_known(const struct arch_call *call) {
    return call->pc != 0;
}

/* ---- From a signal handler ---- */

enum os_cut {
    OS_NOT_CUT,     /* the thread is at no call, or has a result that stands */
    OS_CUT_RESTART, /* it is to make the call next, most likely for the second time */
    OS_CUT_EINTR,
};

/* Says how the signal has left the thread, and describes the call. What the registers have lost is
 * taken from `seen` if that is the same call, and otherwise guessed. */
enum os_cut gort__os_cut_call(const ucontext_t *context, const struct arch_call *seen,
                              struct arch_call *call);

/* Whether they agree in all that is not lost from the first. */
bool gort__os_is_same_call(const struct arch_call *call, const struct arch_call *seen);

#endif
