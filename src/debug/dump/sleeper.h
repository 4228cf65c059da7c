/* sleeper.h: the stack of a goroutine whose thread is asleep in the kernel.
 *
 * A signal would fetch its registers, but would make poll, sleep and any call with a timeout fail
 * with EINTR. /proc gives the stack pointer and the pc, and disturbs nothing. The thread may wake
 * at any moment, so its stack is copied, and the copy counts only if it has not run meanwhile. */
#ifndef GORT_DEBUG_DUMP_SLEEPER_H
#define GORT_DEBUG_DUMP_SLEEPER_H

#include "debug/unwind/backtrace.h"
#include "sched/state/g.h"

/* Leaves copy->words NULL if g is no sleeper (stopper.h), has woken and come to a stop, or cannot
 * be found. Older segments are not copied: it cannot return to them while the world is stopped. */
void gort__sleeper_copy(const struct g *g, struct stack_copy *copy);
void gort__sleeper_free(struct stack_copy *copy);

#endif
