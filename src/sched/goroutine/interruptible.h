/* interruptible.h: a thread inside gort_call_cancellable, and the signal handler's part in that.
 *
 * Parking inside a library is unsafe, and libraries retry after EINTR. So the thread stays where it
 * is, and the system call that it is blocked in is made to fail with ECANCELED:
 *
 *     the context ends    its record is handed to the monitor (monitor/interrupter.h)
 *     the monitor         sees the thread blocked in a wait, notes that in `target`, and signals
 *     the handler         fails the call if it is still that one, and has done nothing
 *
 * The monitor goes on looking until the record is taken back, since the thread may block again. */
#ifndef GORT_SCHED_GOROUTINE_INTERRUPTIBLE_H
#define GORT_SCHED_GOROUTINE_INTERRUPTIBLE_H

#include "arch/call.h"
#include "sched/state/m.h"

/* In the frame of the outermost such call, which keeps its thread. */
struct interruptible {
    int thread_id;
    struct link ctx_link; /* under the lock of whichever context the thread is under */

    /* The interrupter's, under its lock. */
    struct link link;
    bool signalled; /* since it was handed over */
    int64_t look_at, pause;

    /* The monitor's while `aimed` is clear, and then the handler's, which clears it. */
    struct arch_call target;
    _Atomic bool aimed;
};

/* Read it through gort__interruptible(). */
extern INTERNAL THREAD_LOCAL struct interruptible *gort__thread_interruptible;

/* The calling thread's, or NULL. */
ALWAYS_INLINE struct interruptible *gort__interruptible(void) {
    struct interruptible *call;
    GORT_ARCH_READ_TLS(call, gort__thread_interruptible);
    return call;
}

void gort__interruptible_set(struct interruptible *call);

/* For the handler, whoever sent the signal, since two that are sent together may arrive as one. */
void gort__interruptible_on_signal(ucontext_t *context);

#endif
