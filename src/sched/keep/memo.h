/* memo.h: a cache of words that every thread shares without a lock.
 *
 * A slot holds a value, and that value mixed with a hash of its key. A reader that sees halves of
 * two different writes finds that they do not give back the hash, and takes it for a miss. Only a
 * miss writes. Nothing is ever invalidated: a fact about an object that may be unloaded has the
 * object's stamp (images.h) in its key. */
#ifndef GORT_SCHED_KEEP_MEMO_H
#define GORT_SCHED_KEEP_MEMO_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

enum { MEMO_SET_BITS = 10, MEMO_WAYS = 4 };

/* `check` is released and acquired, for what examining an object does besides: see exceptions.c. */
struct memo_set {
    OWN_CACHE_LINE struct memo_slot { _Atomic uint64_t value, check; } slots[MEMO_WAYS];
};

extern INTERNAL struct memo_set gort__memo[1 << MEMO_SET_BITS];

ALWAYS_INLINE uint64_t gort__memo_hash(uint64_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

ALWAYS_INLINE struct memo_slot *gort__memo_slots(uint64_t hash) {
    return gort__memo[hash >> (64 - MEMO_SET_BITS)].slots;
}

/* Returns the value, or 0. */
ALWAYS_INLINE uint64_t gort__memo_get(uint64_t key) {
    uint64_t hash = gort__memo_hash(key);
    const struct memo_slot *slots = gort__memo_slots(hash);
    for (size_t way = 0; way < MEMO_WAYS; way++) {
        uint64_t value = load_relaxed(&slots[way].value);
        if ((value ^ load_acquire(&slots[way].check)) == hash) {
            return value;
        }
    }
    return 0;
}

void gort__memo_put(uint64_t key, uint64_t value);

#endif
