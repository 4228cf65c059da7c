/* held_locks.c: a G's note of its locks, and the counts of waiters, which are all relaxed. */
#include "sched/state/held_locks.h"

struct lock_classes gort__lock_classes;

#define FOR_EACH_ENTRY(i, held) for (size_t(i) = 0; (i) < COUNT_OF((held)->noted); (i)++)

static unsigned class_in(uint16_t entry) {
    return entry >> HELD_UNIT_BITS;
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

void gort__held_add_slowly(struct held_locks *held, const void *lock, size_t units) {
    uint16_t *entry = entry_for(held, lock);
    FOR_EACH_ENTRY(i, held) {
        entry = !entry && held->noted[i] == 0 ? &held->noted[i] : entry;
    }
    if (entry) {
        size_t had = *entry & MOST_HELD_UNITS;
        size_t total = units < MOST_HELD_UNITS - had ? had + units : MOST_HELD_UNITS;
        *entry = (uint16_t)(gort__lock_class(lock) << HELD_UNIT_BITS | total);
    } else if (held->more < UINT8_MAX) {
        held->more++;
    }
}

void gort__held_remove_slowly(struct held_locks *held, const void *lock, size_t units) {
    uint16_t *entry = entry_for(held, lock);
    if (entry) {
        *entry = units < (*entry & MOST_HELD_UNITS) ? (uint16_t)(*entry - units) : 0;
    } else if (held->more > 0) {
        held->more--;
    }
}

/* ---- Waiters ---- */

/* One in the background counts if it holds another lock, for which anybody may come to wait. */
static bool counts_as_waiter(const struct g *self, const void *lock) {
    bool counts = self->priority != PRIORITY_BACKGROUND || self->held_locks.more > 0;
    FOR_EACH_ENTRY(i, &self->held_locks) {
        uint16_t entry = self->held_locks.noted[i];
        counts |= entry != 0 && class_in(entry) != gort__lock_class(lock);
    }
    return counts;
}

_Atomic uint32_t *gort__lock_wait_begin(const struct g *self, const void *lock) {
    if (!counts_as_waiter(self, lock)) {
        return NULL;
    }
    _Atomic uint32_t *count = &gort__lock_classes.waiters[gort__lock_class(lock)];
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
    return count;
}

void gort__lock_wait_end(_Atomic uint32_t *count) {
    if (count) {
        atomic_fetch_sub_explicit(count, 1, memory_order_relaxed);
    }
}

/* ---- Comparing them ---- */

bool gort__is_awaited(const struct held_locks *held) {
    bool is_awaited = held->more > 0 && load_relaxed(&gort__lock_classes.any_awaited);
    FOR_EACH_ENTRY(i, held) {
        is_awaited |= held->noted[i] != 0 &&
                      load_relaxed(&gort__lock_classes.waiters[class_in(held->noted[i])]) > 0;
    }
    return is_awaited;
}

static uint64_t summary_bit(unsigned lock_class) {
    return UINT64_C(1) << lock_class / (LOCK_CLASSES / 64);
}

uint64_t gort__held_summary(const struct held_locks *held) {
    uint64_t summary = held->more > 0 ? UINT64_MAX : 0;
    FOR_EACH_ENTRY(i, held) {
        summary |= held->noted[i] != 0 ? summary_bit(class_in(held->noted[i])) : 0;
    }
    return summary;
}

uint64_t gort__awaited_summary(void) {
    uint64_t summary = 0;
    for (unsigned i = 0; i < LOCK_CLASSES; i++) {
        summary |= load_relaxed(&gort__lock_classes.waiters[i]) > 0 ? summary_bit(i) : 0;
    }
    if (load_relaxed(&gort__lock_classes.any_awaited) != (summary != 0)) {
        store_relaxed(&gort__lock_classes.any_awaited, summary != 0);
    }
    return summary;
}
