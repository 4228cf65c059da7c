#include "sched/keep/familiar.h"

/* An address may lie in any slot of its own cache line. */
enum { WAYS = 8 };

/* Relaxed: an entry is a fact about code, and publishes nothing else. */
OWN_CACHE_LINE _Atomic uintptr_t gort__familiar[FAMILIAR_SLOTS];

/* Returns the entry, or 0. */
static uintptr_t find(uintptr_t address) {
    for (size_t way = 0; way < WAYS; way++) {
        uintptr_t entry = load_relaxed(&gort__familiar[gort__familiar_slot(address) ^ way]);
        if (entry == address || entry == ~address || entry == 0) {
            return entry;
        }
    }
    return 0;
}

enum familiarity gort__familiar_follow(const struct frame_record *frame, size_t most) {
    for (size_t depth = 0; depth < most; depth++, frame = frame->caller) {
        uintptr_t address = gort__arch_unsigned(frame->return_address);
        uintptr_t entry = find(address);
        if (entry == 0 || entry == ~address) {
            return entry == 0 ? SOME_UNFAMILIAR : ALL_FAMILIAR;
        }
    }
    return TOO_MANY_FRAMES;
}

void gort__familiar_add(uintptr_t address, bool is_outermost) {
    uintptr_t wanted = is_outermost ? ~address : address;
    for (size_t way = 0; way < WAYS; way++) {
        _Atomic uintptr_t *slot = &gort__familiar[gort__familiar_slot(address) ^ way];
        uintptr_t entry = load_relaxed(slot);
        if ((entry == 0 && atomic_compare_exchange_strong(slot, &entry, wanted)) ||
            entry == wanted) {
            return;
        }
    }
}
