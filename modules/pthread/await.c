/* await.c: waiting for an object that has no room for a gort_cond, or that may be freed as soon as
 * it has changed. The waiters are in a table, by address.
 *
 * No wake-up is lost. A waiter adds to `waiting` and then makes its attempt. A waker makes its
 * change and then adds zero to `waiting`. If the waker's addition is the first, the waiter's
 * acquires the change. Otherwise the waker sees the waiter, and takes the lock, which that one
 * holds until it sleeps. */
#include "internal.h"

enum { BUCKET_BITS = 10, CACHE_LINE = 64 };

static struct bucket {
    _Alignas(CACHE_LINE) gort_mutex lock;
    gort_cond changed;
    _Atomic size_t waiting; /* changes under the lock */
    const void *address;    /* what they all wait for, or NULL if they may differ */
} buckets[1 << BUCKET_BITS];

/* A simulated run must not depend on addresses. */
static struct bucket *bucket_of(const void *address) {
    uint64_t hash = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);
    return &buckets[gort__pthread_is_simulated() ? 0 : hash >> (64 - BUCKET_BITS)];
}

void gort__pthread_restore_context(void *ctx) {
    gort_ctx_swap(ctx);
}

int gort__pthread_await(const void *address, bool (*attempt)(void *object), void *object,
                        struct limit limit) {
    checkpoint_lazily();
    if (attempt(object)) {
        return 0;
    }
    if (!gort__pthread_limit_is_valid(limit)) {
        return EINVAL;
    }
    WITHOUT_CONTEXT;
    struct bucket *bucket = bucket_of(address);
    gort_mutex_lock(&bucket->lock);
    bool is_first = atomic_fetch_add(&bucket->waiting, 1) == 0;
    bucket->address = is_first || bucket->address == address ? address : NULL;
    bool succeeded;
    while (!(succeeded = attempt(object)) && !gort__pthread_has_passed(limit)) {
        gort_cond_wait(&bucket->changed, &bucket->lock, gort__pthread_deadline(limit));
    }
    atomic_fetch_sub(&bucket->waiting, 1);
    gort_mutex_unlock(&bucket->lock);
    return succeeded ? 0 : ETIMEDOUT;
}

static void wake(struct bucket *bucket, const void *address, enum wake whom) {
    if (atomic_fetch_add(&bucket->waiting, 0) == 0 || gort__pthread_is_forked) {
        return;
    }
    gort_mutex_lock(&bucket->lock);
    if (bucket->address == address && whom == WAKE_ONE) {
        gort_cond_signal(&bucket->changed);
    } else if (bucket->address == address || !bucket->address || !address) {
        gort_cond_broadcast(&bucket->changed);
    }
    gort_mutex_unlock(&bucket->lock);
}

void gort__pthread_wake(const void *address, enum wake whom) {
    wake(bucket_of(address), address, whom);
}

void gort__pthread_wake_everyone(void) {
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++) {
        wake(&buckets[i], NULL, WAKE_ALL);
    }
}
