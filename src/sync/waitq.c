/* waitq.c: each address with waiters has a ring of them, linked through g->waiter. The first of
 * each ring is also in its bucket's chain, so a long queue costs other addresses nothing. */
#include "sync/waitq.h"

#include "sched/state/held_locks.h"

struct waitq_bucket gort__waitq_buckets[WAITQ_BUCKET_COUNT];

_Atomic waitq_observer_fn gort__waitq_observer;

ALWAYS_INLINE void observe(const struct waitq_bucket *bucket, const void *address,
                           const struct g *first, enum wait_reason reason, int change) {
    if (gort__observed_by(OBSERVER_WAITQS)) {
        load_acquire (&gort__waitq_observer)((size_t)(bucket - gort__waitq_buckets), address, first,
                                             reason, change);
    }
}

/* Returns what points to the first waiter for the address, or to NULL. */
static struct g **find(struct waitq_bucket *bucket, const void *address) {
    GORT_ASSERT(gort__lock_held(&bucket->lock, RANK_WAITQ));
    struct g **head = &bucket->heads;
    while (*head && (*head)->waitq.address != address) {
        head = &(*head)->waitq.next;
    }
    return head;
}

static void leave(struct g **head, struct g *g) {
    struct link *link = &g->waiter.link;
    if (link->next == link) {
        *head = g->waitq.next;
    } else {
        link->previous->next = link->next;
        link->next->previous = link->previous;
        if (*head == g) {
            *head = CONTAINER_OF(link->next, struct g, waiter.link);
            (*head)->waitq.next = g->waitq.next;
        }
    }
    g->waiter.g = NULL;
}

void gort__waitq_join(struct waitq_bucket *bucket, struct g *self, const void *address,
                      enum wait_reason reason, unsigned flags, int64_t deadline) {
    struct g **head = find(bucket, address);
    observe(bucket, address, *head, reason, 1);
    struct link *link = &self->waiter.link;
    self->waiter.g = self;
    self->waitq.address = address;
    self->waitq.next = *head ? (*head)->waitq.next : NULL;
    if (*head) {
        struct link *first = &(*head)->waiter.link;
        *link = (struct link){first, first->previous};
        first->previous->next = link;
        first->previous = link;
    } else {
        *link = (struct link){link, link};
    }
    if (!*head || (flags & WAITQ_FRONT)) {
        *head = self;
    }
    gort__wait_begin(self, reason, flags, deadline);
}

int gort__waitq_park(struct g *self, int64_t deadline) {
    int result = gort__park(self, deadline);
    if (unlikely(result == -ETIMEDOUT || result == -ECANCELED)) {
        struct waitq_bucket *bucket = gort__waitq_lock(self->waitq.address);
        if (self->waiter.g) {
            leave(find(bucket, self->waitq.address), self);
        }
        gort__waitq_unlock(bucket);
    }
    return result;
}

int gort__waitq_park_for_lock(struct g *self, const void *lock, int64_t deadline) {
    _Atomic uint64_t *count = gort__lock_wait_begin(self, lock);
    int result = gort__waitq_park(self, deadline);
    gort__lock_wait_end(count);
    return result;
}

ALWAYS_INLINE struct g *claim(struct waitq_bucket *bucket, const void *address) {
    struct g **head = find(bucket, address);
    while (*head && (*head)->waitq.address == address) {
        struct g *g = *head;
        observe(bucket, address, g, g->reason, -1);
        leave(head, g);
        if (gort__wait_claim(g)) {
            return g;
        }
    }
    return NULL;
}

struct g *gort__waitq_claim(struct waitq_bucket *bucket, const void *address) {
    return claim(bucket, address);
}

bool gort__waitq_is_empty(struct waitq_bucket *bucket, const void *address) {
    return !*find(bucket, address);
}

int gort__waitq_wait(struct g *self, const _Atomic uint64_t *word, uint64_t expected,
                     enum wait_reason reason, unsigned flags, int64_t deadline) {
    struct waitq_bucket *bucket = gort__waitq_lock(word);
    if (atomic_load(word) != expected) {
        gort__waitq_unlock(bucket);
        return 0;
    }
    gort__waitq_join(bucket, self, word, reason, flags, deadline);
    gort__waitq_unlock(bucket);
    return gort__waitq_park(self, deadline);
}

ALWAYS_INLINE struct g_list claim_all(const void *address) {
    struct g_list claimed = {0};
    struct waitq_bucket *bucket = gort__waitq_lock(address);
    for (struct g *g; (g = claim(bucket, address));) {
        gort__g_list_append(&claimed, g);
    }
    gort__waitq_unlock(bucket);
    return claimed;
}

struct g_list gort__waitq_claim_all(const void *address) {
    return claim_all(address);
}

void gort__ready_owners(struct g *self, struct g_list *owners) {
    for (struct g *g; (g = gort__g_list_take(owners));) {
        gort__ready_owner(self, g);
    }
}

void gort__waitq_wake_all(struct g *self, const void *address) {
    struct g_list woken = claim_all(address);
    if (woken.count == 1) {
        gort__ready(self, woken.first);
    } else {
        gort__ready_all(self, &woken);
    }
}
