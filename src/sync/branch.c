/* branch.c: a branch of a context for each P, with its own lists, references and `done` channel.
 *
 * References have no names. One that is taken on a P is counted in that P's branch, and a release
 * drops whichever is nearest. Only a release that finds none there, and just one in the context
 * itself, has to look at the other p_branches to learn whether it is the last. */
#include <stdlib.h>

#include "base/random.h"
#include "sync/ctx_record.h"

/* Growing costs about as much as moving the trunk between Ps this many times. */
enum { COST_OF_GROWING = 64 };
enum { MOST_P_BRANCHES_LOG2 = 7 }; /* a G has a byte for the number of its branch */

/* Does nothing if memory is short, or if it is too late. */
static NOINLINE void grow(gort_ctx *ctx) {
    store_relaxed(&ctx->sharing.changes, 0);
    unsigned count = 1U << gort__sharing_bits(MOST_P_BRANCHES_LOG2);
    struct p_branches *p_branches =
        count > 1 ? malloc(sizeof *p_branches + count * sizeof(struct p_branch)) : NULL;
    if (!p_branches) {
        return;
    }
    p_branches->count = count;
    for (unsigned i = 0; i < count; i++) {
        p_branches->of[i] = (struct p_branch){.branch = {.pins = 1, .ctx = ctx}};
        gort__chan_init(&p_branches->of[i].done, 0, 0);
    }
    gort__race_release(&ctx->done.references);

    struct g *self = gort__enter();
    gort__lock(&ctx->trunk.lock, RANK_CTX);
    if (!ctx->done.closed && !load_relaxed(&ctx->p_branches)) {
        atomic_fetch_add_explicit(&ctx->done.references, count, memory_order_relaxed);
        /* Release: hands them to the acquire in own_p_branch(). */
        store_release(&ctx->p_branches, p_branches);
        p_branches = NULL;
    }
    gort__unlock(&ctx->trunk.lock, RANK_CTX);
    gort__leave(self);
    free(p_branches);
}

ALWAYS_INLINE struct p_branch *own_p_branch(gort_ctx *ctx) {
    struct p_branches *p_branches = load_acquire(&ctx->p_branches);
    return p_branches ? &p_branches->of[gort__user_number() & (p_branches->count - 1)] : NULL;
}

/* The same, for a use that counts towards growing. */
ALWAYS_INLINE struct p_branch *use_p_branch(gort_ctx *ctx) {
    struct p_branch *own = own_p_branch(ctx);
    if (!own && unlikely(gort__sharing_note(&ctx->sharing, gort__user_number(), COST_OF_GROWING))) {
        grow(ctx);
    }
    return own;
}

struct branch *gort__ctx_own_branch(gort_ctx *ctx) {
    struct p_branch *own = use_p_branch(ctx);
    return own ? &own->branch : &ctx->trunk;
}

/* ---- The `done` channel ---- */

gort_chan *gort__ctx_own_done(gort_chan *done) {
    gort_ctx *ctx = CONTAINER_OF(done, gort_ctx, done);
    struct p_branch *own = use_p_branch(ctx);
    return own ? &own->done : done;
}

/* All are locked before any is closed, so nobody finds one closed and then another open. As in a
 * select, that is done in the order of their addresses. */
int gort__ctx_close_done_locked(gort_ctx *ctx, struct g_list *woken) {
    GORT_ASSERT(gort__lock_held(&ctx->trunk.lock, RANK_CTX));
    struct p_branches *p_branches = load_relaxed(&ctx->p_branches);
    unsigned count = p_branches ? p_branches->count : 0;
    bool own_is_first = (uintptr_t)ctx < (uintptr_t)p_branches;
    if (own_is_first) {
        gort__chan_lock(&ctx->done);
    }
    for (unsigned i = 0; i < count; i++) {
        gort__chan_lock(&p_branches->of[i].done);
    }
    if (!own_is_first) {
        gort__chan_lock(&ctx->done);
    }
    for (unsigned i = 0; i < count; i++) {
        gort__chan_close_and_unlock(&p_branches->of[i].done, woken);
        gort__racy();
    }
    return gort__chan_close_and_unlock(&ctx->done, woken);
}

