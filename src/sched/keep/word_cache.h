/* word_cache.h: a cache of words that every thread shares without a lock.
 *
 * A slot holds a value, and that value mixed with a hash of its key. A reader that sees halves of
 * two different writes finds that they do not give back the hash, and takes it for a miss. Only a
 * miss writes. Nothing is ever invalidated: a fact about an object that may be unloaded has the
 * object's stamp (images.h) in its key. */
#ifndef GORT_SCHED_KEEP_WORD_CACHE_H
#define GORT_SCHED_KEEP_WORD_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

enum { WORD_CACHE_SET_BITS = 10, WORD_CACHE_WAYS = 4 };

/* `check` is released and acquired, for what examining an object does besides: see exceptions.c. */
struct word_cache_set {
    OWN_CACHE_LINE struct word_cache_slot { _Atomic uint64_t value, check; } slots[WORD_CACHE_WAYS];
};

extern INTERNAL struct word_cache_set gort__word_cache[1 << WORD_CACHE_SET_BITS];

ALWAYS_INLINE uint64_t gort__word_cache_hash(uint64_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

ALWAYS_INLINE struct word_cache_slot *gort__word_cache_slots(uint64_t hash) {
    return gort__word_cache[hash >> (64 - WORD_CACHE_SET_BITS)].slots;
}

/* Returns the value, or 0. */
ALWAYS_INLINE uint64_t gort__word_cache_get(uint64_t key) {
    uint64_t hash = gort__word_cache_hash(key);
    const struct word_cache_slot *slots = gort__word_cache_slots(hash);
    for (size_t way = 0; way < WORD_CACHE_WAYS; way++) {
        uint64_t value = load_relaxed(&slots[way].value);
        if ((value ^ load_acquire(&slots[way].check)) == hash) {
            return value;
        }
    }
    return 0;
}

void gort__word_cache_put(uint64_t key, uint64_t value);

#endif
