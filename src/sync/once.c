/* once.c: doing something once. The state only ever moves down this list. */
#include "base/race.h"
#include "base/random.h"
#include "sched/state/held_locks.h"
#include "sync/mutex.h"
#include "sync/waitq.h"

enum { UNTRIED, RUNNING, AWAITED, DONE };

struct once {
    _Atomic uint64_t state;
} MAY_ALIAS;
_Static_assert(sizeof(struct once) <= sizeof(gort_once), "a once must fit in its storage");

/* The exchange is the last access, and publishes the work to the acquire in gort_once_do(). */
static void finish(void *arg) {
    struct once *once = arg;
    gort__race_release(once);
    if (atomic_exchange(&once->state, DONE) == AWAITED) {
        struct g *self = gort__enter();
        gort__racy();
        gort__waitq_wake_all(self, &once->state);
        gort__leave(self);
    }
    gort__held_locks_remove(once, 1);
}

static NOINLINE void run_or_wait(struct once *once, gort_fn fn, void *arg) {
    uint64_t state = UNTRIED;
    gort__held_locks_add(once, 1);
    if (atomic_compare_exchange_strong(&once->state, &state, RUNNING)) {
        GORT_DEFER(finish, once);
        fn(arg);
        return;
    }
    gort__held_locks_remove(once, 1);
    state = RUNNING;
    atomic_compare_exchange_strong(&once->state, &state, AWAITED);
    struct g *self = gort__enter_parking();
    _Atomic uint64_t *waiters = gort__lock_wait_begin(self, once);
    while (load_acquire(&once->state) != DONE) {
        gort__racy();
        gort__waitq_wait(self, &once->state, AWAITED, WAIT_ONCE, 0, NEVER);
    }
    gort__lock_wait_end(waiters);
    gort__leave(self);
}

void gort_once_do(gort_once *o, gort_fn fn, void *arg) {
    struct once *once = (struct once *)o;
    gort__checkpoint();
    if (unlikely(load_acquire(&once->state) != DONE)) {
        run_or_wait(once, fn, arg);
    }
    gort__race_acquire(once);
}
