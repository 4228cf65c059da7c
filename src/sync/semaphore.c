/* semaphore.c: units that are taken and given back, in order of arrival.
 *
 * While nobody waits, one word holds the free units. The first to wait sets AWAITED in it, and from
 * then on a release grants its units straight to the waiters that they are enough for. Were each
 * to wake and take its own, they would do so one after another, however many Ps there are.
 *
 * With a lock on the queue, callers on many Ps would spend their time waiting for each other. So
 * one caller at a time is SERVING the queue, and the others leave their part to it. A release puts
 * its units in the pool, and a waiter pushes itself on the stack of arrivals, which the server
 * moves to the queue when that runs out.
 *
 * Invariants: Only the server sets and clears AWAITED, and opens and closes the arrivals.
 *             It stops only by a change of the pool that shows it has seen every unit.
 *             With no server, either the pool is empty and the arrivals are closed, or the pool has
 *             all the free units and the first in the queue wants more, or is giving up. */
#include <stdlib.h>

#include "base/race.h"
#include "sched/goroutine/park.h"
#include "sched/state/held_locks.h"
#include "sync/overload.h"
#include "sync/waitq.h"

#define AWAITED (~(SIZE_MAX >> 1)) /* in `state`, which then has no units */
#define SERVING (~(SIZE_MAX >> 1)) /* in `pool` */

/* The gaps give each part cache lines of its own, wherever malloc puts the whole. */
struct gort_sema {
    size_t units;
    _Atomic size_t state;
    char first_gap[64];
    _Atomic size_t pool;
    char second_gap[64];
    struct list queue; /* the server's. Each waiter has the units that it wants in `word` */
    char third_gap[64];
    _Atomic(struct link *) arrivals; /* the newest first, or CLOSED */
};

static struct link closed;
#define CLOSED (&closed)

gort_sema *gort_sema_new(size_t units) {
    gort_sema *s = units < AWAITED ? malloc(sizeof *s) : NULL;
    if (s) {
        *s = (gort_sema){.units = units, .state = units, .arrivals = CLOSED};
    }
    return s;
}

/* Acquire: pairs with the end of serve(). */
static void await_no_server(const gort_sema *s) {
    for (unsigned round = 0; load_acquire(&s->pool) & SERVING;) {
        gort__back_off(&round);
    }
}

/* Units can be taken before the server that freed them has stopped. */
void gort_sema_free(gort_sema *s) {
    if (s) {
        await_no_server(s);
        free(s);
    }
}

/* ---- Serving the queue, inside the runtime ---- */

static void become_server(gort_sema *s) {
    while (atomic_fetch_or(&s->pool, SERVING) & SERVING) {
        await_no_server(s);
    }
}

/* While they are open. Acquire: pairs with try_arrive(). */
static void queue_arrivals(gort_sema *s) {
    struct list arrived = {0};
    for (struct link *link = atomic_exchange(&s->arrivals, NULL), *older; link; link = older) {
        older = link->next;
        gort__list_prepend(&arrived, link);
    }
    gort__list_splice(&s->queue, &arrived);
}

/* For an empty queue. If nobody has arrived either, the free units go back into `state`. */
static void advance(gort_sema *s, size_t *free_units) {
    struct link *newest = NULL;
    if (!atomic_compare_exchange_strong(&s->arrivals, &newest, CLOSED) && newest != CLOSED) {
        queue_arrivals(s);
        return;
    }
    gort__racy();
    /* This clears AWAITED if it is set. Release: as in try_give(). */
    atomic_fetch_add(&s->state, *free_units - (load_relaxed(&s->state) & AWAITED));
    *free_units = 0;
}

static void grant(gort_sema *s, size_t *free_units, struct g_list *granted) {
    for (;;) {
        if (!s->queue.first) {
            advance(s, free_units);
        }
        struct waiter *waiter = (struct waiter *)s->queue.first;
        /* Each wants at least one, so with none left there is no need to fetch the next. */
        if (!waiter || *free_units == 0 || waiter->word > *free_units) {
            return;
        }
        struct g *g = waiter->g;
        gort__waiters_remove(&s->queue, waiter);
        if (gort__wait_claim(g)) {
            *free_units -= waiter->word;
            gort__g_list_append(granted, g);
        }
    }
}

/* For the server, who has `extra` units beside those in the pool. It cannot be kept for ever, since
 * those that it grants units to release none until it has stopped. */
static void serve(struct g *self, gort_sema *s, size_t extra) {
    struct g_list granted = {0};
    size_t free_units = extra;
    size_t counted = SERVING; /* the pool, as far as `free_units` includes it */
    size_t pool = load_acquire(&s->pool);
    do {
        free_units += pool - counted;
        counted = pool;
        grant(s, &free_units, &granted);
        gort__racy();
    } while (!atomic_compare_exchange_strong(&s->pool, &pool, free_units));
    gort__ready_owners(self, &granted);
}

/* ---- Acquiring ---- */

