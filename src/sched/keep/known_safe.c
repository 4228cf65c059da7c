/* known_safe.c: looking up and adding return addresses in the table of known_safe.h. */
#include "sched/keep/known_safe.h"

/* An address may lie in any slot of its own cache line. */
enum { WAYS = 8 };

/* Relaxed: an entry is a fact about code, and publishes nothing else. */
OWN_CACHE_LINE _Atomic uintptr_t gort__known_safe[KNOWN_SAFE_SLOTS];

ALWAYS_INLINE uintptr_t find(uintptr_t address) {
    uintptr_t entry = 0;
    for (size_t way = 0; way < WAYS; way++) {
        entry = load_relaxed(&gort__known_safe[gort__known_safe_slot(address) ^ way]);
        if ((entry ^ address) << (64 - KNOWN_SAFE_FP_SHIFT) == 0 || entry == ~address ||
            entry == 0) {
            break;
        }
    }
    return entry;
}

enum safety gort__known_safe_follow(const struct frame_record *innermost, size_t most) {
    return gort__known_safe_walk(innermost, true, most, find);
}

static void add(uintptr_t address, uintptr_t wanted) {
    for (size_t way = 0; way < WAYS; way++) {
        _Atomic uintptr_t *slot = &gort__known_safe[gort__known_safe_slot(address) ^ way];
        uintptr_t entry = load_relaxed(slot);
        if ((entry == 0 && atomic_compare_exchange_strong(slot, &entry, wanted)) ||
            entry == wanted) {
            return;
        }
    }
}

void gort__known_safe_add(uintptr_t address, struct frame_extent extent) {
    if (address >> KNOWN_SAFE_FP_SHIFT == 0 && extent.size >> (64 - KNOWN_SAFE_SIZE_SHIFT) == 0 &&
        extent.fp_below >> (KNOWN_SAFE_SIZE_SHIFT - KNOWN_SAFE_FP_SHIFT) == 0) {
        add(address, address | extent.fp_below << KNOWN_SAFE_FP_SHIFT |
                         extent.size << KNOWN_SAFE_SIZE_SHIFT);
    }
}

void gort__known_safe_add_outermost(uintptr_t address) {
    add(address, ~address);
}
