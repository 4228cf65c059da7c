/* guard.h: making the pages below a stack fault, by the best means that the kernel has left.
 *
 * Guard markers cost no mapping. mprotect costs two a stack, so it gets half of the process's
 * allowance. After that come fences (os/fence.h), which a small program has no need to ask for.
 * Failing those a new stack is bare, and the layer above moves a guard to it before it runs, from
 * one that is not running. */
#ifndef GORT_STACK_GUARD_H
#define GORT_STACK_GUARD_H

#include "stack/arena.h"

enum { GUARD_BATCH = 32 }; /* its ranges take 512 bytes of what may be a goroutine's stack */

void gort__guards_start(bool try_markers);
void gort__guards_stop(void);

/* Guards up to GUARD_BATCH slots that are being carved, or leaves them bare. */
void gort__guards_install(struct slots slots);
/* These slots have been unmapped. */
void gort__guards_forget(struct slots slots);

/* False until the first guard has been installed. */
bool gort__guard_markers_work(void);
/* False until the first stack has been left bare. */
bool gort__guards_ran_out(void);
/* Whether mprotect has had its share of the mappings. */
bool gort__guards_are_spent(void);

/* For whoever holds the stack. */
bool gort__stack_is_unguarded(const struct stack *stack);
/* Guards a bare stack even if the share is spent. Returns false if the kernel refuses. */
bool gort__stack_protect(const struct stack *stack);
/* Returns false unless it had a guard made by mprotect, and is now bare. */
bool gort__stack_unprotect(const struct stack *stack);

/* How many mappings the process may have. */
size_t gort__mapping_limit(void);

#endif
