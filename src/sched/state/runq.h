/* runq.h: the Gs with short turns that a P's goroutines have woken: a FIFO ring, which is the front
 * of their lane, and `next`, one that runs in its waker's time.
 *
 * Owner:     only the P's owner adds, or writes a slot. It and thieves remove by a CAS on head.
 * Invariant: tail - head <= RUNQ_SLOTS. The counters are 64 bits wide, so they never wrap.
 *
 * A remover reads slots first and then claims them. If the owner has overwritten one meanwhile,
 * head has passed it, and the CAS fails. Every removal is a sequentially consistent
 * read-modify-write, which hold.h relies on. */
#ifndef GORT_SCHED_STATE_RUNQ_H
#define GORT_SCHED_STATE_RUNQ_H

#include "base/random.h"
#include "sched/state/g.h"

enum { RUNQ_SLOTS = 1024, RUNQ_BATCH = 128 };

struct runq {
    OWN_CACHE_LINE _Atomic uint64_t head;
    _Atomic uint64_t tail;
    _Atomic(struct g *) next; /* only the owner stores a G; anybody may exchange it for NULL */
    _Atomic(struct g *) slots[RUNQ_SLOTS];
};

static inline uint32_t gort__runq_length(const struct runq *q) {
    uint64_t head = load_acquire(&q->head); /* first, so that the difference is never negative */
    return (uint32_t)(load_acquire(&q->tail) - head);
}

/* `next` first: a G may move from there to the ring, but never back. */
static inline bool gort__runq_is_empty(const struct runq *q) {
    return !load_acquire(&q->next) && gort__runq_length(q) == 0;
}

/* Returns false if the ring is full. */
ALWAYS_INLINE bool gort__runq_push(struct runq *q, struct g *g) {
    uint64_t tail = load_relaxed(&q->tail);
    /* Acquire: whoever moved head past this slot has finished reading it. */
    if (unlikely(tail - load_acquire(&q->head) == RUNQ_SLOTS)) {
        return false;
    }
    store_relaxed(&q->slots[tail % RUNQ_SLOTS], g);
    /* Release: hands the slot, and the G, to the acquire of tail in gort__runq_grab(). */
    store_release(&q->tail, tail + 1);
    return true;
}

ALWAYS_INLINE struct g *gort__runq_pop(struct runq *q) {
    uint64_t head = load_acquire(&q->head);
    while (head != load_relaxed(&q->tail)) {
        struct g *g = load_relaxed(&q->slots[head % RUNQ_SLOTS]);
        gort__racy();
        if (atomic_compare_exchange_weak(&q->head, &head, head + 1)) {
            return g;
        }
    }
    return NULL;
}

/* For the owner or a thief. */
ALWAYS_INLINE struct g *gort__runq_take_next(struct runq *q) {
    return load_relaxed(&q->next) ? atomic_exchange(&q->next, NULL) : NULL;
}

/* The same for the owner. Nobody else puts a G there, so it need not wait to be told which. */
ALWAYS_INLINE struct g *gort__runq_pop_next(struct runq *q) {
    struct g *g = load_relaxed(&q->next);
    return likely(g) && likely(atomic_exchange(&q->next, NULL)) ? g : NULL;
}

/* Returns false if `next` is taken. */
ALWAYS_INLINE bool gort__runq_put_next(struct runq *q, struct g *g) {
    if (load_relaxed(&q->next)) {
        return false;
    }
    /* Release: hands the G to the exchange in gort__runq_take_next(). */
    store_release(&q->next, g);
    return true;
}

/* For a thief: removes the older half of the ring, rounded up, but at most a batch. Returns how
 * many. */
static inline uint32_t gort__runq_grab(struct runq *q, struct g *out[RUNQ_BATCH]) {
    for (;;) {
        uint64_t head = load_acquire(&q->head);
        uint64_t count = (load_acquire(&q->tail) - head + 1) / 2;
        if (count > RUNQ_SLOTS / 2) {
            continue; /* head was out of date by the time tail was read */
        }
        count = count < RUNQ_BATCH ? count : RUNQ_BATCH;
        for (uint64_t i = 0; i < count; i++) {
            out[i] = load_relaxed(&q->slots[(head + i) % RUNQ_SLOTS]);
        }
        gort__racy();
        if (count == 0 || atomic_compare_exchange_strong(&q->head, &head, head + count)) {
            return (uint32_t)count;
        }
    }
}

#endif
