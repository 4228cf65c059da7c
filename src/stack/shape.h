/* shape.h: how much address space a stack gets for its limit, and how much of that is guard.
 *
 * A small stack lies above a guard of 64 KiB, and shares a page table with its neighbours. One of a
 * thread's size is `wide`: it has a guard of 1 MiB, which is more than any frame that libraries
 * built without stack probes are known to have. That is only where address space is plentiful. */
#ifndef GORT_STACK_SHAPE_H
#define GORT_STACK_SHAPE_H

#include <stdbool.h>
#include <stddef.h>

/* A slot is a guard, and above that room for a stack. */
struct stack_shape {
    size_t limit; /* what the stack is promised */
    size_t guard_size, slot_size;
    bool is_wide;
};

/* What one page table maps, where pages are 4 KiB. Wide slots begin in the middle of one. */
enum { PAGE_TABLE_SPAN = 2 << 20, WIDE_GUARD_SIZE = PAGE_TABLE_SPAN / 2 };

void gort__shapes_start(void);

/* It makes a few system calls, until it has once answered false. */
bool gort__address_space_is_plentiful(void);
/* The same goes for this, if the limit is that of a thread or more. */
struct stack_shape gort__shape_for(size_t limit);

/* Where the stack with this number has its top, in a slot that ends at `slot_end`. */
char *gort__shape_top(const struct stack_shape *shape, char *slot_end, size_t number);
/* The inverse of that. */
char *gort__shape_slot_end(const struct stack_shape *shape, char *top);

#endif
