/* semaphore.c: units that are taken and given back, in order of arrival.
 *
 * While nobody waits, one word holds the free units. The first to wait sets AWAITED in it, and from
 * then on a release grants its units straight to the waiters that they are enough for. Were each
 * to wake and take its own, they would do so one after another, however many Ps there are.
 *
 * One caller at a time is SERVING the front of the queue. A release does not wait to be that one:
 * it puts its units in the pool, and if there is a server already, leaves them to it. With a lock
 * there, releases on many Ps spend their time waiting for each other. Waiters join at the back,
 * which has a lock of its own. When the front runs out, the back becomes the front.
 *
 * Invariants: AWAITED changes only while serving, and under the back's lock.
 *             A server stops only by a change of the pool that shows it has seen every unit.
 *             With no server, either the pool is empty and nobody waits, or the pool has all the
 *             free units and the first waiter wants more than that, or is giving up. */
#include <stdlib.h>

#include "base/race.h"
#include "sched/goroutine/park.h"
#include "sched/state/holds.h"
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
    struct list front; /* the server's. Each waiter has the units that it wants in `word` */
    char third_gap[64];
    struct lock back_lock;
    struct list back;
};

gort_sema *gort_sema_new(size_t units) {
    gort_sema *s = units < AWAITED ? malloc(sizeof *s) : NULL;
    if (s) {
        *s = (gort_sema){.units = units, .state = units};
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

/* Moves the back's waiters to the front. If there are none, the free units go back into `state`. */
static void advance(gort_sema *s, size_t *free_units) {
    gort__lock(&s->back_lock, RANK_WAITQ);
    gort__list_splice(&s->front, &s->back);
    if (!s->front.first) {
        /* This clears AWAITED if it is set. Release: as in try_give(). */
        atomic_fetch_add(&s->state, *free_units - (load_relaxed(&s->state) & AWAITED));
        *free_units = 0;
    }
    gort__unlock(&s->back_lock, RANK_WAITQ);
}

static void grant(gort_sema *s, size_t *free_units, struct g_list *granted) {
    for (;;) {
        if (!s->front.first) {
            advance(s, free_units);
        }
        struct waiter *waiter = (struct waiter *)s->front.first;
        /* Each wants at least one, so with none left there is no need to fetch the next. */
        if (!waiter || *free_units == 0 || waiter->word > *free_units) {
            return;
        }
        struct g *g = waiter->g;
        gort__waiters_remove(&s->front, waiter);
        if (gort__wait_claim(g)) {
            *free_units -= waiter->word;
            gort__g_list_append(granted, g);
        }
    }
}

/* For the server, who has last seen `pool` in the pool, and has `extra` units beside those. */
static void serve(struct g *self, gort_sema *s, size_t pool, size_t extra) {
    struct g_list granted = {0};
    size_t free_units = extra;
    size_t counted = SERVING;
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

/* The first to wait serves the queue itself, since there may be enough for it by now. */
static void join_queue(struct g *self, gort_sema *s) {
    gort__racy();
    gort__lock(&s->back_lock, RANK_WAITQ);
    if (likely(load_relaxed(&s->state) & AWAITED)) {
        gort__waiters_add(&s->back, &self->waiter, self);
        gort__unlock(&s->back_lock, RANK_WAITQ);
        return;
    }
    gort__unlock(&s->back_lock, RANK_WAITQ);
    become_server(s);
    gort__lock(&s->back_lock, RANK_WAITQ);
    size_t unclaimed = atomic_exchange(&s->state, AWAITED) & ~AWAITED;
    gort__waiters_add(&s->back, &self->waiter, self);
    gort__unlock(&s->back_lock, RANK_WAITQ);
    serve(self, s, load_acquire(&s->pool), unclaimed);
}

/* Those behind a waiter that gives up may want less than it did. */
static void give_up(struct g *self, gort_sema *s) {
    become_server(s);
    gort__lock(&s->back_lock, RANK_WAITQ);
    gort__list_splice(&s->front, &s->back);
    gort__unlock(&s->back_lock, RANK_WAITQ);
    gort__waiters_remove(&s->front, &self->waiter);
    serve(self, s, load_acquire(&s->pool), 0);
}

static NOINLINE int await_units(gort_sema *s, size_t n, int64_t deadline) {
    struct g *self = gort__enter_parking();
    self->waiter.word = n;
    gort__wait_begin(self, WAIT_SEMA, WAIT_CANCELS, deadline);
    join_queue(self, s);
    _Atomic uint32_t *count = gort__lock_wait_begin(self, s);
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
    gort__hold_begin(s);
    int error = 0;
    if (unlikely(!try_take(s, n))) {
        error = may_wait ? await_units(s, n, deadline.ns) : try_take_again(s, n);
    } else if (may_wait) {
        gort__job_begin(s, deadline.ns);
    }
    if (error) {
        gort__hold_end();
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
        serve(self, s, (pool + n) | SERVING, 0);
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
    gort__hold_end();
    gort__job_end(s);
}