static int close_by_hand(gort_chan *done, struct g_list *woken) {
    gort_ctx *ctx = CONTAINER_OF(done, gort_ctx, done);
    gort__lock(&ctx->trunk.lock, RANK_CTX);
    int result = gort__ctx_close_done_locked(ctx, woken);
    gort__unlock(&ctx->trunk.lock, RANK_CTX);
    return result;
}

/* The copies were unlocked before `done` itself, so nobody still has their locks. */
static void free_context(gort_chan *done) {
    gort_ctx *ctx = CONTAINER_OF(done, gort_ctx, done);
    struct p_branches *p_branches = load_relaxed(&ctx->p_branches);
    if (unlikely(p_branches)) {
        free(p_branches);
    }
    free(ctx);
}

const struct chan_owner gort__ctx_as_owner = {close_by_hand, free_context};

/* ---- References ---- */

/* Fails if that would leave fewer than none. */
static bool try_count(struct p_branch *p_branch, int change) {
    struct g *self = gort__enter();
    gort__lock(&p_branch->branch.lock, RANK_CTX);
    size_t count = load_relaxed(&p_branch->references);
    bool is_possible = change > 0 || count > 0;
    if (is_possible) {
        store_relaxed(&p_branch->references, count + (size_t)change);
    }
    gort__unlock(&p_branch->branch.lock, RANK_CTX);
    gort__leave(self);
    return is_possible;
}

gort_ctx *gort_ctx_retain(gort_ctx *ctx) {
    struct p_branch *own = ctx ? own_p_branch(ctx) : NULL;
    if (own) {
        try_count(own, 1);
    } else if (ctx) {
        atomic_fetch_add_explicit(&ctx->references, 1, memory_order_relaxed);
    }
    return ctx;
}

static void move_references_locked(struct p_branch *p_branch) {
    GORT_ASSERT(gort__lock_held(&p_branch->branch.lock, RANK_CTX));
    atomic_fetch_add(&p_branch->branch.ctx->references, load_relaxed(&p_branch->references));
    store_relaxed(&p_branch->references, 0);
}

/* Moves the p_branches' references to the context, holding up one P at a time. It may miss some,
 * since a holder can take one where it has looked and then drop one where it has not. */
static void gather_some(struct p_branches *p_branches) {
    for (struct p_branch *each = p_branches->of; each < p_branches->of + p_branches->count;
         each++) {
        if (load_relaxed(&each->references) > 0) {
            gort__lock(&each->branch.lock, RANK_CTX);
            move_references_locked(each);
            gort__unlock(&each->branch.lock, RANK_CTX);
        }
    }
}

/* Returns whether the caller's reference is the only one. Otherwise the context has the others. */
static bool gather_all(gort_ctx *ctx, struct p_branches *p_branches) {
    for (unsigned i = 0; i < p_branches->count; i++) {
        gort__lock(&p_branches->of[i].branch.lock, RANK_CTX);
        move_references_locked(&p_branches->of[i]);
        gort__racy();
    }
    bool is_only = atomic_load(&ctx->references) == 1;
    for (unsigned i = 0; i < p_branches->count; i++) {
        gort__unlock(&p_branches->of[i].branch.lock, RANK_CTX);
    }
    return is_only;
}

static NOINLINE bool is_only_reference(gort_ctx *ctx, struct p_branches *p_branches) {
    struct g *self = gort__enter();
    gather_some(p_branches);
    bool is_only = load_relaxed(&ctx->references) == 1 && gather_all(ctx, p_branches);
    gort__leave(self);
    return is_only;
}

/* Acquire and release: every other holder's use, and any growing, come before the last release. */
bool gort__ctx_drop_reference(gort_ctx *ctx) {
    struct p_branch *own = own_p_branch(ctx);
    if (own && try_count(own, -1)) {
        return false;
    }
    for (;;) {
        size_t count = load_acquire(&ctx->references);
        gort__racy();
        if (count == 1) {
            struct p_branches *p_branches = load_acquire(&ctx->p_branches);
            if (!p_branches || is_only_reference(ctx, p_branches)) {
                /* Those still under it may borrow it and retain that, without ending it twice. */
                store_relaxed(&ctx->references, SIZE_MAX / 2);
                return true;
            }
        } else if (atomic_compare_exchange_weak(&ctx->references, &count, count - 1)) {
            return false;
        }
    }
}
