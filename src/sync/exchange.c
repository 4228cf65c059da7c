/* exchange.c: sending and receiving.
 *
 * exchange_sized() serves ordinary channels. Whatever needs more (a NULL channel, a timer's, one
 * that is being watched, or a large element on a private stack) is done as a select of one case.
 * Pointers, integers and bare signals are most of what is sent, so they take the same steps by way
 * of quick.h. */
#include "sched/goroutine/quick.h"
#include "sync/chan.h"
#include "sync/collision.h"
#include "sync/ctx_record.h"
#include "sync/select.h"

static NOINLINE int exchange_slowly(gort_chan *ch, int op, void *elem, int64_t deadline) {
    gort_case only = {ch, elem, op, 0};
    enum wait_reason reason = op == GORT_OP_SEND ? (ch ? WAIT_CHAN_SEND : WAIT_CHAN_SEND_NIL)
                                                 : (ch ? WAIT_CHAN_RECV : WAIT_CHAN_RECV_NIL);
    if (op == GORT_OP_SEND && !elem && ch && ch->elem_size > 0) {
        gort_panic("gort_chan_send: the element is NULL");
    }
    int index = gort__select(&only, 1, reason, deadline);
    return index < 0 ? index : only.result;
}

/* ---- The steps ---- */

ALWAYS_INLINE int try_locked(gort_chan *ch, int op, void *elem, size_t size, struct g **partner) {
    return op == GORT_OP_SEND ? gort__chan_try_send_locked(ch, elem, size, partner)
                              : gort__chan_try_recv_locked(ch, elem, size, partner);
}

ALWAYS_INLINE void join_queue_and_unlock(struct g *self, gort_chan *ch, int op, void *elem,
                                         size_t size, int64_t deadline) {
    if (!gort__elem_is_small(size)) {
        self->waiter.pointer = elem;
    } else if (op == GORT_OP_SEND) {
        gort__elem_copy(&self->waiter.word, elem, size);
    }
    gort__wait_begin(self, op == GORT_OP_SEND ? WAIT_CHAN_SEND : WAIT_CHAN_RECV, WAIT_CANCELS,
                     deadline);
    gort__chan_add_waiter_locked(ch, op, &self->waiter, self);
    gort__unlock(&ch->lock, RANK_CHAN);
}

static NOINLINE void leave_queue(struct g *self, gort_chan *ch, int op) {
    gort__chan_lock(ch);
    gort__waiters_remove(op == GORT_OP_SEND ? &ch->senders : &ch->receivers, &self->waiter);
    gort__chan_unlock(ch);
}

ALWAYS_INLINE void end_wait(struct g *self, gort_chan *ch, int op, void *elem, size_t size,
                            int result) {
    if (likely(result == 0)) {
        if (op == GORT_OP_RECV && gort__elem_is_small(size)) {
            gort__elem_copy(elem, &self->waiter.word, size);
        }
    } else if (result != -EPIPE) {
        leave_queue(self, ch, op);
    }
}

/* ---- Any element, from any caller ---- */

ALWAYS_INLINE int exchange_sized(gort_chan *ch, int op, void *elem, size_t size, int64_t deadline) {
    struct g *self = gort__enter_until(deadline);
    if (unlikely(deadline != NO_WAIT && gort__cancelled(self))) {
        gort__leave(self);
        return -ECANCELED;
    }
    if (unlikely(!gort__try_lock(&ch->lock, RANK_CHAN))) {
        if (deadline != NO_WAIT) {
            gort__chan_collided(self, ch);
        }
        gort__chan_lock(ch);
    }
    if (unlikely(ch->unusual || (!gort__elem_is_small(size) && self->private_stack))) {
        gort__unlock(&ch->lock, RANK_CHAN);
        gort__leave(self);
        return exchange_slowly(ch, op, elem, deadline);
    }
    struct g *partner = NULL;
    int result = try_locked(ch, op, elem, size, &partner);
    if (result == -EAGAIN && deadline != NO_WAIT) {
        join_queue_and_unlock(self, ch, op, elem, size, deadline);
        result = gort__park(self, deadline);
        end_wait(self, ch, op, elem, size, result);
    } else {
        gort__unlock(&ch->lock, RANK_CHAN);
        if (partner) {
            gort__ready(self, partner);
        }
    }
    gort__leave(self);
    return result;
}

static WAY_TO_PARK int send_any(gort_chan *ch, const void *elem, int64_t deadline) {
    return unlikely(!ch || (!elem && ch->elem_size > 0))
               ? exchange_slowly(ch, GORT_OP_SEND, (void *)elem, deadline)
               : exchange_sized(ch, GORT_OP_SEND, (void *)elem, ch->elem_size, deadline);
}

static WAY_TO_PARK int recv_any(gort_chan *ch, void *elem, int64_t deadline) {
    if (unlikely(!ch)) {
        return exchange_slowly(ch, GORT_OP_RECV, elem, deadline);
    }
    ch = unlikely(gort__chan_is_done(ch)) ? gort__ctx_own_done(ch) : ch;
    return exchange_sized(ch, GORT_OP_RECV, elem, ch->elem_size, deadline);
}

/* ---- A word, from a goroutine, with no deadline ---- */

enum { WORD = sizeof(uint64_t), HALF_WORD = sizeof(uint32_t) };

/* Senders and receivers share this, and reach it by a tail call. So when one of them switches to
 * another, only the return to the program can be mispredicted. */
