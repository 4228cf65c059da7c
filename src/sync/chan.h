/* chan.h: a channel, as select and the rest of the runtime see it.
 *
 * Everything that changes is under `lock`. A waker does the whole transfer for the G that it wakes,
 * which therefore never touches the channel again, and cannot be overtaken.
 * Invariant: receivers wait only while it is empty, and senders only while it is full. */
#ifndef GORT_SYNC_CHAN_H
#define GORT_SYNC_CHAN_H

#include <string.h>

#include "base/race.h"
#include "sched/goroutine/park.h"

enum { CHAN_MAX_ELEM_SIZE = (64 << 10) - 1 };

/* The result of a wait that is to be made again, because a timer's next tick has changed. */
enum { CHAN_RETRY = -EINTR };

/* For a context's `done`, which is a part of the context: what takes the place of the usual steps.
 * `close` is called inside the runtime, and `free` outside. */
struct chan_owner {
    int (*close)(gort_chan *ch, struct g_list *woken);
    void (*free)(gort_chan *ch);
};

/* Its buffer follows it in memory. */
struct gort_chan {
    _Alignas(max_align_t) struct lock lock;
    uint16_t elem_size;
    bool closed;
    bool unusual; /* it is a timer's, has an OS descriptor, or is watched by ThreadSanitizer */
    /* For a select's guess: false only if, its buffer apart, it has nothing to give or to take. */
    _Atomic bool may_give, may_take;
    bool is_timer;
    bool os_fd_readable;
    _Atomic uint32_t traffic; /* counts attempts to receive, for collision.h */
    struct list receivers, senders;
    _Atomic size_t count;
    size_t capacity;
    size_t oldest; /* the index of the first buffered element */

    _Atomic size_t references;
    gort_fn drop;
    int os_fd; /* negative until gort_chan_os_fd is called */
    /* A timer's channel has no timer in any wheel. It holds a tick whenever `tick` has passed, and
     * a receiver makes that time its deadline. */
    int64_t tick, period;
    const struct chan_owner *owner; /* NULL unless it is a context's */
};

/* Gives it one reference. */
static inline void gort__chan_init(gort_chan *ch, size_t elem_size, size_t capacity) {
    /* Given an assignment, gcc clears it with `rep stos`, which is slow to start. */
    static const gort_chan blank = {.references = 1, .os_fd = -1};
    memcpy(ch, &blank, sizeof blank);
    ch->elem_size = (uint16_t)elem_size;
    ch->unusual = __tsan_acquire != NULL;
    ch->capacity = capacity;
}

/* If not, gort_chan_fits() has the last word. */
ALWAYS_INLINE bool gort__plainly_fits(const gort_chan *ch, size_t room, size_t unit) {
    return likely(ch) && likely(ch->elem_size <= unit) && likely(ch->elem_size <= room);
}

/* The size is tested first, since it is in the cache already. */
ALWAYS_INLINE bool gort__chan_is_done(const gort_chan *ch) {
    return ch->elem_size == 0 && ch->owner;
}

/* Inside the runtime. Each appends the Gs that it claims to `woken`. */

/* Returns 0, or -EPIPE if it was closed already. */
int gort__chan_close_and_unlock(gort_chan *ch, struct g_list *woken);
/* Returns 0, -EPIPE or -EAGAIN. */
int gort__chan_offer(gort_chan *ch, const void *elem, struct g_list *woken);
/* Sets a timer's next tick. Returns whether one was held or to come. */
bool gort__chan_set_tick(gort_chan *ch, int64_t tick, struct g_list *woken);

/* ---- The steps of an operation ---- */

ALWAYS_INLINE void gort__chan_lock(gort_chan *ch) {
    gort__lock(&ch->lock, RANK_CHAN);
}

/* Makes the OS descriptor agree with the channel. */
void gort__chan_update_os_fd_locked(gort_chan *ch);

ALWAYS_INLINE void gort__chan_unlock(gort_chan *ch) {
    if (unlikely(ch->unusual) && ch->os_fd >= 0) {
        gort__chan_update_os_fd_locked(ch);
    }
    gort__unlock(&ch->lock, RANK_CHAN);
}

/* `to` may be NULL. */
ALWAYS_INLINE void gort__elem_copy(void *to, const void *from, size_t size) {
    if (unlikely(!to)) {
        return;
    }
    if (likely(size == sizeof(uint64_t))) {
        memcpy(to, from, sizeof(uint64_t));
    } else if (size == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else if (size > 0) {
        gort__race_ignore_begin();
        memcpy(to, from, size);
        gort__race_ignore_end();
    }
}

/* A small element travels in the waiter itself, so the waker never touches the waiter's stack. */
ALWAYS_INLINE bool gort__elem_is_small(size_t size) {
    return size <= sizeof(uint64_t);
}

ALWAYS_INLINE void *gort__waiter_elem(struct waiter *waiter, size_t size) {
    return gort__elem_is_small(size) ? &waiter->word : waiter->pointer;
}

ALWAYS_INLINE void gort__chan_correct_hints_locked(gort_chan *ch) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    store_relaxed(&ch->may_give, (ch->senders.first != NULL) | ch->closed | ch->is_timer);
    store_relaxed(&ch->may_take, (ch->receivers.first != NULL) | ch->closed);
}

