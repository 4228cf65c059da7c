/* cond.c: the condition variable.
 *
 * A waiter joins the queue before it unlocks the mutex, so no signal that follows can miss it. A
 * signal claims a waiter (park.h), so none is spent on one that is timing out. */
#include "base/race.h"
#include "base/random.h"
#include "sched/state/held_locks.h"
#include "sync/mutex.h"
#include "sync/panic.h"
#include "sync/waitq.h"

struct cond {
    /* Written under the bucket's lock. A signaller that must not miss a waiter has held the mutex
     * since that one set this, so relaxed is enough. It may stay set after a wait is given up. */
    _Atomic bool awaited;
    /* Its address names the queue. Being odd, it was never that of a lock or a wait group, so their
     * stray wake-ups (waitq.h) cannot reach us. */
    char queue;
} MAY_ALIAS;
_Static_assert(sizeof(struct cond) <= sizeof(gort_cond), "a condition must fit in its storage");

int gort_cond_wait(gort_cond *c, gort_mutex *m, gort_time deadline) {
    struct cond *cond = (struct cond *)c;
    if (unlikely(!gort__mutex_is_locked(m))) {
        gort__misuse("gort_cond_wait with a mutex that is not locked");
    }
    if (deadline.ns == NO_WAIT) {
        return -EAGAIN;
    }
    struct g *self = gort__enter_parking();
    if (gort__cancelled(self)) {
        gort__leave(self);
        return -ECANCELED;
    }
    gort__held_locks_remove(m, 1); /* now, since a signaller reads it */
    struct waitq_bucket *bucket = gort__waitq_lock(&cond->queue);
    store_relaxed(&cond->awaited, true);
    gort__waitq_join(bucket, self, &cond->queue, WAIT_COND, WAIT_CANCELS, deadline.ns);
    gort__waitq_unlock(bucket);
    gort__racy();
    gort__mutex_unlock_inside(self, m);
    int result = gort__waitq_park(self, deadline.ns);
    gort__leave(self);
    if (result == 0) {
        gort__race_acquire(cond);
    }
    gort_mutex_lock(m);
    return result;
}

static void wake(struct cond *cond, uint32_t most) {
    if (!load_relaxed(&cond->awaited)) {
        return;
    }
    gort__race_release(cond);
    struct g *self = gort__enter();
    struct g_list woken = {0};
    struct g *g;
    struct waitq_bucket *bucket = gort__waitq_lock(&cond->queue);
    while (woken.count < most && (g = gort__waitq_claim(bucket, &cond->queue))) {
        gort__g_list_append(&woken, g);
    }
    store_relaxed(&cond->awaited, !gort__waitq_is_empty(bucket, &cond->queue));
    gort__waitq_unlock(bucket);
    if (woken.count == 1) {
        gort__ready(self, woken.first);
    } else if (woken.count > 1) {
        gort__ready_all(self, &woken);
    }
    gort__leave(self);
}

void gort_cond_signal(gort_cond *c) {
    wake((struct cond *)c, 1);
}

void gort_cond_broadcast(gort_cond *c) {
    wake((struct cond *)c, UINT32_MAX);
}
