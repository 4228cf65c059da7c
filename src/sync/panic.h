/* panic.h: ending the process for a caller's bug, and stopping a panic or an exit on its way. */
#ifndef GORT_SYNC_PANIC_H
#define GORT_SYNC_PANIC_H

#include "sched/state/g.h"

enum { PANIC_MESSAGE_SIZE = 1024 };

/* Prints the goroutine that is ending the process, which is the caller and may be a guest, and any
 * others that should be shown, to standard error. It is called at most once, outside the runtime,
 * after the message and a blank line. While it is NULL, only the goroutine's number is printed. */
extern INTERNAL void (*_Atomic gort__panic_reporter)(struct g *self);

/* Outside the runtime, for a bug that cannot be recovered from: prints "fatal error: WHAT" and the
 * goroutine, and exits with 2. `what` names the call. */
NORETURN __attribute__((cold)) void gort__misuse(const char *what);

/* Ends the process for the caller's latest panic, whose deferred calls have been made. */
NORETURN void gort__panic_unrecovered(struct g *self, const char *message);

/* Whether a deferred call is being made because of a panic. */
bool gort__is_panicking(const struct g *self);

enum way_out { OUT_BY_RETURN, OUT_BY_PANIC = 1, OUT_BY_EXIT = 2 };

/* gort_recover for the set of ways out `stops`. `message` has room for PANIC_MESSAGE_SIZE bytes. */
enum way_out gort__call_stopping(unsigned stops, gort_fn fn, void *arg, char *message);

/* Whether a panic of the caller's would be recovered. */
bool gort__would_recover(const struct g *self);

#endif