ALWAYS_INLINE void gort__chan_add_waiter_locked(gort_chan *ch, int op, struct waiter *waiter,
                                                struct g *self) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    gort__waiters_add(op == GORT_OP_SEND ? &ch->senders : &ch->receivers, waiter, self);
    store_relaxed(op == GORT_OP_SEND ? &ch->may_give : &ch->may_take, true);
}

/* Returns the waiter and sets *g, or returns NULL. A select finds its chosen case in g->waiter. */
ALWAYS_INLINE struct waiter *gort__chan_claim(struct list *queue, struct g **g) {
    struct g *claimed;
    struct waiter *waiter = gort__waiters_claim(queue, &claimed);
    if (waiter) {
        *g = claimed;
        if (unlikely(waiter != &claimed->waiter)) {
            claimed->waiter.pointer = waiter;
        }
    }
    return waiter;
}

ALWAYS_INLINE void *gort__chan_slot(gort_chan *ch, size_t offset, size_t size) {
    size_t index = ch->oldest + offset;
    return (char *)(ch + 1) + (index >= ch->capacity ? index - ch->capacity : index) * size;
}

/* These two return 0, -EPIPE or -EAGAIN. They set *partner if they have claimed a G. `size` is the
 * element size, which the caller may have as a constant. */

ALWAYS_INLINE int gort__chan_try_send_locked(gort_chan *ch, const void *elem, size_t size,
                                             struct g **partner) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    if (unlikely(ch->closed)) {
        return -EPIPE;
    }
    struct waiter *receiver = gort__chan_claim(&ch->receivers, partner);
    if (receiver) {
        gort__elem_copy(gort__waiter_elem(receiver, size), elem, size);
        return 0;
    }
    size_t count = load_relaxed(&ch->count);
    if (count == ch->capacity) {
        return -EAGAIN;
    }
    gort__elem_copy(gort__chan_slot(ch, count, size), elem, size);
    store_relaxed(&ch->count, count + 1);
    return 0;
}

/* This one knows nothing of a timer's ticks. */
ALWAYS_INLINE int gort__chan_try_recv_locked(gort_chan *ch, void *elem, size_t size,
                                             struct g **partner) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    store_relaxed(&ch->traffic, load_relaxed(&ch->traffic) + 1);
    struct waiter *sender = gort__chan_claim(&ch->senders, partner);
    size_t count = load_relaxed(&ch->count);
    if (count > 0) {
        void *slot = (char *)(ch + 1) + ch->oldest * size;
        gort__elem_copy(elem, slot, size);
        if (sender) { /* the buffer was full, so this slot is now its last */
            gort__elem_copy(slot, gort__waiter_elem(sender, size), size);
        } else {
            store_relaxed(&ch->count, count - 1);
        }
        ch->oldest = ch->oldest + 1 == ch->capacity ? 0 : ch->oldest + 1;
        return 0;
    }
    if (sender) {
        gort__elem_copy(elem, gort__waiter_elem(sender, size), size);
        return 0;
    }
    return unlikely(ch->closed) ? -EPIPE : -EAGAIN;
}

/* For a timer's channel that has nothing else to give. Returns 0 or -EAGAIN. */
int gort__chan_take_tick_locked(gort_chan *ch, void *elem);

/* When a receiver that finds nothing is to look again. */
ALWAYS_INLINE int64_t gort__chan_next_tick_locked(const gort_chan *ch) {
    GORT_ASSERT(gort__lock_held(&ch->lock, RANK_CHAN));
    return unlikely(ch->unusual) && ch->is_timer ? ch->tick : NEVER;
}

/* For ThreadSanitizer, each end of a channel has a name. An operation releases its own before it is
 * tried, and acquires the other's once it is done. The channel may be gone by the time that a
 * waiter wakes, so its waker also releases the name of the G. */

ALWAYS_INLINE void gort__chan_race_begin(gort_chan *ch, int op) {
    gort__race_release(op == GORT_OP_SEND ? &ch->senders : &ch->receivers);
}

ALWAYS_INLINE void gort__chan_race_end(gort_chan *ch, int op, struct g *partner) {
    gort__race_acquire(op == GORT_OP_SEND ? &ch->receivers : &ch->senders);
    if (partner) {
        gort__race_release(&partner->waiter);
    }
}

#endif
