/* ctx.c: the tree of contexts, and ending a part of it.
 *
 * Ending walks down with the locks of the whole path held, and by parent pointers, so that depth
 * costs no stack. A context's last release takes its lock and then, separately, its parent's. So it
 * waits for any walk that is passing through, and nothing is freed under a walker's feet.
 *
 * A server's root has a child for each request, and all its Ps would meet at that one lock. So a
 * context that has had many children grows branches: a hidden child for each P, which adopts in its
 * place. */
#include <stdlib.h>

#include "base/race.h"
#include "base/random.h"
#include "sched/goroutine/life.h"
#include "sched/state/start.h"
#include "sync/ctx_record.h"
#include "sync/hook.h"
#include "sync/keys.h"

/* Branches cost about as much as this many children do, were every P to make one. */
enum { BRANCH_COUNT = 64, ADOPTIONS_BEFORE_BRANCHING = 256 };

/* Each is NULL or a reference, which the context's last release drops. */
struct branches {
    _Atomic(gort_ctx *) of[BRANCH_COUNT];
};

/* Closing comes before `error`, so that a select on the caller's own `done` finds that case ready
 * before it can be cancelled. */
static void end_locked(gort_ctx *ctx, int error, struct g_list *woken, struct list *due_hooks) {
    gort__race_release(ctx);
    store_relaxed(&ctx->ending, error);
    gort__chan_close(gort__ctx_done(ctx), woken);
    gort__racy();
    /* Sequentially consistent: see gort__wait_begin(). */
    atomic_store(&ctx->error, error);
    for (struct link *link = ctx->members.first; link; link = link->next) {
        struct g *member = CONTAINER_OF(link, struct g, ctx_link);
        if (gort__wait_cancel(member)) {
            gort__g_list_append(woken, member);
        }
    }
    for (struct link *link = ctx->calls.first; link; link = link->next) {
        gort__interrupter_add(CONTAINER_OF(link, struct interruptible, ctx_link));
    }
    gort__hooks_commit_locked(&ctx->hooks, due_hooks);
}

static void end_tree(gort_ctx *root, int error, struct g_list *woken, struct list *due_hooks) {
    gort_ctx *ctx = root;
    for (;;) {
        gort__lock(&ctx->lock, RANK_CTX);
        struct link *next = NULL;
        if (load_relaxed(&ctx->error) == 0) {
            end_locked(ctx, error, woken, due_hooks);
            next = ctx->children.first;
        }
        while (!next) {
            if (ctx == root) {
                gort__unlock(&ctx->lock, RANK_CTX);
                return;
            }
            gort__unlock(&ctx->lock, RANK_CTX);
            next = ctx->sibling.next;
            ctx = ctx->parent;
        }
        ctx = CONTAINER_OF(next, gort_ctx, sibling);
    }
}

/* A timer's function may arm no other, so this one fires again for hooks that did not start. */
static int64_t expire(struct g *self, struct timer *timer, struct g_list *woken) {
    gort_ctx *ctx = CONTAINER_OF(timer, gort_ctx, timer);
    end_tree(ctx, -ETIMEDOUT, woken, &ctx->unstarted_hooks);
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
    end_tree(ctx, -ECANCELED, &woken, &due_hooks);
    if (due_hooks.first) {
        gort__hooks_start(self, &due_hooks);
    }
    if (woken.first) {
        gort__ready_all(self, &woken);
    }
}

/* An unbuffered channel of empty elements, with a zeroed context where its buffer would be. */
static gort_ctx *allocate(void) {
    gort_chan *done = gort_chan_new(sizeof(gort_ctx), 1);
    if (!done) {
        return NULL;
    }
    done->elem_size = 0;
    done->capacity = 0;
    gort_ctx *ctx = (gort_ctx *)(void *)done->buffer;
    *ctx = (gort_ctx){.references = 1};
    return ctx;
}

/* Returns the parent's error instead if that has ended. */
static int adopt(gort_ctx *parent, gort_ctx *child) {
    gort__lock(&parent->lock, RANK_CTX);
    int error = load_relaxed(&parent->error);
    if (error == 0) {
        gort__ctx_pin(parent);
        child->parent = parent;
        store_relaxed(&parent->adoptions, (uint16_t)(load_relaxed(&parent->adoptions) + 1));
        gort__list_append(&parent->children, &child->sibling);
    } else {
        gort__race_acquire(parent);
    }
    gort__unlock(&parent->lock, RANK_CTX);
    return error;
}

static gort_ctx *make_child(gort_ctx *parent, gort_time deadline) {
    int64_t inherited = parent ? parent->deadline : NEVER;
    bool timed = deadline.ns < inherited;
    if (timed && !gort__current_m() && gort__threads_ensure() < 0) {
        return NULL;
    }
    gort_ctx *ctx = allocate();
    if (!ctx) {
        return NULL;
    }
    ctx->deadline = gort__earlier(deadline.ns, inherited);

    struct g *self = gort__enter();
    int error = parent ? adopt(parent, ctx) : 0;
    if (error == 0 && deadline.ns != NEVER && deadline.ns <= gort__os_now()) {
        error = -ETIMEDOUT;
    }
    if (error) {
        end_tree(ctx, error, &(struct g_list){0}, &(struct list){0});
    } else if (timed) {
        store_relaxed(&ctx->timed, true);
        gort__timer_arm(self, &ctx->timer, expire, deadline.ns);
    }
    gort__leave(self);
    return ctx;
}

