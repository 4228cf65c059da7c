/* rwmutex.c: a lock for many readers or one writer, who take turns.
 *
 * Writers queue on a mutex, so at most one at a time competes with the readers, through one word.
 * Each unlock is a single change of that word which also admits whoever is next: all the queued
 * readers after a writer, and the pending writer after the last reader. That change is its last
 * access, so a writer lets go of the mutex first, and its successor may find it still WRITING.
 *
 * Readers on many Ps would spend their time passing that word around. So when they have taken turns
 * at it for a while with no writer, the lock is SPREAD: it has a ticket, and they count themselves
 * in the table of readers.h. No writer is admitted until it has gathered those counts in again.
 *
 *     a reader                           gathering
 *     add one to its slot                clear the ticket
 *     read the ticket again              move each slot's count to the word
 *
 * Both are sequentially consistent, so a reader that finds the ticket unchanged will be counted.
 * Counts have no names, and an unlock takes away whichever it finds. A reader that finds the ticket
 * gone does the same to its slot. If nothing is left there, then the word has a count that is now
 * its own, so it holds the lock after all. */
#include "base/race.h"
#include "base/random.h"
#include "sched/state/held_locks.h"
#include "sync/mutex.h"
#include "sync/panic.h"
#include "sync/readers.h"
#include "sync/sharing.h"
#include "sync/waitq.h"

/* Two counts of 30 bits, and four flags. */
#define ACTIVE_READER UINT64_C(1)
#define QUEUED_READER (UINT64_C(1) << 30)
#define ACTIVE_READERS (QUEUED_READER - 1)
#define WRITING (UINT64_C(1) << 60)
#define PENDING (UINT64_C(1) << 61) /* a writer waits; cleared as it is admitted */
/* Flips as the queued readers are admitted, and cannot flip back until they have all left. */
#define TURN (UINT64_C(1) << 62)
#define SPREAD (UINT64_C(1) << 63)

/* Spreading and gathering cost about as much as moving the word between Ps this many times. */
enum { COST_OF_SPREADING = 16 };
enum { MOST_LOSSES = 5 }; /* beyond which gort__back_off() would give the core away */

struct rwmutex {
    gort_mutex writers;
    _Atomic uint64_t state;
    /* Nonzero while SPREAD. The two change under the lock of the waitq bucket of this address. */
    _Atomic uint64_t ticket;
    struct sharing sharing;           /* among readers, since the last writer */
    char readers_queue, writer_queue; /* only their addresses are used, as names */
} MAY_ALIAS;
_Static_assert(sizeof(struct rwmutex) <= sizeof(gort_rwmutex), "a lock must fit in its storage");

/* ---- Waiting ---- */

/* Waits until `flag` is no longer as it is in `before`. */
static NOINLINE void await_change(struct rwmutex *rw, uint64_t flag, uint64_t before) {
    bool reader = flag == TURN;
    const void *queue = reader ? &rw->readers_queue : &rw->writer_queue;
    /* Acquire: pairs with the unlock that admits us. */
    for (unsigned round = 0; gort__spin_for_lock(&round);) {
        if ((load_acquire(&rw->state) ^ before) & flag) {
            return;
        }
    }
    struct g *self = gort__enter_parking();
    for (;;) {
        gort__racy();
        struct waitq_bucket *bucket = gort__waitq_lock(queue);
        /* If that unlock is later than this, so is its wake(). */
        if ((load_acquire(&rw->state) ^ before) & flag) {
            gort__waitq_unlock(bucket);
            break;
        }
        self->waiter.pointer = reader ? &rw->writers : NULL; /* see gort__mutex_awaited_owner() */
        gort__waitq_join(bucket, self, queue, reader ? WAIT_RWMUTEX_RLOCK : WAIT_RWMUTEX_LOCK, 0,
                         NEVER);
        gort__waitq_unlock(bucket);
        gort__waitq_park_for_lock(self, rw, NEVER);
    }
    gort__leave(self);
}

