/* held_locks.c: a G's note of its locks, and the counts of waiters, which are all relaxed. */
#include "sched/state/held_locks.h"

struct lock_classes gort__lock_classes;

#define FOR_EACH_ENTRY(i, held) for (size_t(i) = 0; (i) < COUNT_OF((held)->noted); (i)++)

static unsigned class_in(uint16_t entry) {
    return entry >> HELD_UNIT_BITS;
}

static unsigned count_in(uint16_t entry) {
    return entry & ((1U << HELD_UNIT_BITS) - 1);
}

/* ---- Holders ---- */

static uint16_t *entry_for(struct held_locks *held, const void *lock) {
    FOR_EACH_ENTRY(i, held) {
        if (held->noted[i] != 0 && class_in(held->noted[i]) == gort__lock_class(lock)) {
            return &held->noted[i];
        }
    }
    return NULL;
}

/* A count runs from 1 to the modulus, and is 0 once nothing is held. */
static unsigned plus(unsigned count, size_t units) {
    return (unsigned)((count + (units - 1) % HELD_UNIT_MODULUS) % HELD_UNIT_MODULUS) + 1;
}

static unsigned minus(unsigned count, size_t units) {
    return (unsigned)((count + HELD_UNIT_MODULUS - units % HELD_UNIT_MODULUS) % HELD_UNIT_MODULUS);
}

static void set_entry(uint16_t *entry, const void *lock, unsigned count) {
    *entry = (uint16_t)(count == 0 ? 0 : gort__lock_class(lock) << HELD_UNIT_BITS | count);
}

void gort__held_add_slowly(struct held_locks *held, const void *lock, size_t units) {
    uint16_t *entry = entry_for(held, lock);
    FOR_EACH_ENTRY(i, held) {
        entry = !entry && held->noted[i] == 0 ? &held->noted[i] : entry;
    }
    if (entry) {
        set_entry(entry, lock, plus(count_in(*entry), units));
    } else {
        held->more = (uint8_t)plus(held->more, units);
    }
}

void gort__held_remove_slowly(struct held_locks *held, const void *lock, size_t units) {
    uint16_t *entry = entry_for(held, lock);
    if (entry) {
        set_entry(entry, lock, minus(count_in(*entry), units));
    } else if (held->more > 0) {
        held->more = (uint8_t)minus(held->more, units);
    }
}

static uint32_t summary_bit(unsigned lock_class) {
    return 1U << lock_class / (LOCK_CLASSES / 32);
}

uint32_t gort__held_summary(const struct held_locks *held) {
    uint32_t summary = held->more > 0 ? UINT32_MAX : 0;
    FOR_EACH_ENTRY(i, held) {
        summary |= held->noted[i] != 0 ? summary_bit(class_in(held->noted[i])) : 0;
    }
    return summary;
}

/* ---- Waiters ---- */

_Atomic uint64_t *gort__lock_wait_begin(const struct g *self, const void *lock) {
    bool is_background = self->priority == PRIORITY_BACKGROUND;
    _Atomic uint64_t *counts =
        is_background ? gort__lock_classes.in_background : gort__lock_classes.waiters;
    _Atomic uint64_t *count = &counts[gort__lock_class(lock)];
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
    if (is_background) {
        atomic_fetch_or_explicit(count, (uint64_t)gort__held_summary(&self->held_locks) << 32,
                                 memory_order_relaxed);
    }
    return count;
}

/* The last to leave clears the summary, unless another has come meanwhile. */
void gort__lock_wait_end(_Atomic uint64_t *count) {
    uint64_t left = atomic_fetch_sub_explicit(count, 1, memory_order_relaxed) - 1;
    if (left != 0 && (uint32_t)left == 0) {
        atomic_compare_exchange_strong(count, &left, 0);
    }
}

/* ---- Comparing them ---- */

/* Given a summary of those that are known to be. */
static bool class_is_awaited(unsigned lock_class, uint32_t awaited) {
    return load_relaxed(&gort__lock_classes.waiters[lock_class]) > 0 ||
           (load_relaxed(&gort__lock_classes.in_background[lock_class]) >> 32 & awaited);
}

bool gort__is_awaited(const struct held_locks *held) {
    uint32_t awaited = load_relaxed(&gort__lock_classes.awaited);
    bool is_awaited = held->more > 0 && awaited != 0;
    FOR_EACH_ENTRY(i, held) {
        is_awaited |= held->noted[i] != 0 && class_is_awaited(class_in(held->noted[i]), awaited);
    }
    return is_awaited;
}

/* Each round follows the chains one lock further. */
uint32_t gort__awaited_summary(void) {
    uint32_t awaited = 0;
    uint32_t before;
    do {
        before = awaited;
        for (unsigned i = 0; i < LOCK_CLASSES; i++) {
            awaited |= class_is_awaited(i, before) ? summary_bit(i) : 0;
        }
    } while (awaited != before);
    if (load_relaxed(&gort__lock_classes.awaited) != awaited) {
        store_relaxed(&gort__lock_classes.awaited, awaited);
    }
    return awaited;
}
