/* exchange.c: sending and receiving.
 *
 * The quick path serves ordinary channels. Whatever needs more (a NULL channel, a timer's, one that
 * is being watched, or a large element on a private stack) is done as a select of one case. */
#include "sync/chan.h"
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

static NOINLINE void leave_queue(gort_chan *ch, struct list *queue, struct g *self) {
    gort__chan_lock(ch);
    gort__waiters_remove(queue, &self->waiter);
    gort__chan_unlock(ch);
}

ALWAYS_INLINE int wait_and_unlock(struct g *self, gort_chan *ch, int op, void *elem, size_t size,
                                  int64_t deadline) {
    struct list *queue = op == GORT_OP_SEND ? &ch->senders : &ch->receivers;
    if (!gort__elem_is_small(size)) {
        self->waiter.pointer = elem;
    } else if (op == GORT_OP_SEND) {
        gort__elem_copy(&self->waiter.word, elem, size);
    }
    gort__wait_begin(self, op == GORT_OP_SEND ? WAIT_CHAN_SEND : WAIT_CHAN_RECV, WAIT_CANCELS,
                     deadline);
    gort__chan_add_waiter_locked(ch, op, &self->waiter, self);
    gort__unlock(&ch->lock, RANK_CHAN);

    int result = gort__park(self, deadline);
    if (likely(result == 0)) {
        if (op == GORT_OP_RECV && gort__elem_is_small(size)) {
            gort__elem_copy(elem, &self->waiter.word, size);
        }
    } else if (result != -EPIPE) {
        leave_queue(ch, queue, self);
    }
    return result;
}

ALWAYS_INLINE int exchange_sized(gort_chan *ch, int op, void *elem, size_t size, int64_t deadline) {
    struct g *self = gort__enter_until(deadline);
    if (unlikely(deadline != NO_WAIT && gort__cancelled(self))) {
        gort__leave(self);
        return -ECANCELED;
    }
    gort__chan_lock(ch);
    if (unlikely(ch->unusual || (!gort__elem_is_small(size) && self->private_stack))) {
        gort__unlock(&ch->lock, RANK_CHAN);
        gort__leave(self);
        return exchange_slowly(ch, op, elem, deadline);
    }
    struct g *partner = NULL;
    int result = op == GORT_OP_SEND ? gort__chan_try_send_locked(ch, elem, size, &partner)
                                    : gort__chan_try_recv_locked(ch, elem, size, &partner);
    if (result == -EAGAIN && deadline != NO_WAIT) {
        result = wait_and_unlock(self, ch, op, elem, size, deadline);
    } else {
        gort__unlock(&ch->lock, RANK_CHAN);
        if (partner) {
            gort__ready(self, partner);
        }
    }
    gort__leave(self);
    return result;
}

static NOINLINE int send_any(gort_chan *ch, const void *elem, int64_t deadline) {
    return unlikely(!ch || (!elem && ch->elem_size > 0))
               ? exchange_slowly(ch, GORT_OP_SEND, (void *)elem, deadline)
               : exchange_sized(ch, GORT_OP_SEND, (void *)elem, ch->elem_size, deadline);
}

static NOINLINE int recv_any(gort_chan *ch, void *elem, int64_t deadline) {
    return unlikely(!ch) ? exchange_slowly(ch, GORT_OP_RECV, elem, deadline)
                         : exchange_sized(ch, GORT_OP_RECV, elem, ch->elem_size, deadline);
}

/* Pointers and counters are most of what is sent, so they have code of their own. */
ALWAYS_INLINE bool is_word(const gort_chan *ch, const void *elem) {
    return likely(ch && elem && ch->elem_size == sizeof(uint64_t));
}

int gort_chan_send(gort_chan *ch, const void *elem) {
    return is_word(ch, elem)
               ? exchange_sized(ch, GORT_OP_SEND, (void *)elem, sizeof(uint64_t), NEVER)
               : send_any(ch, elem, NEVER);
}

int gort_chan_recv(gort_chan *ch, void *elem) {
    return is_word(ch, elem) ? exchange_sized(ch, GORT_OP_RECV, elem, sizeof(uint64_t), NEVER)
                             : recv_any(ch, elem, NEVER);
}

int gort_chan_send_until(gort_chan *ch, const void *elem, gort_time deadline) {
    return send_any(ch, elem, deadline.ns);
}

int gort_chan_recv_until(gort_chan *ch, void *elem, gort_time deadline) {
    return recv_any(ch, elem, deadline.ns);
}

ALWAYS_INLINE void check_size(const char *call, const gort_chan *ch, size_t size) {
    if (unlikely(ch && ch->elem_size != size)) {
        gort_panic("%s: an element of %zu bytes, but the channel's have %u", call, size,
                   (unsigned)ch->elem_size);
    }
}

gort_chan *gort_chan_sized(gort_chan *ch, size_t size) {
    check_size("a select case", ch, size);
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
