/* ctx.c: the tree of contexts, and ending a part of it.
 *
 * Ending walks down with the locks of the whole path held, and by parent pointers, so that depth
 * costs no stack. A context's last release takes its trunk's lock and then, separately, that of its
 * parent's branch. So it waits for any walk that is passing through, and nothing is freed under a
 * walker's feet. */
#include <stdlib.h>

#include "base/race.h"
#include "base/random.h"
#include "sched/state/start.h"
#include "sync/ctx_record.h"
#include "sync/hook.h"

/* ---- Ending ---- */

/* What an ending has made due, for its caller to start once the locks are free. */
struct ending {
    int error;
    struct g_list *woken;
    struct list *due_hooks;
};

/* Closing comes before `error`, so that a select on the caller's own `done` finds that case ready
 * before it can be cancelled. */
static void mark_ended_locked(gort_ctx *ctx, struct ending ending) {
    gort__race_release(ctx);
    store_relaxed(&ctx->ending, ending.error);
    gort__ctx_close_done_locked(ctx, ending.woken);
    gort__racy();
    /* Sequentially consistent: see gort__wait_begin(). */
    atomic_store(&ctx->error, ending.error);
}

/* Tells all but the children, and returns the first of those. */
static struct link *end_branch_locked(struct branch *branch, struct ending ending) {
    GORT_ASSERT(gort__lock_held(&branch->lock, RANK_CTX));
    branch->ended = true;
    for (struct link *link = branch->members.first; link; link = link->next) {
        struct g *member = CONTAINER_OF(link, struct g, ctx_link);
        if (gort__wait_cancel(member)) {
            gort__g_list_append(ending.woken, member);
        }
    }
    for (struct link *link = branch->calls.first; link; link = link->next) {
        gort__interrupter_add(CONTAINER_OF(link, struct interruptible, ctx_link));
    }
    gort__hooks_commit_locked(&branch->hooks, ending.due_hooks);
    return branch->children.first;
}

/* Goes on from a branch whose children have all ended to the context's next, and locks that.
 * Returns NULL after the last. The trunk stays locked throughout. */
static struct branch *next_branch_locked(struct branch *branch) {
    GORT_ASSERT(gort__lock_held(&branch->lock, RANK_CTX));
    gort_ctx *ctx = branch->ctx;
    unsigned number = gort__branch_number(branch);
    if (number > 0) {
        gort__unlock(&branch->lock, RANK_CTX);
    }
    if (number + 1 == gort__ctx_branch_count(ctx)) {
        return NULL;
    }
    gort__racy();
    branch = gort__ctx_branch(ctx, number + 1);
    gort__lock(&branch->lock, RANK_CTX);
    return branch;
}

static void end_tree(gort_ctx *root, struct ending ending) {
    for (gort_ctx *ctx = root;;) {
        struct branch *branch = NULL; /* of ctx, if its children are being visited */
        struct link *child = NULL;
        gort__lock(&ctx->trunk.lock, RANK_CTX);
        if (!ctx->trunk.ended) {
            mark_ended_locked(ctx, ending);
            branch = &ctx->trunk;
            child = end_branch_locked(branch, ending);
        }
        while (!child) {
            if (branch && (branch = next_branch_locked(branch))) {
                child = end_branch_locked(branch, ending);
                continue;
            }
            gort__unlock(&ctx->trunk.lock, RANK_CTX);
            if (ctx == root) {
                return;
            }
            child = ctx->sibling.next;
            branch = ctx->parent;
            ctx = branch->ctx;
        }
        ctx = CONTAINER_OF(child, gort_ctx, sibling);
    }
}

/* A timer's function may arm no other, so this one fires again for hooks that did not start. */
static int64_t expire(struct g *self, struct timer *timer, struct g_list *woken) {
    gort_ctx *ctx = CONTAINER_OF(timer, gort_ctx, timer);
    end_tree(ctx, (struct ending){-ETIMEDOUT, woken, &ctx->unstarted_hooks});
    return gort__hooks_try_start(self, &ctx->unstarted_hooks);
}

/* Inside the runtime. A waiter may free ctx once end_tree() has unlocked it. */
static void cancel(struct g *self, gort_ctx *ctx) {
    struct list due_hooks = {0};
    if (load_relaxed(&ctx->timed) && atomic_exchange(&ctx->timed, false)) {
        gort__timer_disarm(&ctx->timer);
        due_hooks = ctx->unstarted_hooks;
    }
    struct g_list woken = {0};
    end_tree(ctx, (struct ending){-ECANCELED, &woken, &due_hooks});
    if (due_hooks.first) {
        gort__hooks_start(self, &due_hooks);
    }
    if (woken.first) {
        gort__ready_all(self, &woken);
    }
}

