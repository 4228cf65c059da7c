/* rwmutex.c: a lock for many readers or one writer, who take turns.
 *
 * Writers queue on a mutex, so at most one at a time competes with the readers, through one word.
 * Each unlock is a single change of that word which also admits whoever is next: all the queued
 * readers after a writer, and the pending writer after the last reader. That change is its last
 * access, so a writer lets go of the mutex first, and its successor may find it still WRITING. */
#include "base/race.h"
#include "base/random.h"
#include "sync/mutex.h"
#include "sync/panic.h"
#include "sync/waitq.h"

/* Two counts of 30 bits, and three flags. */
#define ACTIVE_READER UINT64_C(1)
#define QUEUED_READER (UINT64_C(1) << 30)
#define ACTIVE_READERS (QUEUED_READER - 1)
#define WRITING (UINT64_C(1) << 60)
#define PENDING (UINT64_C(1) << 61) /* a writer waits; cleared as it is admitted */
/* Flips as the queued readers are admitted, and cannot flip back until they have all left. */
#define TURN (UINT64_C(1) << 62)

struct rwmutex {
    gort_mutex writers;
    _Atomic uint64_t state;
    uint64_t readers_queue, writer_queue; /* only their addresses are used, as names */
} MAY_ALIAS;
_Static_assert(sizeof(struct rwmutex) <= sizeof(gort_rwmutex), "a lock must fit in its storage");

/* Waits until `flag` is no longer as it is in `before`. */
static NOINLINE void await_change(struct rwmutex *rw, uint64_t flag, uint64_t before) {
    bool reader = flag == TURN;
    const void *queue = reader ? &rw->readers_queue : &rw->writer_queue;
    struct g *self = gort__enter_parking();
    for (;;) {
        gort__racy();
        struct waitq_bucket *bucket = gort__waitq_lock(queue);
        /* Acquire: pairs with the unlock that admits us. If that is later, so is its wake(). */
        if ((load_acquire(&rw->state) ^ before) & flag) {
            gort__waitq_unlock(bucket);
            break;
        }
        self->waiter.pointer = reader ? &rw->writers : NULL; /* see gort__mutex_awaited_owner() */
        gort__waitq_join(bucket, self, queue, reader ? WAIT_RWMUTEX_RLOCK : WAIT_RWMUTEX_LOCK, 0,
                         NEVER);
        gort__waitq_unlock(bucket);
        gort__waitq_park(self, NEVER);
    }
    gort__leave(self);
}

static NOINLINE void wake(const void *queue) {
    struct g *self = gort__enter();
    gort__racy();
    gort__waitq_wake_all(self, queue);
    gort__leave(self);
}

static uint64_t admitting_writer(uint64_t state) {
    return (state & (PENDING | WRITING | ACTIVE_READERS)) == PENDING ? state ^ (PENDING | WRITING)
                                                                     : state;
}

void gort_rwmutex_rlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__checkpoint();
    uint64_t state = load_relaxed(&rw->state);
    while (!atomic_compare_exchange_weak(
        &rw->state, &state,
        state + ((state & (WRITING | PENDING)) ? QUEUED_READER : ACTIVE_READER))) {
    }
    if (unlikely(state & (WRITING | PENDING))) {
        await_change(rw, TURN, state);
    }
    gort__race_acquire(&rw->readers_queue);
}

bool gort_rwmutex_tryrlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    uint64_t state = load_relaxed(&rw->state);
    do {
        if (state & (WRITING | PENDING)) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&rw->state, &state, state + ACTIVE_READER));
    gort__race_acquire(&rw->readers_queue);
    return true;
}

void gort_rwmutex_runlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__race_release(&rw->writer_queue);
    uint64_t state = load_relaxed(&rw->state);
    uint64_t after;
    do {
        if (unlikely(!(state & ACTIVE_READERS))) {
            gort__misuse("gort_rwmutex_runlock of a lock that no reader holds");
        }
        after = admitting_writer(state - ACTIVE_READER);
    } while (!atomic_compare_exchange_weak(&rw->state, &state, after));
    if (unlikely(after & WRITING)) {
        wake(&rw->writer_queue);
    }
}

void gort_rwmutex_lock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__mutex_lock(&rw->writers, WAIT_RWMUTEX_LOCK);
    uint64_t state = load_relaxed(&rw->state);
    uint64_t after;
    do {
        after = admitting_writer(state | PENDING);
    } while (!atomic_compare_exchange_weak(&rw->state, &state, after));
    if (after & PENDING) {
        await_change(rw, PENDING, after);
    }
    gort__race_acquire(&rw->readers_queue);
    gort__race_acquire(&rw->writer_queue);
}

bool gort_rwmutex_trylock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    if (!gort_mutex_trylock(&rw->writers)) {
        return false;
    }
    uint64_t unheld = load_relaxed(&rw->state) & TURN;
    if (!atomic_compare_exchange_strong(&rw->state, &unheld, unheld | WRITING)) {
        gort_mutex_unlock(&rw->writers);
        return false;
    }
    gort__race_acquire(&rw->readers_queue);
    gort__race_acquire(&rw->writer_queue);
    return true;
}

void gort_rwmutex_unlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    if (unlikely((load_relaxed(&rw->state) & (WRITING | PENDING)) != WRITING)) {
        gort__misuse("gort_rwmutex_unlock of a lock that no writer holds");
    }
    gort__race_release(&rw->readers_queue);
    gort_mutex_unlock(&rw->writers);
    gort__racy();
    uint64_t state = load_relaxed(&rw->state);
    uint64_t after;
    do {
        uint64_t readers = (state / QUEUED_READER) & ACTIVE_READERS;
        after = admitting_writer(((state & (PENDING | TURN)) ^ TURN) | readers);
    } while (!atomic_compare_exchange_weak(&rw->state, &state, after));
    if (after & ACTIVE_READERS) {
        wake(&rw->readers_queue);
    } else if (after & WRITING) {
        wake(&rw->writer_queue);
    }
}
