/* protection.h: running code that may fault or never return, and carrying on if it does.
 *
 * A report reads stacks that may be corrupt, and calls a loader whose locks a
 * stopped goroutine may hold. So it does each risky step under protection. A fault in the step
 * jumps back out of it, and so does an alarm that keeps finding it in the same place.
 *
 * Protection belongs to the thread that began it, so its holder must not park. The two functions
 * that run a step also accept NULL, and then simply run it. */
#ifndef GORT_DEBUG_UNWIND_PROTECTION_H
#define GORT_DEBUG_UNWIND_PROTECTION_H

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "os/tasks.h"

enum outcome { STEP_DONE, STEP_FAULTED, STEP_STALLED };

struct protection {
    bool fatal; /* the process is ending, so a step may be abandoned even with locks held */
    int alarm;
    sigset_t mask, mask_before;

    /* Shared with this thread's signal handlers. */
    sigjmp_buf escape;
    volatile bool in_step, may_block;
    volatile int alarms_left, alarms_in_place;
    mcontext_t last_place;
};

void gort__protection_begin(struct protection *protection, bool fatal);
void gort__protection_end(struct protection *protection);

/* For a step that only computes. It stalls if it is blocked for half a second. */
enum outcome gort__protection_compute(struct protection *protection, void (*step)(void *arg),
                                      void *arg);
/* For a step that may wait. It stalls after `patience`, but only if the protection is fatal. */
enum outcome gort__protection_await(struct protection *protection, void (*step)(void *arg),
                                    void *arg, int64_t patience);

/* For the handler of a fault. If a step caused it, this does not return. */
void gort__protection_catch(void);

/* Has another thread call fn(its context, arg) from a signal handler, and waits for that. Returns
 * false if the thread blocks the signal or does not answer. One caller at a time. */
bool gort__protection_visit(const struct os_task *task,
                            void (*fn)(const ucontext_t *context, void *arg), void *arg);

/* Gives back the alarm's signal, which is borrowed when it is first needed. */
void gort__protection_stop(void);

#endif
