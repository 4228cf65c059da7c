/* familiar.h: the return addresses that need no further thought.
 *
 * An address is familiar if its object is not stateful and is never unloaded, and its function has
 * a frame record. That is so for nearly all of a program that was built with gort's flags. Such a
 * stack can be followed from record to record with no unwinder, and nothing is taken on trust: a
 * record is read only because the address before it is in the set.
 *
 * The set is an open hash table of single words, which only grows. What does not fit stays
 * unfamiliar, and is merely slower. So once a program has warmed up, nobody writes it. */
#ifndef GORT_SCHED_KEEP_FAMILIAR_H
#define GORT_SCHED_KEEP_FAMILIAR_H

#include <stdbool.h>

#include "arch/unwind.h"
#include "base/compiler.h"

/* What a frame pointer points at. */
struct frame_record {
    const struct frame_record *caller;
    uintptr_t return_address;
};

enum { FAMILIAR_SLOTS = 4096 };

/* An entry is the address, or its complement if it lies in a goroutine's outermost function. */
extern INTERNAL _Atomic uintptr_t gort__familiar[FAMILIAR_SLOTS];

ALWAYS_INLINE size_t gort__familiar_slot(uintptr_t address) {
    return address / ARCH_INSTRUCTION_ALIGNMENT % FAMILIAR_SLOTS;
}

/* Follows *frame outwards while each address is in its first slot. Returns whether that led to the
 * end of the stack. It gives up on a stack that is not shallow. */
ALWAYS_INLINE bool gort__familiar_at_once(const struct frame_record **frame) {
    enum { SHALLOW = 64 };
    for (int depth = 0; depth < SHALLOW; depth++, *frame = (*frame)->caller) {
        uintptr_t address = gort__arch_unsigned((*frame)->return_address);
        uintptr_t entry = load_relaxed(&gort__familiar[gort__familiar_slot(address)]);
        if (entry != address) {
            return entry == ~address;
        }
    }
    return false;
}

enum familiarity { ALL_FAMILIAR, SOME_UNFAMILIAR, TOO_MANY_FRAMES };

/* The same in full, for up to `most` frames. */
enum familiarity gort__familiar_follow(const struct frame_record *frame, size_t most);
void gort__familiar_add(uintptr_t address, bool is_outermost);

#endif
