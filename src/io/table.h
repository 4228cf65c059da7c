/* table.h: a record for each OS descriptor's number, mapped a chunk at a time.
 *
 * Records start as zeros, and stay mapped until the runtime stops. Every call on one table must
 * give the same size of record. */
#ifndef GORT_IO_TABLE_H
#define GORT_IO_TABLE_H

#include "base/compiler.h"
#include "os/memory.h"

enum { NUMBER_BITS = 24, MAX_NUMBER = (1 << NUMBER_BITS) - 1, CHUNK_LENGTH = 4096 };

struct table {
    _Atomic(char *) chunks[(MAX_NUMBER + 1) / CHUNK_LENGTH];
};

/* Returns NULL if its chunk has not been made. */
static inline void *gort__table_find(struct table *table, int number, size_t size) {
    /* Acquire: pairs with gort__table_make(). */
    char *chunk = load_acquire(&table->chunks[number / CHUNK_LENGTH]);
    return likely(chunk) ? chunk + (size_t)(number % CHUNK_LENGTH) * size : NULL;
}

/* Returns NULL if memory is short. */
static inline void *gort__table_make(struct table *table, int number, size_t size) {
    if (!gort__table_find(table, number, size)) {
        char *none = NULL, *chunk = gort__os_map(CHUNK_LENGTH * size);
        if (chunk &&
            !atomic_compare_exchange_strong(&table->chunks[number / CHUNK_LENGTH], &none, chunk)) {
            gort__os_unmap(chunk, CHUNK_LENGTH * size);
        }
    }
    return gort__table_find(table, number, size);
}

static inline void gort__table_unmap(struct table *table, size_t size) {
    for (size_t i = 0; i < COUNT_OF(table->chunks); i++) {
        if (load_relaxed(&table->chunks[i])) {
            gort__os_unmap(atomic_exchange(&table->chunks[i], NULL), CHUNK_LENGTH * size);
        }
    }
}

#endif
