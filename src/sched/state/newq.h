/* newq.h: a P's unstarted goroutines.
 *
 * The owner starts the newest, and thieves take the oldest. A fork-join tree is then walked depth
 * first, on a few warm stacks, while a thief gets a large subtree. policy/share.c sees to it that
 * the oldest do not starve.
 *
 * Owner:     only the P's owner moves tail, taking the lock only when it may have met a thief.
 *            Only a holder of the lock moves head.
 * Protocol:  each side moves its own end and then reads the other's, all sequentially consistent,
 *            so when both want the same newg at least one of them notices, and backs off. (Frigo,
 *            Leiserson and Randall, PLDI 1998, here taking several at once.)
 * Invariant: tail - freed <= NEWQ_SLOTS, and freed <= head. */
#ifndef GORT_SCHED_STATE_NEWQ_H
#define GORT_SCHED_STATE_NEWQ_H

#include "base/lock.h"
#include "base/random.h"
#include "sched/state/newg.h"

enum { NEWQ_SLOTS = 256, NEWG_BATCH = NEWQ_SLOTS / 2 };

struct newq {
    OWN_CACHE_LINE _Atomic int64_t head;
    _Atomic int64_t tail;
    _Atomic int64_t freed; /* follows head, once the newgs before it have been copied out */
    struct lock lock;
    OWN_CACHE_LINE struct newg slots[NEWQ_SLOTS]; /* each fills one */
};

/* May be off, even negative, while a removal is under way. */
static inline int64_t gort__newq_count(const struct newq *q) {
    return load_relaxed(&q->tail) - load_relaxed(&q->head);
}

static inline struct newg *gort__newq_slot(struct newq *q, int64_t index) {
    return &q->slots[(uint64_t)index % NEWQ_SLOTS];
}

/* How many more the owner may push. Acquire: a thief has finished reading the freed slots. */
static inline int64_t gort__newq_room(const struct newq *q) {
    return NEWQ_SLOTS - (load_relaxed(&q->tail) - load_acquire(&q->freed));
}

/* A push in two steps: the owner fills the vacancy, and then publishes it. */
ALWAYS_INLINE struct newg *gort__newq_vacancy(struct newq *q) {
    GORT_ASSERT(gort__newq_room(q) > 0);
    return gort__newq_slot(q, load_relaxed(&q->tail));
}

ALWAYS_INLINE void gort__newq_publish(struct newq *q) {
    /* Release: hands the newg to the load of tail in gort__newq_grab(). */
    add_owned(&q->tail, 1);
}

ALWAYS_INLINE void gort__newq_push(struct newq *q, const struct newg *newg) {
    *gort__newq_vacancy(q) = *newg;
    gort__newq_publish(q);
}

const struct newg *gort__newq_pop_contended(struct newq *q);

/* Removes the newest, or returns NULL. The newg stays where it is until the next push. */
ALWAYS_INLINE const struct newg *gort__newq_pop(struct newq *q) {
    int64_t newest = load_relaxed(&q->tail) - 1;
    /* Not head: a thief may have moved that only to find that it must move it back. */
    if (newest < load_relaxed(&q->freed)) {
        return NULL;
    }
    atomic_exchange(&q->tail, newest);
    gort__racy();
    if (unlikely(atomic_load(&q->head) > newest)) {
        return gort__newq_pop_contended(q);
    }
    return gort__newq_slot(q, newest);
}

/* Removes the older half, rounded up, but at most `most`. A thief takes fewer if the policy says
 * that the rest do not belong with the oldest. */
uint32_t gort__newq_grab(struct newq *q, struct newg *out, uint32_t most, bool is_thief);

#endif
