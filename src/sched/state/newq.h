/* newq.h: a P's unstarted goroutines.
 *
 * The owner starts the newest, and thieves take the oldest. A fork-join tree is then walked depth
 * first, on a few warm stacks, while a thief gets a large subtree. tick.c sees to it that the
 * oldest do not starve.
 *
 * Owner:     only the P's owner moves tail, taking the lock only when it may have met a thief.
 *            Only a holder of the lock moves head.
 * Protocol:  each side moves its own end and then reads the other's, all sequentially consistent,
 *            so when both want the same seed at least one of them notices, and backs off. (Frigo,
 *            Leiserson and Randall, PLDI 1998, here taking several at once.)
 * Invariant: tail - freed <= SEEDQ_SLOTS, and freed <= head. */
#ifndef GORT_SCHED_STATE_NEWQ_H
#define GORT_SCHED_STATE_NEWQ_H

#include "base/lock.h"
#include "base/random.h"
#include "sched/state/newg.h"

enum { SEEDQ_SLOTS = 256, SEED_BATCH = SEEDQ_SLOTS / 2 };

struct seedq {
    OWN_CACHE_LINE _Atomic int64_t head;
    _Atomic int64_t tail;
    _Atomic int64_t freed; /* follows head, once the seeds before it have been copied out */
    struct lock lock;
    struct seed slots[SEEDQ_SLOTS];
};

/* May be off, even negative, while a removal is under way. */
static inline int64_t gort__seedq_count(const struct seedq *q) {
    return load_relaxed(&q->tail) - load_relaxed(&q->head);
}

static inline struct seed *gort__seedq_slot(struct seedq *q, int64_t index) {
    return &q->slots[(uint64_t)index % SEEDQ_SLOTS];
}

/* How many more the owner may push. Acquire: a thief has finished reading the freed slots. */
static inline int64_t gort__seedq_room(const struct seedq *q) {
    return SEEDQ_SLOTS - (load_relaxed(&q->tail) - load_acquire(&q->freed));
}

/* A push in two steps: the owner fills the vacancy, and then publishes it. */
ALWAYS_INLINE struct seed *gort__seedq_vacancy(struct seedq *q) {
    GORT_ASSERT(gort__seedq_room(q) > 0);
    return gort__seedq_slot(q, load_relaxed(&q->tail));
}

ALWAYS_INLINE void gort__seedq_publish(struct seedq *q) {
    /* Release: hands the seed to the load of tail in gort__seedq_grab(). */
    add_owned(&q->tail, 1);
}

ALWAYS_INLINE void gort__seedq_push(struct seedq *q, const struct seed *seed) {
    *gort__seedq_vacancy(q) = *seed;
    gort__seedq_publish(q);
}

const struct seed *gort__seedq_pop_contended(struct seedq *q);

/* Removes the newest, or returns NULL. The seed stays where it is until the next push. */
ALWAYS_INLINE const struct seed *gort__seedq_pop(struct seedq *q) {
    int64_t newest = load_relaxed(&q->tail) - 1;
    /* Not head: a thief may have moved that only to find that it must move it back. */
    if (newest < load_relaxed(&q->freed)) {
        return NULL;
    }
    atomic_exchange(&q->tail, newest);
    gort__racy();
    if (unlikely(atomic_load(&q->head) > newest)) {
        return gort__seedq_pop_contended(q);
    }
    return gort__seedq_slot(q, newest);
}

/* For the owner or a thief: removes the older half, rounded up, but at most `most`. */
uint32_t gort__seedq_grab(struct seedq *q, struct seed *out, uint32_t most);

#endif
