/* familiar.c: the table of those addresses, which only grows. */
#include "sched/keep/familiar.h"

/* An address may lie in any slot of its own cache line. */
enum { WAYS = 8 };

/* Relaxed: an entry is a fact about code, and publishes nothing else. */
OWN_CACHE_LINE _Atomic uintptr_t gort__familiar[FAMILIAR_SLOTS];

ALWAYS_INLINE uintptr_t find(uintptr_t address) {
    uintptr_t entry = 0;
    for (size_t way = 0; way < WAYS; way++) {
        entry = load_relaxed(&gort__familiar[gort__familiar_slot(address) ^ way]);
        if ((entry ^ address) << (64 - FAMILIAR_FP_SHIFT) == 0 || entry == ~address || entry == 0) {
            break;
        }
    }
    return entry;
}

enum familiarity gort__familiar_follow(const struct frame_record *innermost, size_t most) {
    return gort__familiar_walk(innermost, true, most, find);
}

static void add(uintptr_t address, uintptr_t wanted) {
    for (size_t way = 0; way < WAYS; way++) {
        _Atomic uintptr_t *slot = &gort__familiar[gort__familiar_slot(address) ^ way];
        uintptr_t entry = load_relaxed(slot);
        if ((entry == 0 && atomic_compare_exchange_strong(slot, &entry, wanted)) ||
            entry == wanted) {
            return;
        }
    }
}

void gort__familiar_add(uintptr_t address, struct frame_extent extent) {
    if (address >> FAMILIAR_FP_SHIFT == 0 && extent.size >> (64 - FAMILIAR_SIZE_SHIFT) == 0 &&
        extent.fp_below >> (FAMILIAR_SIZE_SHIFT - FAMILIAR_FP_SHIFT) == 0) {
        add(address,
            address | extent.fp_below << FAMILIAR_FP_SHIFT | extent.size << FAMILIAR_SIZE_SHIFT);
    }
}

void gort__familiar_add_outermost(uintptr_t address) {
    add(address, ~address);
}
