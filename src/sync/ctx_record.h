/* ctx_record.h: the record of a context, which ctx.c shares with the files beneath it.
 *
 * It has two lifetimes. The user's references keep it from being cancelled. Its memory lasts
 * longer, for as long as a child, a hook or a G under it needs the lock: it is the tail of the
 * allocation of its own `done` channel, and each of those pins it with a reference to that channel.
 *
 * Invariant: whoever holds the lock and finds it ended, finds its descendants ended too. */
#ifndef GORT_SYNC_CTX_RECORD_H
#define GORT_SYNC_CTX_RECORD_H

#include "sched/monitor/interrupter.h"
#include "sync/chan.h"

struct gort_ctx {
    struct lock lock;
    /* Written once, under the lock: `ending` before `done` is closed, and `error` after. */
    _Atomic int ending, error;
    _Atomic uint16_t adoptions; /* written under the lock; it may wrap */
    _Atomic bool timed;         /* whoever clears it is to disarm the timer */
    _Atomic size_t references;
    _Atomic(struct branches *) branches; /* ctx.c's; set once */

    /* Under the lock. */
    struct list children, members, hooks;
    struct list
        calls; /* its members' cancellable calls; the interrupter's too, once it has ended */

    /* Under the parent's lock. */
    struct link sibling;

    /* Fixed until the last release. */
    gort_ctx *parent; /* NULL if it has none, or was born after that had ended */
    int64_t deadline; /* the earliest of its own and its ancestors' */
    gort_ctx *outer;  /* scope.c's: what the block that made it was under before; pinned */

    struct timer timer;
    struct list unstarted_hooks; /* the timer's, while that is armed */
};

static inline gort_chan *gort__ctx_done(const gort_ctx *ctx) {
    return CONTAINER_OF(ctx, gort_chan, buffer);
}

static inline void gort__ctx_pin(gort_ctx *ctx) {
    gort_chan_retain(gort__ctx_done(ctx));
}

/* Outside the runtime. */
static inline void gort__ctx_unpin(gort_ctx *ctx) {
    gort_chan_release(gort__ctx_done(ctx));
}

static inline void gort__ctx_add_call_locked(gort_ctx *ctx, struct interruptible *call) {
    gort__list_append(&ctx->calls, &call->ctx_link);
    if (unlikely(load_relaxed(&ctx->error))) {
        gort__interrupter_add(call);
    }
}

static inline void gort__ctx_remove_call_locked(gort_ctx *ctx, struct interruptible *call) {
    gort__list_remove(&ctx->calls, &call->ctx_link);
    if (unlikely(load_relaxed(&ctx->error))) {
        gort__interrupter_remove(call);
    }
}

#endif
