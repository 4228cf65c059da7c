#include "io/call.h"

#include "base/random.h"

/* Each function here whose name ends in `unlock` is entered with the record locked. */

ALWAYS_INLINE int park_and_unlock(struct g *self, struct call *call, struct list *queue) {
    struct descriptor *d = call->d;
    gort__wait_begin(self, WAIT_IO, WAIT_CANCELS, call->deadline);
    self->waiter.word = call->directions;
    gort__waiters_add(queue, &self->waiter, self);
    gort__descriptor_unlock(d);
    gort__racy();
    int result = gort__park(self, call->deadline);
    if (unlikely(result != 0)) {
        gort__racy();
        gort__lock(&d->lock, RANK_FD);
        gort__waiters_remove(queue, &self->waiter);
        gort__descriptor_unlock(d);
    }
    return result;
}

/* With no event to hope for, it makes another attempt soon. */
static int await_unregistered_and_unlock(struct g *self, struct call *call) {
    struct call nap = {.d = call->d,
                       .deadline = gort__earlier(call->deadline, gort__os_now() + UNWATCHED_PAUSE)};
    int result = park_and_unlock(self, &nap, &call->d->waiters);
    call->expired = nap.deadline == call->deadline;
    return result == -ETIMEDOUT ? 0 : result;
}

/* An operation that is ready wins over its deadline, even if the event has yet to be delivered. So
 * the first timeout is not an error, but leads to one last attempt. */
ALWAYS_INLINE int await_event_and_unlock(struct g *self, struct call *call) {
    if (unlikely(!call->d->is_registered) && call->directions &&
        gort__descriptor_register_locked(call->d) != 0) {
        return await_unregistered_and_unlock(self, call);
    }
    int result = park_and_unlock(self, call, &call->d->waiters);
    /* Acquire: the next attempt comes after whatever the events counted so far were about. */
    call->edges_seen = load_acquire(&call->d->edges);
    call->expired = result == -ETIMEDOUT;
    return call->expired ? 0 : result;
}

/* Returns with the record locked. */
static int await_turn_locked(struct g *self, struct call *call) {
    GORT_ASSERT(gort__lock_held(&call->d->lock, RANK_FD));
    struct descriptor *d = call->d;
    if (call->deadline == NO_WAIT) {
        return -EAGAIN;
    }
    int result = park_and_unlock(self, call, gort__turn_queue(d, call->directions));
    call->has_turn = result == 0;
    gort__lock(&d->lock, RANK_FD);
    return d->state == DESCRIPTOR_OPEN ? result : -EBADF;
}

ALWAYS_INLINE void end_and_unlock(struct g *self, struct call *call) {
    struct descriptor *d = call->d;
    struct g *next = NULL;
    if (call->has_turn) {
        d->usage.directions |= call->directions;
        /* A hang-up that has been delivered already brings no further event. */
        if (call->drained && call->edges_seen == load_relaxed(&d->edges) && !d->hung_up) {
            d->exhausted |= call->directions;
        }
        if (!gort__waiters_claim(gort__turn_queue(d, call->directions), &next)) {
            next = NULL;
            d->turns_taken &= (uint8_t)~call->directions;
        }
    }
    if (--d->call_count == 0 && unlikely(d->closer)) {
        next = d->closer;
        d->closer = NULL;
    }
    gort__descriptor_unlock(d);
    if (unlikely(next)) {
        gort__ready(self, next);
    }
}

ALWAYS_INLINE int begin_and_unlock(struct g *self, struct call *call, enum call_manner manner) {
    struct descriptor *d = call->d;
    bool may_wait = call->deadline != NO_WAIT;
    int result = 0;
    d->call_count++;
    if (may_wait && gort__cancelled(self)) {
        result = -ECANCELED;
    } else if (manner == CALL_IN_TURN && unlikely(d->turns_taken & call->directions)) {
        result = await_turn_locked(self, call);
    } else if (manner == CALL_IN_TURN) {
        d->turns_taken |= call->directions;
        call->has_turn = true;
    }

    if (likely(result == 0)) {
        if (!may_wait || (call->directions & ~d->exhausted)) {
            call->edges_seen = load_relaxed(&d->edges);
            gort__descriptor_unlock(d);
            return 0;
        }
        result = await_event_and_unlock(self, call);
        if (likely(result == 0)) {
            return 0;
        }
        gort__lock(&d->lock, RANK_FD);
    }
    end_and_unlock(self, call);
    return result;
}

int gort__call_begin(struct call *call, gort_fd fd, unsigned directions, enum call_manner manner,
                     int64_t deadline) {
    struct g *self = gort__enter_until(deadline);
    *call = (struct call){
        .d = gort__descriptor_lock(fd), .deadline = deadline, .directions = (uint8_t)directions};
    int result = likely(call->d) ? begin_and_unlock(self, call, manner) : -EBADF;
    gort__leave(self);
    gort__racy();
    return result;
}

int gort__call_wait(struct call *call) {
    if (call->deadline == NO_WAIT || call->d->is.kind == KIND_FILE) {
        return -EAGAIN;
    }
    if (call->expired) {
        return -ETIMEDOUT;
    }
    gort__racy();
    struct descriptor *d = call->d;
    struct g *self = gort__enter_parking();
    gort__lock(&d->lock, RANK_FD);
    int result = d->state == DESCRIPTOR_OPEN ? 0 : -EBADF;
    if (result == 0 && call->edges_seen == load_relaxed(&d->edges)) {
        result = await_event_and_unlock(self, call);
    } else {
        call->edges_seen = load_relaxed(&d->edges);
        gort__descriptor_unlock(d);
    }
    gort__leave(self);
    return result;
}

int gort__call_pause(struct call *call, int64_t pause) {
    int64_t now = gort__os_now();
    if (call->deadline <= now) {
        return call->deadline == NO_WAIT ? -EAGAIN : -ETIMEDOUT;
    }
    /* It waits in no direction, so only a close can wake it. */
    struct call nap = {.d = call->d, .deadline = gort__earlier(call->deadline, now + pause)};
    struct g *self = gort__enter_parking();
    gort__lock(&nap.d->lock, RANK_FD);
    int result = -EBADF;
    if (nap.d->state == DESCRIPTOR_OPEN) {
        result = await_event_and_unlock(self, &nap);
    } else {
        gort__descriptor_unlock(nap.d);
    }
    gort__leave(self);
    return result;
}

int gort__call_await_writer(const struct call *call) {
    struct call turn;
    int result = gort__call_begin(&turn, call->d->id, GORT_WRITABLE, CALL_IN_TURN, call->deadline);
    if (result == 0) {
        gort__call_end(&turn);
    }
    return result;
}

void gort__call_end(struct call *call) {
    gort__racy();
    struct g *self = gort__enter();
    gort__lock(&call->d->lock, RANK_FD);
    end_and_unlock(self, call);
    gort__leave(self);
}