static NOINLINE void wake(const void *queue) {
    struct g *self = gort__enter();
    gort__racy();
    struct g_list admitted = gort__waitq_claim_all(queue);
    gort__ready_owners(self, &admitted);
    gort__leave(self);
}

static uint64_t admitting_writer(uint64_t state) {
    bool is_next = (state & (PENDING | WRITING | SPREAD | ACTIVE_READERS)) == PENDING;
    return is_next ? state ^ (PENDING | WRITING) : state;
}

/* ---- Spreading and gathering ---- */

/* For a reader that holds the lock, so that no writer does. */
static NOINLINE void spread(struct rwmutex *rw) {
    store_relaxed(&rw->sharing.changes, 0);
    struct g *self = gort__enter();
    struct waitq_bucket *bucket = gort__waitq_lock(&rw->ticket);
    uint64_t state = load_relaxed(&rw->state);
    while (!(state & (PENDING | SPREAD))) {
        if (atomic_compare_exchange_weak(&rw->state, &state, state | SPREAD)) {
            gort__racy();
            atomic_store(&rw->ticket, gort__readers_new_ticket());
            break;
        }
    }
    gort__waitq_unlock(bucket);
    gort__leave(self);
}

/* It may admit the pending writer, but only if that is the caller: any other holds a count. */
static NOINLINE void gather(struct rwmutex *rw) {
    struct g *self = gort__enter();
    struct waitq_bucket *bucket = gort__waitq_lock(&rw->ticket);
    uint64_t ticket = atomic_exchange(&rw->ticket, 0);
    if (ticket) {
        gort__racy();
        uint64_t readers = gort__readers_collect(ticket);
        gort__racy();
        uint64_t state = load_relaxed(&rw->state);
        while (!atomic_compare_exchange_weak(&rw->state, &state,
                                             admitting_writer((state & ~SPREAD) + readers))) {
        }
    }
    gort__waitq_unlock(bucket);
    gort__leave(self);
}

/* ---- Readers ---- */

/* A goroutine may unlock on another P, so it remembers its row. Any row would be correct. */
ALWAYS_INLINE bool try_read_spread(struct rwmutex *rw, uint64_t ticket) {
    unsigned row = gort__user_number();
    struct m *m = gort__current_m();
    if (likely(m)) {
        load_relaxed(&m->g)->held_locks.read_row = (uint8_t)row;
    }
    gort__racy();
    if (!gort__readers_add(ticket, row)) {
        return false;
    }
    gort__racy();
    return likely(atomic_load(&rw->ticket) == ticket) || !gort__readers_remove(ticket, row);
}

ALWAYS_INLINE bool try_leave_spread(uint64_t ticket) {
    struct m *m = gort__current_m();
    gort__racy();
    return gort__readers_remove(ticket, likely(m) ? load_relaxed(&m->g)->held_locks.read_row
                                                  : gort__user_number());
}

/* Losing the word twice running shows at once that it is in demand. */
ALWAYS_INLINE bool try_read(struct rwmutex *rw) {
    for (unsigned losses = 0;; gort__back_off(&losses)) {
        uint64_t ticket = load_acquire(&rw->ticket);
        if (ticket && try_read_spread(rw, ticket)) {
            return true;
        }
        uint64_t state = load_relaxed(&rw->state);
        if (unlikely(state & (WRITING | PENDING))) {
            return false;
        }
        if (likely(atomic_compare_exchange_strong(&rw->state, &state, state + ACTIVE_READER))) {
            if (!(state & SPREAD) &&
                (losses >= 2 ||
                 gort__sharing_note(&rw->sharing, gort__user_number(), COST_OF_SPREADING))) {
                spread(rw);
            }
            return true;
        }
        losses = losses > MOST_LOSSES ? MOST_LOSSES : losses;
    }
}

