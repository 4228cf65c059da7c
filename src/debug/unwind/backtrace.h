/* backtrace.h: the addresses of the calls on a stack. */
#ifndef GORT_DEBUG_UNWIND_BACKTRACE_H
#define GORT_DEBUG_UNWIND_BACKTRACE_H

#include <stdbool.h>
#include <stddef.h>

#include "arch/unwind.h"

/* As in Go, a deep stack keeps this many frames at each end. */
enum { BACKTRACE_END = 50 };

struct backtrace {
    uint32_t count;
    uint32_t elided; /* frames left out after the first BACKTRACE_END */
    bool complete;   /* the unwinder reached the end of the stack, or of what it understands */
    uintptr_t pcs[2 * BACKTRACE_END]; /* innermost first; each lies within its instruction */
};

/* A stack from its stack pointer up, which was at `home`, with `pc` as in struct registers. */
struct stack_copy {
    uintptr_t *words;
    size_t size;
    uintptr_t home, pc;
};

/* These may fault if a library is unloaded meanwhile, so they belong under protection. What they
 * had found stays valid. */

/* The stack must stay still meanwhile. */
void gort__backtrace_take(struct backtrace *trace, const struct registers *registers);
/* For a suspended stack that was at `home` and has been copied away. */
void gort__backtrace_take_copy(struct backtrace *trace, const void *copy, size_t size,
                               uintptr_t home);
/* The same where no other register is known. The two functions' callers are not needed. */
void gort__backtrace_take_blind(struct backtrace *trace, const struct stack_copy *copy,
                                const uintptr_t outermost[2]);

#endif
