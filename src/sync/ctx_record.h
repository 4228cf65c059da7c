/* ctx_record.h: the record of a context, which the files that make up contexts share.
 *
 * Whatever must hear of its end is listed in one of its branches: children, member goroutines,
 * their cancellable calls, and hooks. At first there is only the trunk. A server's root is used by
 * every request, and all its Ps would meet at that one lock, so a context that is seen to be shared
 * grows a branch for each P (branch.c). Any branch would be correct for any use.
 *
 * It has two lifetimes. The user's references keep it from being cancelled. Its memory lasts for as
 * long as there are references to its `done` channel, and each branch that is pinned holds one.
 *
 * Invariant: whoever holds the trunk's lock and finds it ended, finds its descendants ended too. */
#ifndef GORT_SYNC_CTX_RECORD_H
#define GORT_SYNC_CTX_RECORD_H

#include "sched/monitor/interrupter.h"
#include "sync/chan.h"
#include "sync/sharing.h"

struct branch {
    /* The trunk's is taken before any other's, and theirs in order. */
    struct lock lock;
    bool ended; /* those in the lists have been told */
    struct list children, members, hooks;
    struct list calls; /* the interrupter's too, once it has ended */

    /* One for each thing that will need the lock again, and one until the last release. */
    _Atomic size_t pins;
    gort_ctx *ctx;
};

/* One P's branch: any but the trunk. */
struct p_branch {
    char gap[64]; /* keeps it off its neighbour's cache lines */
    struct branch branch;
    _Atomic size_t references; /* to the context; written under the branch's lock */
    gort_chan done;            /* is closed at the same instant as the context's own */
};

struct p_branches {
    char gap[64];   /* every use reads the count, so it is kept off the preceding block's lines */
    unsigned count; /* a power of two */
    struct p_branch of[];
};

/* What every user reads is kept more than a cache line from the count of references. */
struct gort_ctx {
    gort_chan done;

    /* Each is set once, under the trunk's lock: `ending` before `done` is closed, `error` after,
     * and `p_branches` before either or never. */
    _Atomic int ending, error;
    _Atomic(struct p_branches *) p_branches;
    struct sharing sharing; /* until there are p_branches */
    _Atomic bool timed;     /* whoever clears it is to disarm the timer */
    int64_t deadline;       /* the earliest of its own and its ancestors' */

    struct branch trunk;

    struct branch *parent; /* pinned; NULL if it has none, or was born after that had ended */
    struct link sibling;   /* under that branch's lock */
    struct branch *outer;  /* scope.c's: where the block that made it was before; pinned */

    struct timer timer;
    struct list unstarted_hooks; /* the timer's, while that is armed */

    _Atomic size_t references; /* those that no p_branch counts; at least 1 while there are any */
};

/* ---- branch.c. All of it is called outside the runtime, unless it says otherwise. ---- */

/* The branch that the caller is to use. It may grow the others first. */
struct branch *gort__ctx_own_branch(gort_ctx *ctx);
/* The same for the channel on which the caller is to wait for `done`. */
gort_chan *gort__ctx_own_done(gort_chan *done);
/* Inside the runtime, under the trunk's lock: closes `done` and all its copies. */
int gort__ctx_close_done_locked(gort_ctx *ctx, struct g_list *woken);
/* Drops a reference, and returns whether it was the last. */
bool gort__ctx_drop_reference(gort_ctx *ctx);

extern INTERNAL const struct chan_owner gort__ctx_as_owner;

/* Branches are numbered from 0, which is the trunk. These three may be called anywhere. */

static inline unsigned gort__ctx_branch_count(const gort_ctx *ctx) {
    const struct p_branches *p_branches = load_acquire(&ctx->p_branches);
    return 1 + (p_branches ? p_branches->count : 0);
}

static inline struct branch *gort__ctx_branch(gort_ctx *ctx, unsigned number) {
    return number == 0 ? &ctx->trunk : &load_acquire(&ctx->p_branches)->of[number - 1].branch;
}

static inline unsigned gort__branch_number(const struct branch *branch) {
    return branch == &branch->ctx->trunk
               ? 0
               : 1 + (unsigned)(CONTAINER_OF(branch, struct p_branch, branch) -
                                load_acquire(&branch->ctx->p_branches)->of);
}

/* The caller already keeps the memory in some other way. */
static inline void gort__ctx_pin(gort_ctx *ctx) {
    gort_chan_retain(&ctx->done);
}

static inline void gort__ctx_unpin(gort_ctx *ctx) {
    gort_chan_release(&ctx->done);
}

/* The same two, without writing to what other branches use. */
static inline void gort__branch_pin(struct branch *branch) {
    if (unlikely(atomic_fetch_add_explicit(&branch->pins, 1, memory_order_relaxed) == 0)) {
        gort__ctx_pin(branch->ctx);
    }
}

static inline void gort__branch_unpin(struct branch *branch) {
    gort_ctx *ctx = branch->ctx;
    gort__race_release(&ctx->done.references);
    /* Acquire and release: every use of the branch comes before the freeing. */
    if (atomic_fetch_sub_explicit(&branch->pins, 1, memory_order_acq_rel) == 1) {
        gort__ctx_unpin(ctx);
    }
}

/* ---- member.c. Outside the runtime. ---- */

/* Puts the caller under another context, or none. Returns the branch that it has left, still
 * pinned, or NULL. */
struct branch *gort__ctx_move(struct g *self, gort_ctx *ctx);

/* Tell the caller's context, if it has one, that a cancellable call begins or ends. */
void gort__ctx_add_call(struct g *self, struct interruptible *call);
void gort__ctx_remove_call(struct g *self, struct interruptible *call);

#endif
