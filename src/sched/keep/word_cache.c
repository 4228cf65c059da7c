/* word_cache.c: filling a slot of the cache. */
#include "sched/keep/word_cache.h"

#include "os/clock.h"

struct word_cache_set gort__word_cache[1 << WORD_CACHE_SET_BITS];

/* In a full set the clock picks the slot, so that no two keys go on displacing each other. */
void gort__word_cache_put(uint64_t key, uint64_t value) {
    uint64_t hash = gort__word_cache_hash(key);
    struct word_cache_slot *slots = gort__word_cache_slots(hash);
    size_t way = 0;
    while (way < WORD_CACHE_WAYS && load_relaxed(&slots[way].value) != 0) {
        way++;
    }
    if (way == WORD_CACHE_WAYS) {
        way = (gort__word_cache_hash((uint64_t)gort__os_now()) >> 32) % WORD_CACHE_WAYS;
    }
    store_relaxed(&slots[way].value, value);
    store_release(&slots[way].check, value ^ hash);
}
