/* readers.h: a table in which each P counts the readers of the locks that many Ps read.
 *
 * A read-write lock has no room for a count for each P, and no destructor to free one. So it takes
 * a ticket, which is never issued again, and its readers count themselves under that ticket in a
 * row of their own. A slot whose count is 0 belongs to nobody, and a ticket need not be given back.
 *
 * Every change is sequentially consistent: rwmutex.c says why. */
#ifndef GORT_SYNC_READERS_H
#define GORT_SYNC_READERS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

/* A slot is a ticket plus a count. From the top, a ticket has a serial number, the log2 of how many
 * rows it uses, and zeros where the count goes. */
enum { READER_COUNT_BITS = 12, READER_SERIAL_SHIFT = 16, READER_ROW_BITS = 8, READER_COLUMNS = 8 };
#define READER_COUNT ((UINT64_C(1) << READER_COUNT_BITS) - 1)

struct reader_row {
    OWN_CACHE_LINE _Atomic uint64_t slots[READER_COLUMNS];
};

extern INTERNAL struct reader_row gort__reader_rows[1 << READER_ROW_BITS];

/* Never returns 0. */
uint64_t gort__readers_new_ticket(void);
/* Takes away every count under the ticket, and returns their sum. */
uint64_t gort__readers_collect(uint64_t ticket);

ALWAYS_INLINE unsigned gort__readers_row_count(uint64_t ticket) {
    return 1U << ((uint16_t)ticket >> READER_COUNT_BITS);
}

/* `row` may be any number. */
ALWAYS_INLINE _Atomic uint64_t *gort__readers_slot(uint64_t ticket, unsigned row) {
    return &gort__reader_rows[row & (gort__readers_row_count(ticket) - 1)]
                .slots[(ticket >> READER_SERIAL_SHIFT) % READER_COLUMNS];
}

ALWAYS_INLINE uint64_t gort__readers_count_in(uint64_t slot, uint64_t ticket) {
    return (slot & ~READER_COUNT) == ticket ? slot & READER_COUNT : 0;
}

/* Fails if the slot is full, or is in use under another ticket. */
ALWAYS_INLINE bool gort__readers_add(uint64_t ticket, unsigned row) {
    _Atomic uint64_t *slot = gort__readers_slot(ticket, row);
    uint64_t seen = load_relaxed(slot);
    uint64_t count = gort__readers_count_in(seen, ticket);
    return count == (seen & READER_COUNT) && count < READER_COUNT &&
           atomic_compare_exchange_strong(slot, &seen, ticket + count + 1);
}

/* Fails only if the slot has no count under the ticket. */
ALWAYS_INLINE bool gort__readers_remove(uint64_t ticket, unsigned row) {
    _Atomic uint64_t *slot = gort__readers_slot(ticket, row);
    for (uint64_t seen = atomic_load(slot); gort__readers_count_in(seen, ticket) > 0;) {
        if (atomic_compare_exchange_weak(slot, &seen, seen - 1)) {
            return true;
        }
    }
    return false;
}

#endif