static WAY_TO_PARK int wait_for_word(gort_chan *ch, void *elem, int op, struct m *m, size_t size) {
    if (size != WORD && size != HALF_WORD && size != 0) {
        __builtin_unreachable(); /* so no copy needs a call */
    }
    struct quick caller = gort__quick_on(m);
    join_queue_and_unlock(caller.self, ch, op, elem, size, NEVER);
    int result = gort__quick_park(caller);
    end_wait(caller.self, ch, op, elem, size, result);
    gort__leave(caller.self);
    return result;
}

static NOINLINE int ready_and_leave(struct g *self, struct g *partner) {
    gort__ready(self, partner);
    gort__leave(self);
    return 0;
}

/* Enters the runtime and locks the channel, or does neither. */
ALWAYS_INLINE bool begin_word(struct quick *caller, gort_chan *ch) {
    if (unlikely(!gort__quick_enter(caller))) {
        return false;
    }
    if (likely(!gort__cancelled(caller->self) && gort__try_lock(&ch->lock, RANK_CHAN))) {
        if (likely(!ch->unusual)) {
            return true;
        }
        gort__unlock(&ch->lock, RANK_CHAN);
    }
    gort__quick_leave(*caller);
    return false;
}

ALWAYS_INLINE int exchange_any(gort_chan *ch, int op, void *elem) {
    return op == GORT_OP_SEND ? send_any(ch, elem, NEVER) : recv_any(ch, elem, NEVER);
}

ALWAYS_INLINE int exchange_word(gort_chan *ch, int op, void *elem, size_t size) {
    struct quick caller;
    if (unlikely(op == GORT_OP_SEND && size > 0 && !elem) || !begin_word(&caller, ch)) {
        return exchange_any(ch, op, elem);
    }
    struct g *partner = NULL;
    int result = try_locked(ch, op, elem, size, &partner);
    if (result == -EAGAIN) {
        return wait_for_word(ch, elem, op, caller.m, size);
    }
    gort__unlock(&ch->lock, RANK_CHAN);
    if (partner && !gort__quick_ready(caller, partner)) {
        return ready_and_leave(caller.self, partner);
    }
    gort__quick_leave(caller);
    return result;
}

ALWAYS_INLINE int exchange(gort_chan *ch, int op, void *elem) {
    return unlikely(!ch)                      ? exchange_any(ch, op, elem)
           : likely(ch->elem_size == WORD)    ? exchange_word(ch, op, elem, WORD)
           : ch->elem_size == HALF_WORD       ? exchange_word(ch, op, elem, HALF_WORD)
           : ch->elem_size == 0 && !ch->owner ? exchange_word(ch, op, elem, 0)
                                              : exchange_any(ch, op, elem);
}

/* ---- The public calls ---- */

int(gort_chan_send)(gort_chan *ch, const void *elem) {
    return exchange(ch, GORT_OP_SEND, (void *)elem);
}

int(gort_chan_recv)(gort_chan *ch, void *elem) {
    return exchange(ch, GORT_OP_RECV, elem);
}

int(gort_chan_send_until)(gort_chan *ch, const void *elem, gort_time deadline) {
    return send_any(ch, elem, deadline.ns);
}

int(gort_chan_recv_until)(gort_chan *ch, void *elem, gort_time deadline) {
    return recv_any(ch, elem, deadline.ns);
}

static NOINLINE int check_and_exchange(gort_chan *ch, int op, void *elem, size_t room,
                                       size_t unit) {
    gort_chan_fits(ch, room, unit);
    return op == GORT_OP_SEND ? (gort_chan_send)(ch, elem) : (gort_chan_recv)(ch, elem);
}

/* For the macros gort_chan_send and gort_chan_recv. A word is exchanged right here: it takes so few
 * cycles that even a jump to the plain call would show. */
ALWAYS_INLINE int exchange_if_fits(gort_chan *ch, int op, void *elem, size_t room, size_t unit) {
    if (unlikely(!gort__plainly_fits(ch, room, unit))) {
        return check_and_exchange(ch, op, elem, room, unit);
    }
    return likely(ch->elem_size == WORD) ? exchange_word(ch, op, elem, WORD)
           : op == GORT_OP_SEND          ? (gort_chan_send)(ch, elem)
                                         : (gort_chan_recv)(ch, elem);
}

int gort_chan_send_fitting(gort_chan *ch, const void *elem, size_t room, size_t unit) {
    return exchange_if_fits(ch, GORT_OP_SEND, (void *)elem, room, unit);
}

int gort_chan_recv_fitting(gort_chan *ch, void *elem, size_t room, size_t unit) {
    return exchange_if_fits(ch, GORT_OP_RECV, elem, room, unit);
}

ALWAYS_INLINE void check_size(const char *call, const gort_chan *ch, size_t size) {
    if (unlikely(ch && ch->elem_size != size)) {
        gort_panic("%s: an element of %zu bytes, but the channel's have %u", call, size,
                   (unsigned)ch->elem_size);
    }
}

gort_chan *gort_chan_sized(gort_chan *ch, size_t size) {
    check_size("a channel operation", ch, size);
    return ch;
}

int gort_chan_send_sized(gort_chan *ch, const void *elem, size_t size) {
    check_size("GORT_SEND", ch, size);
    return gort_chan_send(ch, elem);
}

int gort_chan_recv_sized(gort_chan *ch, void *elem, size_t size) {
    check_size("GORT_RECV", ch, size);
    return gort_chan_recv(ch, elem);
}
