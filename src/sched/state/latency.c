/* latency.c: the table of waits that are being timed, and the histogram that they go into. */
#include "sched/state/latency.h"

#include "base/random.h"
#include "os/clock.h"

/* A sample costs about 100 ns, which is under 1% of either of the first two. */
enum { HEAVIEST_LOG2 = 9 };
#define TOO_SOON (50 * MICROSECOND)
#define TOO_LATE MILLISECOND

_Atomic uint8_t gort__latency_tags[LATENCY_SLOTS];

/* Whoever takes a slot owns it, and then whoever runs that goroutine. Others only read the id. */
static struct slot {
    _Atomic uint64_t id;
    _Atomic int64_t since; /* its lowest bits are the log of the weight */
} slots[LATENCY_SLOTS];

enum { WEIGHT_MASK = 15 };

/* A slot that is in use is left alone, since replacing it would lose the longest waits. */
bool gort__latency_time(uint64_t id, unsigned weight_log2) {
    if (!atomic_compare_exchange_strong(&gort__latency_tags[id % LATENCY_SLOTS], &(uint8_t){0},
                                        gort__latency_tag(id))) {
        return false;
    }
    struct slot *slot = &slots[id % LATENCY_SLOTS];
    store_relaxed(&slot->id, id);
    store_relaxed(&slot->since, (gort__os_now() & ~WEIGHT_MASK) | weight_log2);
    return true;
}

/* A fixed count could fall into step with the program, so the next is drawn at random. */
bool gort__latency_sample(struct p *p, uint64_t id) {
    struct countdown *countdown = p ? &p->countdown : &gort__sched.countdown;
    unsigned weight_log2 = load_relaxed(&countdown->weight_log2);
    int64_t now = gort__os_now();
    int64_t gap = now - load_relaxed(&countdown->last);
    unsigned next = gap > TOO_LATE ? weight_log2 / 2
                                   : weight_log2 + (gap < TOO_SOON && weight_log2 < HEAVIEST_LOG2);
    uint64_t seed = (uint64_t)now;
    store_relaxed(&countdown->left, (int32_t)gort__random_below(&seed, (2U << next) - 1));
    store_relaxed(&countdown->weight_log2, next);
    store_relaxed(&countdown->last, now);
    return gort__latency_time(id, weight_log2);
}

void gort__latency_record(struct p *p, struct g *g) {
    uint64_t id = g->origin.id;
    struct slot *slot = &slots[id % LATENCY_SLOTS];
    g->is_timed = false;
    if (load_relaxed(&slot->id) != id) {
        return;
    }
    int64_t since = load_relaxed(&slot->since);
    store_relaxed(&slot->id, 0);
    /* Release: hands the slot to the CAS in gort__latency_time(). */
    store_release(&gort__latency_tags[id % LATENCY_SLOTS], 0);

    uint64_t wait = (uint64_t)(gort__os_now() - (since & ~WEIGHT_MASK));
    int bucket = 0;
    while (bucket < GORT_WAIT_BUCKETS - 1 && wait > (uint64_t)MICROSECOND << bucket) {
        bucket++;
    }
    add_owned(&p->waits.counts[bucket], UINT64_C(1) << (since & WEIGHT_MASK));
    add_owned(&p->waits.ns, wait << (since & WEIGHT_MASK));
}
