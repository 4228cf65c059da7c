/* ending.h: the last report of a process that is about to end.
 *
 * It may be asked for on any thread, in a signal handler, and whatever locks are held. Every wait
 * in it has a limit, and what cannot be had by then is left out. The world is never started
 * again. */
#ifndef GORT_DEBUG_FATAL_ENDING_H
#define GORT_DEBUG_FATAL_ENDING_H

#include <stdbool.h>
#include <ucontext.h>

#include "base/compiler.h"

enum ending_kind {
    ENDING_CRASH,    /* a fault or an abort: memory may be corrupt */
    ENDING_SIGNAL,   /* some other signal, so the C library may be in the middle of a call */
    ENDING_PANIC,    /* the program asked for it, so its buffered output is written first */
    ENDING_WATCHED,  /* the monitor is reporting, in a tick, and is not itself of interest */
    ENDING_DEADLOCK, /* the same, and every goroutine is known to be parked */
};

struct ending {
    enum ending_kind kind;
    const char *message;       /* whole lines, or NULL if they have been written */
    const ucontext_t *context; /* where the thread was; NULL means the caller */
    bool jumped_astray;        /* context is that of a call to where no code is */
};

/* If set, it is called as a report begins, and again when it is done. It must not wait for ever. */
extern INTERNAL void (*_Atomic gort__ending_observer)(bool is_done);

/* Writes the message and every goroutine to standard error. The caller then ends the process,
 * and its children follow. If another thread has got there first, this never returns. */
void gort__ending_report(const struct ending *ending);

#endif
