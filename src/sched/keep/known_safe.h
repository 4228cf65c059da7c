/* known_safe.h: a table of the return addresses beneath which a G may change thread.
 *
 * An address is known to be safe if its object is not stateful and is never unloaded, and its frame
 * is simple: it has a frame record, or else a small fixed size. That is so for nearly all of a
 * program. Such a stack can be followed with no unwinder, and nothing is taken on trust: a frame
 * pointer is used only where the table says that there is one.
 *
 * The table is of single words, and only grows. What does not fit is left out, and is merely
 * slower. So once a program has warmed up, nobody writes it. */
#ifndef GORT_SCHED_KEEP_KNOWN_SAFE_H
#define GORT_SCHED_KEEP_KNOWN_SAFE_H

#include <stdbool.h>

#include "arch/unwind.h"
#include "base/compiler.h"

/* What a frame pointer points at. */
struct frame_record {
    const struct frame_record *caller;
    uintptr_t return_address;
};

/* For a frame with no record, in words. Both are 0 for a frame that has one. */
struct frame_extent {
    size_t size;     /* from its callee's return address to its own */
    size_t fp_below; /* from its own return address down to its caller's frame pointer, if saved */
};

/* An entry is the address, with the extent in its top bits. In a goroutine's outermost function it
 * is the complement of the address. */
enum { KNOWN_SAFE_SLOTS = 4096, KNOWN_SAFE_FP_SHIFT = 48, KNOWN_SAFE_SIZE_SHIFT = 51 };
extern INTERNAL _Atomic uintptr_t gort__known_safe[KNOWN_SAFE_SLOTS];

ALWAYS_INLINE size_t gort__known_safe_slot(uintptr_t address) {
    return address / ARCH_INSTRUCTION_ALIGNMENT % KNOWN_SAFE_SLOTS;
}

enum safety { ALL_KNOWN_SAFE, SOME_NOT_KNOWN_SAFE, TOO_MANY_FRAMES };

/* Goes outwards from `innermost`, with `find` to give each address's entry or any other.
 * When gcc realigns a frame it may copy the record, and then a caller with no record of its own
 * cannot be found from there. `is_in_place` says that `innermost` is no such copy. */
ALWAYS_INLINE enum safety gort__known_safe_walk(const struct frame_record *innermost,
                                                bool is_in_place, size_t most,
                                                uintptr_t (*find)(uintptr_t)) {
    const uintptr_t *link = &innermost->return_address;
    const struct frame_record *fp = innermost->caller;
#pragma GCC unroll 4
    for (size_t depth = 0; depth < most; depth++) {
        uintptr_t address = gort__arch_unsigned(*link);
        uintptr_t entry = find(address);
        if (unlikely(entry == 0)) { /* a coroutine's first frame may "return" to 0, or to ~0 */
            return SOME_NOT_KNOWN_SAFE;
        }
        if (likely(entry == address)) {
            link = &fp->return_address;
            fp = fp->caller;
        } else if (likely(entry == ~address)) {
            return ALL_KNOWN_SAFE;
        } else if (ARCH_CALL_PUSHES_ADDRESS && (is_in_place || depth > 0) &&
                   (entry ^ address) << (64 - KNOWN_SAFE_FP_SHIFT) == 0) {
            size_t fp_below = entry >> KNOWN_SAFE_FP_SHIFT & 7;
            link += entry >> KNOWN_SAFE_SIZE_SHIFT;
            fp = fp_below ? (const struct frame_record *)*(link - fp_below) : fp;
        } else {
            return SOME_NOT_KNOWN_SAFE;
        }
    }
    return TOO_MANY_FRAMES;
}

ALWAYS_INLINE uintptr_t gort__known_safe_first(uintptr_t address) {
    return load_relaxed(&gort__known_safe[gort__known_safe_slot(address)]);
}

/* The usual case: a shallow stack, each of whose addresses is in the first slot that it may have.
 */
ALWAYS_INLINE bool gort__known_safe_at_once(const struct frame_record *innermost) {
    enum { SHALLOW = 64 };
    return gort__known_safe_walk(innermost, false, SHALLOW, gort__known_safe_first) ==
           ALL_KNOWN_SAFE;
}

/* Any case, from a record that is in place. */
enum safety gort__known_safe_follow(const struct frame_record *innermost, size_t most);

void gort__known_safe_add(uintptr_t address, struct frame_extent extent);
void gort__known_safe_add_outermost(uintptr_t address);

#endif
