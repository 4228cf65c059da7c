/* waitq.h: queues of waiters, found by an address.
 *
 * Locks and wait groups keep their waiters here rather than in themselves. The address is only a
 * name and is never read, so a waker may use it after the object has been freed. If the memory has
 * become another such object, that one's waiters are woken for nothing, so waiters check again.
 *
 * Everything here is called inside the runtime. */
#ifndef GORT_SYNC_WAITQ_H
#define GORT_SYNC_WAITQ_H

#include "sched/goroutine/park.h"

struct waitq_bucket {
    struct lock lock;
    struct g *heads;
};

enum { WAITQ_BUCKET_BITS = 14, WAITQ_BUCKET_COUNT = 1 << WAITQ_BUCKET_BITS };
extern INTERNAL struct waitq_bucket gort__waitq_buckets[WAITQ_BUCKET_COUNT];

/* Set before OBSERVER_WAITQS. It is called under the lock of the bucket with that number, just
 * before a waiter joins (1) or is claimed (-1). `first` heads the queue, or is NULL. */
typedef void (*waitq_observer_fn)(size_t bucket, const void *address, const struct g *first,
                                  enum wait_reason reason, int change);
extern INTERNAL _Atomic waitq_observer_fn gort__waitq_observer;

/* While the bucket is locked, nobody joins or leaves the address's queue. */
ALWAYS_INLINE struct waitq_bucket *gort__waitq_lock(const void *address) {
    uint64_t hash = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);
    struct waitq_bucket *bucket = &gort__waitq_buckets[hash >> (64 - WAITQ_BUCKET_BITS)];
    gort__lock(&bucket->lock, RANK_WAITQ);
    return bucket;
}

ALWAYS_INLINE void gort__waitq_unlock(struct waitq_bucket *bucket) {
    gort__unlock(&bucket->lock, RANK_WAITQ);
}

enum { WAITQ_FRONT = 4 }; /* beside enum wait_flags: join the queue at its front */

/* Joins the queue and begins the wait, under the lock. self->waiter.word is the caller's. */
void gort__waitq_join(struct waitq_bucket *bucket, struct g *self, const void *address,
                      enum wait_reason reason, unsigned flags, int64_t deadline);
/* After joining and unlocking: parks, and leaves the queue. Returns what gort__park() does. */
int gort__waitq_park(struct g *self, int64_t deadline);

/* The same for a waiter for a lock, whose holders it then counts as being waited for
 * (held_locks.h). */
int gort__waitq_park_for_lock(struct g *self, const void *lock, int64_t deadline);

/* Under the lock: claims the first waiter, or returns NULL. */
struct g *gort__waitq_claim(struct waitq_bucket *bucket, const void *address);
/* Under the lock. A waiter that has timed out counts until it has left. */
bool gort__waitq_is_empty(struct waitq_bucket *bucket, const void *address);

/* These three do their own locking. */

/* Parks if *word is still `expected`, and returns what gort__park() does. Otherwise returns 0. */
int gort__waitq_wait(struct g *self, const _Atomic uint64_t *word, uint64_t expected,
                     enum wait_reason reason, unsigned flags, int64_t deadline);
struct g_list gort__waitq_claim_all(const void *address);
void gort__waitq_wake_all(struct g *self, const void *address);

/* gort__ready_owner() for each G of a list, which it empties. */
void gort__ready_owners(struct g *self, struct g_list *owners);

#endif