/* Acquire: pairs with the release in try_give() or advance(). */
ALWAYS_INLINE bool try_take(gort_sema *s, size_t n) {
    for (size_t state = load_relaxed(&s->state); !(state & AWAITED) && state >= n;) {
        if (atomic_compare_exchange_weak(&s->state, &state, state - n)) {
            return true;
        }
    }
    return false;
}

/* A release that has returned may have left its units to a server. */
static NOINLINE int try_take_again(gort_sema *s, size_t n) {
    await_no_server(s);
    return try_take(s, n) ? 0 : -EAGAIN;
}

/* Fails if the arrivals are closed. As in give_to_waiters(), the first exchange is a guess. */
static bool try_arrive(gort_sema *s, struct link *link) {
    for (struct link *newest = NULL; newest != CLOSED;) {
        link->next = newest;
        if (atomic_compare_exchange_weak(&s->arrivals, &newest, link)) {
            return true;
        }
    }
    return false;
}

/* The first to wait serves the queue itself, since there may be enough for it by now. */
static void join_queue(struct g *self, gort_sema *s) {
    gort__racy();
    if (likely(try_arrive(s, &self->waiter.link))) {
        return;
    }
    become_server(s);
    size_t unclaimed = 0;
    if (!try_arrive(s, &self->waiter.link)) {
        gort__list_append(&s->queue, &self->waiter.link);
        unclaimed = atomic_exchange(&s->state, AWAITED);
        store_relaxed(&s->arrivals, NULL);
    }
    serve(self, s, unclaimed);
}

/* Those behind a waiter that gives up may want less than it did. */
static void give_up(struct g *self, gort_sema *s) {
    become_server(s);
    if (self->waiter.g) { /* otherwise a server has passed over it */
        queue_arrivals(s);
        gort__waiters_remove(&s->queue, &self->waiter);
    }
    serve(self, s, 0);
}

/* Units are often released by a goroutine that did not take them. An odd name shares its class with
 * no other kind of lock, so that this cannot erase the entry of one that it does hold. */
static const void *name_of(const gort_sema *s) {
    return (const char *)s + 1;
}

static NOINLINE int await_units(gort_sema *s, size_t n, int64_t deadline) {
    struct g *self = gort__enter_parking();
    self->waiter.g = self;
    self->waiter.word = n;
    gort__wait_begin(self, WAIT_SEMA, WAIT_CANCELS, deadline);
    join_queue(self, s);
    _Atomic uint64_t *count = gort__lock_wait_begin(self, name_of(s));
    int error = gort__park(self, deadline);
    gort__lock_wait_end(count);
    if (error) {
        give_up(self, s);
    }
    gort__leave(self);
    return error;
}

int gort_sema_acquire(gort_sema *s, size_t n, gort_time deadline) {
    bool may_wait = deadline.ns != NO_WAIT;
    if (n > s->units) {
        return -EINVAL;
    }
    if (may_wait) {
        gort__checkpoint();
        if (gort_ctx_error(gort__self()->ctx) != 0) {
            return -ECANCELED;
        }
    }
    if (n == 0) {
        return 0;
    }
    gort__held_locks_add(name_of(s), n);
    int error = 0;
    if (unlikely(!try_take(s, n))) {
        error = may_wait ? await_units(s, n, deadline.ns) : try_take_again(s, n);
    } else if (may_wait) {
        gort__job_begin(s, deadline.ns);
    }
    if (error) {
        gort__held_locks_remove(name_of(s), n);
    } else {
        gort__race_acquire(s);
    }
    return error;
}

/* ---- Releasing ---- */

static NORETURN void refuse(size_t n, size_t taken) {
    gort_panic("gort_sema_release: %zu units given back, but only %zu are taken", n, taken);
}

/* Fails if anybody is waiting. Release: publishes what was done under the units. */
ALWAYS_INLINE bool try_give(gort_sema *s, size_t n) {
    for (size_t state = load_relaxed(&s->state); !(state & AWAITED);) {
        if (unlikely(n > s->units - state)) {
            refuse(n, s->units - state);
        }
        if (atomic_compare_exchange_weak(&s->state, &state, state + n)) {
            return true;
        }
    }
    return false;
}

/* The first exchange is a guess, since a load would fetch the line only to have to fetch it again.
 */
static NOINLINE void give_to_waiters(gort_sema *s, size_t n) {
    struct g *self = gort__enter();
    gort__racy();
    size_t pool = 0;
    do {
        size_t taken = s->units - (pool & ~SERVING);
        if (unlikely(n > taken)) {
            gort__leave(self);
            refuse(n, taken);
        }
    } while (!atomic_compare_exchange_weak(&s->pool, &pool, (pool + n) | SERVING));
    if (!(pool & SERVING)) {
        serve(self, s, 0);
    }
    gort__leave(self);
}

void gort_sema_release(gort_sema *s, size_t n) {
    if (n == 0) {
        return;
    }
    gort__race_release(s);
    if (unlikely(!try_give(s, n))) {
        give_to_waiters(s, n);
    }
    gort__held_locks_remove(name_of(s), n);
    gort__job_end(s);
}
