/* memo.c: filling a slot of the cache. */
#include "sched/keep/memo.h"

#include "os/clock.h"

struct memo_set gort__memo[1 << MEMO_SET_BITS];

/* In a full set the clock picks the slot, so that no two keys go on displacing each other. */
void gort__memo_put(uint64_t key, uint64_t value) {
    uint64_t hash = gort__memo_hash(key);
    struct memo_slot *slots = gort__memo_slots(hash);
    size_t way = 0;
    while (way < MEMO_WAYS && load_relaxed(&slots[way].value) != 0) {
        way++;
    }
    if (way == MEMO_WAYS) {
        way = (gort__memo_hash((uint64_t)gort__os_now()) >> 32) % MEMO_WAYS;
    }
    store_relaxed(&slots[way].value, value);
    store_release(&slots[way].check, value ^ hash);
}
