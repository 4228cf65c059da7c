/* readers.c: issuing tickets, and collecting their counts. */
#include "sync/readers.h"

#include "sync/sharing.h"

struct reader_row gort__reader_rows[1 << READER_ROW_BITS];

/* A million a second would use up the serial numbers in nine years. */
uint64_t gort__readers_new_ticket(void) {
    static struct { OWN_CACHE_LINE _Atomic uint64_t count; } issued;
    uint64_t serial = atomic_fetch_add_explicit(&issued.count, 1, memory_order_relaxed) + 1;
    uint64_t row_bits = gort__sharing_bits(READER_ROW_BITS);
    return serial << READER_SERIAL_SHIFT | row_bits << READER_COUNT_BITS;
}

uint64_t gort__readers_collect(uint64_t ticket) {
    unsigned row_count = gort__readers_row_count(ticket);
    for (unsigned row = 0; row < row_count; row++) { /* so that the misses overlap */
        __builtin_prefetch((const void *)gort__readers_slot(ticket, row));
    }
    uint64_t sum = 0;
    for (unsigned row = 0; row < row_count; row++) {
        _Atomic uint64_t *slot = gort__readers_slot(ticket, row);
        uint64_t seen = atomic_load(slot);
        while (gort__readers_count_in(seen, ticket) > 0 &&
               !atomic_compare_exchange_weak(slot, &seen, 0)) {
        }
        sum += gort__readers_count_in(seen, ticket);
    }
    return sum;
}
