/* walk.h: going from a frame to its caller's, which is safe at any instruction.
 *
 * This is the only unwinder that gort looks at stacks with. It runs in signal handlers, under the
 * runtime's locks and while the world is stopped. The compiler's will not do there: it may wait for
 * a lock that a preempted goroutine holds, it faults on a frame that is described wrongly, and it
 * traps on a signed return address in a copy of a stack. Frame pointers will not do either, as libc
 * has none. So this reads the same tables, .eh_frame, with no lock and no allocation, and stops at
 * whatever it does not understand or cannot read. It needs up to WALK_STACK_ROOM bytes of stack. */
#ifndef GORT_FRAMES_WALK_H
#define GORT_FRAMES_WALK_H

#include "frames/rules.h"

enum { WALK_STACK_ROOM = 3 << 10 };

struct walk {
    struct registers registers; /* of the present frame; 0 for any that is unknown */
    /* The stack from `start` on is known to be readable for `size` bytes, at `copy` unless that is
     * NULL. The kernel is asked about any other page first. */
    uintptr_t start;
    size_t size;
    const void *copy;

    /* What the last step went by, unless it found no rules. */
    struct frame_rules rules;

    uintptr_t readable_page;
    bool failed;
};

enum walk_step {
    WALK_TO_CALLER, /* the registers are now the caller's; no other result changes them */
    WALK_OUTERMOST, /* the rules say that there is no caller */
    WALK_NO_RULES,
    WALK_LOST, /* the rules lead to an unknown register, or out of readable memory */
};

enum walk_step gort__walk_step(struct walk *walk);

/* Stores an address within each call, innermost first, and returns how many. `stack_size` bytes
 * from the stack pointer up are known to be readable. */
uint32_t gort__walk(const struct registers *registers, size_t stack_size, uintptr_t *pcs,
                    uint32_t most);

/* Whether the rules cover this address. */
bool gort__is_code(uintptr_t address);

#endif