/* Any number would be right. Callers without a P are told apart by their threads. */
static size_t own_branch_number(void) {
    const struct m *m = gort__current_m();
    const struct p *p = m ? load_relaxed(&m->p) : NULL;
    uint64_t hash = (uintptr_t)gort__self() * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return (p ? (size_t)p->id : m ? 0 : hash) % BRANCH_COUNT;
}

/* Returns the parent itself if memory is short. Release and acquire publish what is made here. */
static NOINLINE gort_ctx *own_branch(gort_ctx *parent) {
    struct branches *branches = load_acquire(&parent->branches);
    if (!branches) {
        branches = calloc(1, sizeof *branches);
        gort__race_release(&parent->branches);
        if (!atomic_compare_exchange_strong(&parent->branches, &(struct branches *){0}, branches)) {
            free(branches);
        }
        return parent;
    }
    _Atomic(gort_ctx *) *slot = &branches->of[own_branch_number()];
    gort_ctx *branch = load_acquire(slot);
    gort__race_acquire(&parent->branches);
    if (!branch) {
        gort_ctx *fresh = make_child(parent, GORT_FOREVER);
        gort__race_release(&parent->branches);
        if (!atomic_compare_exchange_strong(slot, &branch, fresh)) {
            gort_ctx_release(fresh);
        }
        return parent;
    }
    return branch;
}

/* A parent ends just before its branches, and a child made after that must be born ended. */
gort_ctx *gort_ctx_new(gort_ctx *parent, gort_time deadline) {
    bool is_busy = parent && load_relaxed(&parent->adoptions) >= ADOPTIONS_BEFORE_BRANCHING &&
                   load_relaxed(&parent->ending) == 0 && gort__proc_count() > 1;
    return make_child(is_busy ? own_branch(parent) : parent, deadline);
}

static void release_branches(struct branches *branches) {
    for (size_t i = 0; i < BRANCH_COUNT; i++) {
        gort_ctx_release(load_relaxed(&branches->of[i]));
    }
    free(branches);
}

gort_ctx *gort_ctx_retain(gort_ctx *ctx) {
    if (ctx) {
        atomic_fetch_add_explicit(&ctx->references, 1, memory_order_relaxed);
    }
    return ctx;
}

void gort_ctx_release(gort_ctx *ctx) {
    if (!ctx) {
        return;
    }
    gort__race_release(&ctx->references);
    /* Acquire and release: every other holder's use comes before the last one's freeing. */
    if (atomic_fetch_sub_explicit(&ctx->references, 1, memory_order_acq_rel) > 1) {
        return;
    }
    gort__race_acquire(&ctx->references);
    gort_ctx *parent = ctx->parent;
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
        gort__ctx_unpin(parent);
    }
    if (unlikely(load_relaxed(&ctx->branches))) {
        release_branches(load_relaxed(&ctx->branches));
    }
    gort__ctx_unpin(ctx);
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
    return ctx ? gort__ctx_done(ctx) : NULL;
}

gort_ctx *gort_ctx_current(void) {
    return gort__self()->ctx;
}

static void release_ctx(struct g *self) {
    (void)self;
    gort_ctx_swap(NULL);
}

gort_ctx *gort_ctx_swap(gort_ctx *ctx) {
    struct g *self = gort__self();
    gort_ctx *before = self->ctx;
    if (ctx == before) {
        return before;
    }
    if (!self->m && ctx && gort__guest_enrol(self) < 0) {
        gort_panic("gort_ctx_swap: the thread is out of memory or of pthread keys");
    }
    if (unlikely(!load_relaxed(&gort__release_ctx))) {
        store_relaxed(&gort__release_ctx, release_ctx);
    }

    gort__enter();
    struct interruptible *call = gort__interruptible();
    if (before) {
        gort__lock(&before->lock, RANK_CTX);
        gort__list_remove(&before->members, &self->ctx_link);
        if (call) {
            gort__ctx_remove_call_locked(before, call);
        }
        gort__unlock(&before->lock, RANK_CTX);
    }
    if (ctx) {
        gort__ctx_pin(ctx);
        gort__lock(&ctx->lock, RANK_CTX);
        gort__list_append(&ctx->members, &self->ctx_link);
        if (call) {
            gort__ctx_add_call_locked(ctx, call);
        }
        gort__unlock(&ctx->lock, RANK_CTX);
    }
    self->ctx = ctx;
    self->ctx_error = ctx ? &ctx->error : NULL;
    gort__leave(self);
    if (before) {
        gort__ctx_unpin(before);
    }
    return before;
}
