/* interruptible.h: a thread inside gort_call_cancellable, and the signal handler's part in that.
 *
 * Parking inside a library is unsafe, and libraries retry after EINTR. So the thread stays where it
 * is, and the system call that it is blocked in is made to fail with ECANCELED:
 *
 *     the context ends    its record is handed to the monitor (monitor/interrupter.h)
 *     the monitor         sees the thread asleep, notes in `target` in which call, and signals
 *     the handler         fails the call if it has done nothing, and its recipient can take an
 *                         error (recipient.h). Otherwise it leaves the call alone
 *
 * The monitor goes on looking until the record is taken back, since the thread may block again. */
#ifndef GORT_SCHED_GOROUTINE_INTERRUPTIBLE_H
#define GORT_SCHED_GOROUTINE_INTERRUPTIBLE_H

#include "arch/call.h"
#include "sched/state/m.h"

/* What has become of the last signal. */
enum signal_result {
    SIGNAL_RESULT_NONE,    /* there was none, or it found nothing to decide */
    SIGNAL_RESULT_PENDING, /* the handler has yet to run */
    SIGNAL_RESULT_FAILED,
    SIGNAL_RESULT_LEFT_ALONE, /* the call has had EINTR, or starts again, as after any signal */
};

/* The interrupter's notes on a thread, under its lock. */
struct call_notes {
    struct link link;
    int level; /* which list it is in */
    int64_t look_at;
    int64_t used; /* the thread's CPU time at the last look */
    enum { NOTED_STIRRED, NOTED_ASLEEP, NOTED_WOKEN } rest;
    int64_t doubt_at, patience;
    unsigned signals;
};

/* In the frame of the outermost such call, which keeps its thread. */
struct interruptible {
    int thread_id;
    struct link ctx_link; /* under the lock of whichever context the thread is under */
    struct call_notes notes;

    /* The monitor makes it SIGNAL_RESULT_PENDING, and the handler anything else. That hands over
     * the fields below: the monitor writes the first, and the handler the second. */
    _Atomic enum signal_result result;
    struct arch_call target;
    char left_alone_for[32]; /* the recipient's name; empty if the call is never made to fail */

    /* The handler's, from one signal to the next. */
    struct arch_call restarted; /* what the last signal wound back */
    uint64_t last_failed;       /* a hash of that wait's place and descriptors */
    unsigned failures;          /* of that wait, in a row */
};

/* Read it through gort__interruptible(). */
extern INTERNAL THREAD_LOCAL struct interruptible *gort__thread_interruptible;

/* The calling thread's, or NULL. */
ALWAYS_INLINE struct interruptible *gort__interruptible(void) {
    struct interruptible *call;
    GORT_ARCH_READ_TLS(call, gort__thread_interruptible);
    return call;
}

/* Outside the runtime. */
void gort__interruptible_set(struct interruptible *call);

/* For the handler, whoever sent the signal, since two that are sent together may arrive as one. */
void gort__interruptible_on_signal(ucontext_t *context);

#endif
