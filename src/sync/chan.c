/* chan.c: a channel's life, and everything about it but sending and receiving. */
#include "sync/chan.h"

#include <stdlib.h>

#include "os/io.h"
#include "os/poll.h"

gort_chan *gort_chan_new_with(size_t elem_size, size_t capacity, gort_fn drop) {
    size_t size;
    if (elem_size > CHAN_MAX_ELEM_SIZE || __builtin_mul_overflow(elem_size, capacity, &size) ||
        size > PTRDIFF_MAX - sizeof(gort_chan) || capacity > PTRDIFF_MAX) {
        return NULL;
    }
    gort_chan *ch = malloc(sizeof *ch + size);
    if (ch) {
        gort__chan_init(ch, elem_size, capacity);
        ch->drop = drop;
        gort__count_object(1);
    }
    return ch;
}

gort_chan *gort_chan_new(size_t elem_size, size_t capacity) {
    return gort_chan_new_with(elem_size, capacity, NULL);
}

gort_chan *gort_chan_retain(gort_chan *ch) {
    if (ch) {
        atomic_fetch_add_explicit(&ch->references, 1, memory_order_relaxed);
    }
    return ch;
}

static void destroy(gort_chan *ch) {
    gort__race_acquire(&ch->references);
    gort__race_acquire(&ch->senders);
    /* A waiter may have returned while the call that woke it still has the lock. */
    struct g *self = gort__enter();
    for (unsigned round = 0; load_acquire(&ch->lock.held);) {
        gort__back_off(&round);
    }
    gort__leave(self);
    for (size_t i = 0; ch->drop && i < load_relaxed(&ch->count); i++) {
        ch->drop(gort__chan_slot(ch, i, ch->elem_size));
    }
    if (ch->os_fd >= 0) {
        gort__os_fd_close(ch->os_fd);
    }
    if (ch->owner) {
        ch->owner->free(ch);
    } else {
        free(ch);
    }
    gort__count_object(-1);
}

void gort_chan_release(gort_chan *ch) {
    if (!ch) {
        return;
    }
    gort__race_release(&ch->references);
    /* The only holder needs no locked instruction. */
    if (load_acquire(&ch->references) == 1 || atomic_fetch_sub(&ch->references, 1) == 1) {
        destroy(ch);
    }
}

static void wake_all_locked(struct list *queue, int result, struct g_list *woken) {
    for (struct g *g; gort__chan_claim(queue, &g);) {
        g->result = (int16_t)result;
        gort__race_release(&g->waiter);
        gort__g_list_append(woken, g);
    }
}

int gort__chan_close_and_unlock(gort_chan *ch, struct g_list *woken) {
    gort__chan_race_begin(ch, GORT_OP_SEND);
    gort__chan_race_begin(ch, GORT_OP_RECV);
    int result = ch->closed ? -EPIPE : 0;
    ch->closed = true;
    gort__chan_correct_hints_locked(ch);
    wake_all_locked(&ch->receivers, -EPIPE, woken);
    wake_all_locked(&ch->senders, -EPIPE, woken);
    gort__chan_unlock(ch);
    return result;
}

static int close_alone(gort_chan *ch, struct g_list *woken) {
    gort__chan_lock(ch);
    return gort__chan_close_and_unlock(ch, woken);
}

int gort_chan_close(gort_chan *ch) {
    if (!ch) {
        gort_panic("gort_chan_close: the channel is NULL");
    }
    struct g *self = gort__enter();
    struct g_list woken = {0};
    int result = ch->owner ? ch->owner->close(ch, &woken) : close_alone(ch, &woken);
    gort__ready_all(self, &woken);
    gort__leave(self);
    return result;
}

int gort__chan_offer(gort_chan *ch, const void *elem, struct g_list *woken) {
    struct g *receiver = NULL;
    gort__chan_lock(ch);
    int result = gort__chan_try_send_locked(ch, elem, ch->elem_size, &receiver);
    gort__chan_unlock(ch);
    if (receiver) {
        gort__g_list_append(woken, receiver);
    }
    return result;
}

size_t gort_chan_len(const gort_chan *ch) {
    if (!ch || !ch->is_timer) {
        return ch ? load_relaxed(&ch->count) : 0;
    }
    gort_chan *timer = (gort_chan *)ch;
    struct g *self = gort__enter();
    gort__chan_lock(timer);
    size_t count = timer->tick <= gort__os_now();
    gort__chan_unlock(timer);
    gort__leave(self);
    return count;
}

size_t gort_chan_cap(const gort_chan *ch) {
    return ch ? ch->capacity : 0;
}

/* ---- A timer's channel ---- */

int gort__chan_take_tick_locked(gort_chan *ch, void *elem) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    int64_t now = ch->tick == NEVER ? 0 : gort__os_now();
    if (now < ch->tick) {
        return -EAGAIN;
    }
    gort__elem_copy(elem, &(gort_time){ch->tick}, sizeof(gort_time));
    if (ch->period == 0 ||
        __builtin_add_overflow(now - (now - ch->tick) % ch->period, ch->period, &ch->tick)) {
        ch->tick = NEVER;
    }
    return 0;
}

bool gort__chan_set_tick(gort_chan *ch, int64_t tick, struct g_list *woken) {
    gort__chan_race_begin(ch, GORT_OP_SEND);
    gort__chan_lock(ch);
    bool was_set = ch->tick != NEVER;
    ch->tick = tick;
    gort__chan_correct_hints_locked(ch);
    wake_all_locked(&ch->receivers, CHAN_RETRY, woken);
    gort__chan_unlock(ch);
    return was_set;
}

/* ---- The OS descriptor: an eventfd, or for a timer a timerfd ---- */

void gort__chan_update_os_fd_locked(gort_chan *ch) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    bool readable = load_relaxed(&ch->count) > 0 || ch->senders.first || ch->closed;
    if (ch->is_timer) {
        gort__os_clock_fd_set(ch->os_fd, readable ? 0 : ch->tick);
    } else if (readable && !ch->os_fd_readable) {
        gort__os_counter_add(ch->os_fd);
    } else if (!readable && ch->os_fd_readable) {
        gort__os_counter_clear(ch->os_fd);
    }
    ch->os_fd_readable = readable;
}

SIM_REPLACES int gort_chan_os_fd(gort_chan *ch) {
    if (!ch) {
        return -EINVAL;
    }
    struct g *self = gort__enter();
    gort__chan_lock(ch);
    if (ch->os_fd < 0) {
        ch->os_fd = ch->is_timer ? gort__os_clock_fd_open() : gort__os_counter_open();
        ch->unusual = true;
    }
    int os_fd = ch->os_fd;
    gort__chan_unlock(ch);
    gort__leave(self);
    return os_fd;
}