/* ---- A context's life ---- */

static gort_ctx *allocate(int64_t deadline) {
    gort_ctx *ctx = malloc(sizeof *ctx);
    if (!ctx) {
        return NULL;
    }
    /* Field by field, since clearing the whole would take as long as the rest of its making. */
    gort__chan_init(&ctx->done, 0, 0);
    ctx->done.owner = &gort__ctx_as_owner;
    atomic_init(&ctx->ending, 0);
    atomic_init(&ctx->error, 0);
    atomic_init(&ctx->p_branches, NULL);
    ctx->sharing = (struct sharing){0};
    atomic_init(&ctx->timed, false);
    ctx->deadline = deadline;
    ctx->trunk = (struct branch){.pins = 1, .ctx = ctx};
    ctx->parent = NULL;
    ctx->timer = (struct timer){0};
    ctx->unstarted_hooks = (struct list){0};
    atomic_init(&ctx->references, 1);
    return ctx;
}

/* Returns the parent's error instead if that has begun to end, which may be long before the walk
 * reaches this branch. */
static int adopt(struct branch *parent, gort_ctx *child) {
    gort__lock(&parent->lock, RANK_CTX);
    int error = load_relaxed(&parent->ctx->ending);
    if (error == 0) {
        gort__branch_pin(parent);
        child->parent = parent;
        gort__list_append(&parent->children, &child->sibling);
    } else {
        gort__race_acquire(parent->ctx);
    }
    gort__unlock(&parent->lock, RANK_CTX);
    return error;
}

gort_ctx *gort_ctx_new(gort_ctx *parent, gort_time deadline) {
    int64_t inherited = parent ? parent->deadline : NEVER;
    bool timed = deadline.ns < inherited;
    if (timed && !gort__current_m() && gort__threads_ensure() < 0) {
        return NULL;
    }
    gort_ctx *ctx = allocate(gort__earlier(deadline.ns, inherited));
    if (!ctx) {
        return NULL;
    }
    struct branch *branch = parent ? gort__ctx_own_branch(parent) : NULL;

    struct g *self = gort__enter();
    GORT_COUNT(self, objects, 1);
    int error = branch ? adopt(branch, ctx) : 0;
    if (error == 0 && deadline.ns != NEVER && deadline.ns <= gort__os_now()) {
        error = -ETIMEDOUT;
    }
    if (error) {
        end_tree(ctx, (struct ending){error, &(struct g_list){0}, &(struct list){0}});
    } else if (timed) {
        store_relaxed(&ctx->timed, true);
        gort__timer_arm(self, &ctx->timer, expire, deadline.ns);
    }
    gort__leave(self);
    return ctx;
}

void gort_ctx_release(gort_ctx *ctx) {
    if (!ctx) {
        return;
    }
    gort__race_release(&ctx->references);
    if (!gort__ctx_drop_reference(ctx)) {
        return;
    }
    gort__race_acquire(&ctx->references);
    struct branch *parent = ctx->parent;
    struct g *self = gort__enter();
    cancel(self, ctx);
    if (parent) {
        gort__racy();
        gort__lock(&parent->lock, RANK_CTX);
        gort__list_remove(&parent->children, &ctx->sibling);
        gort__unlock(&parent->lock, RANK_CTX);
    }
    gort__leave(self);
    if (parent) {
        gort__branch_unpin(parent);
    }
    for (unsigned number = gort__ctx_branch_count(ctx); number-- > 0;) {
        gort__branch_unpin(gort__ctx_branch(ctx, number));
    }
}

void gort_ctx_cancel(gort_ctx *ctx) {
    if (ctx) {
        struct g *self = gort__enter();
        cancel(self, ctx);
        gort__leave(self);
    }
}

/* Whoever has seen `done` closed sees `ending` too, and waits the moment that `error` takes. */
int gort_ctx_error(const gort_ctx *ctx) {
    if (!ctx || load_relaxed(&ctx->ending) == 0) {
        return 0;
    }
    int error;
    for (unsigned round = 0; (error = load_acquire(&ctx->error)) == 0;) {
        gort__back_off(&round);
    }
    gort__race_acquire(ctx);
    return error;
}

gort_time gort_ctx_deadline(const gort_ctx *ctx) {
    return ctx ? GORT_TIME(ctx->deadline) : GORT_FOREVER;
}

gort_chan *gort_ctx_done(gort_ctx *ctx) {
    return ctx ? &ctx->done : NULL;
}