/* A reader that is not yet counted does not slow a short write by taking the word from it. */
static NOINLINE void read_after_writer(struct rwmutex *rw) {
    for (unsigned round = 0; gort__spin_for_lock(&round);) {
        if (try_read(rw)) {
            return;
        }
    }
    uint64_t state = load_relaxed(&rw->state);
    while (!atomic_compare_exchange_weak(
        &rw->state, &state,
        state + ((state & (WRITING | PENDING)) ? QUEUED_READER : ACTIVE_READER))) {
    }
    if (state & (WRITING | PENDING)) {
        await_change(rw, TURN, state);
    }
}

void gort_rwmutex_rlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__checkpoint();
    gort__held_locks_add(rw, 1);
    if (unlikely(!try_read(rw))) {
        read_after_writer(rw);
    }
    gort__race_acquire(&rw->readers_queue);
}

bool gort_rwmutex_tryrlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__held_locks_add(rw, 1);
    if (!try_read(rw)) {
        gort__held_locks_remove(rw, 1);
        return false;
    }
    gort__race_acquire(&rw->readers_queue);
    return true;
}

ALWAYS_INLINE void leave_word(struct rwmutex *rw) {
    uint64_t state = load_relaxed(&rw->state);
    uint64_t after;
    do {
        while (unlikely(!(state & ACTIVE_READERS))) {
            if (!(state & SPREAD)) {
                gort__misuse("gort_rwmutex_runlock of a lock that no reader holds");
            }
            gather(rw);
            state = load_relaxed(&rw->state);
        }
        after = admitting_writer(state - ACTIVE_READER);
    } while (!atomic_compare_exchange_weak(&rw->state, &state, after));
    if (unlikely(after & WRITING)) {
        wake(&rw->writer_queue);
    }
}

void gort_rwmutex_runlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__race_release(&rw->writer_queue);
    uint64_t ticket = load_relaxed(&rw->ticket);
    if (!ticket || !try_leave_spread(ticket)) {
        leave_word(rw);
    }
    gort__held_locks_remove(rw, 1);
}

/* ---- Writers ---- */

ALWAYS_INLINE void note_writing(struct rwmutex *rw) {
    store_relaxed(&rw->sharing.changes, 0);
    gort__race_acquire(&rw->readers_queue);
    gort__race_acquire(&rw->writer_queue);
}

void gort_rwmutex_lock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    gort__mutex_lock(&rw->writers, WAIT_RWMUTEX_LOCK);
    uint64_t state = load_relaxed(&rw->state);
    uint64_t after;
    do {
        after = admitting_writer(state | PENDING);
    } while (!atomic_compare_exchange_weak(&rw->state, &state, after));
    if (after & SPREAD) {
        gather(rw);
    }
    if (after & load_acquire(&rw->state) & PENDING) {
        await_change(rw, PENDING, after);
    }
    note_writing(rw);
}

bool gort_rwmutex_trylock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    if (!gort_mutex_trylock(&rw->writers)) {
        return false;
    }
    if (load_relaxed(&rw->state) & SPREAD) {
        gather(rw);
    }
    uint64_t unheld = load_relaxed(&rw->state) & TURN;
    if (!atomic_compare_exchange_strong(&rw->state, &unheld, unheld | WRITING)) {
        gort_mutex_unlock(&rw->writers);
        return false;
    }
    note_writing(rw);
    return true;
}

void gort_rwmutex_unlock(gort_rwmutex *m) {
    struct rwmutex *rw = (struct rwmutex *)m;
    if (unlikely((load_relaxed(&rw->state) & (WRITING | PENDING)) != WRITING)) {
        gort__misuse("gort_rwmutex_unlock of a lock that no writer holds");
    }
    gort__race_release(&rw->readers_queue);
    gort__held_locks_add(rw, 1); /* the mutex's hold ends too soon */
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
    gort__held_locks_remove(rw, 1);
}
