/* member.c: putting a goroutine or a plain thread under a context, with its cancellable call. */
#include "sched/goroutine/forker.h"
#include "sched/goroutine/life.h"
#include "sync/ctx_record.h"
#include "sync/keys.h"

static struct branch *branch_of(const struct g *self) {
    return self->ctx ? gort__ctx_branch(self->ctx, self->ctx_branch) : NULL;
}

/* ---- Cancellable calls ---- */

static void add_call_locked(struct branch *branch, struct interruptible *call) {
    GORT_ASSERT(gort__lock_held(&branch->lock, RANK_CTX));
    gort__list_append(&branch->calls, &call->ctx_link);
    if (unlikely(branch->ended)) {
        gort__interrupter_add(call);
    }
}

static void remove_call_locked(struct branch *branch, struct interruptible *call) {
    GORT_ASSERT(gort__lock_held(&branch->lock, RANK_CTX));
    gort__list_remove(&branch->calls, &call->ctx_link);
    if (unlikely(branch->ended)) {
        gort__interrupter_remove(call);
    }
}

static void tell_context(struct g *self, struct interruptible *call,
                         void (*change)(struct branch *branch, struct interruptible *call)) {
    struct branch *branch = branch_of(self);
    if (branch) {
        gort__enter();
        gort__lock(&branch->lock, RANK_CTX);
        change(branch, call);
        gort__unlock(&branch->lock, RANK_CTX);
        gort__leave(self);
    }
}

void gort__ctx_add_call(struct g *self, struct interruptible *call) {
    tell_context(self, call, add_call_locked);
}

void gort__ctx_remove_call(struct g *self, struct interruptible *call) {
    tell_context(self, call, remove_call_locked);
}

/* ---- Members ---- */

static void release_ctx(struct g *self) {
    gort__branch_unpin(gort__ctx_move(self, NULL));
}

struct branch *gort__ctx_move(struct g *self, gort_ctx *ctx) {
    if (!self->m && ctx && gort__guest_enrol(self) < 0) {
        gort_panic("gort_ctx_swap: the thread is out of memory or of pthread keys");
    }
    if (unlikely(!load_relaxed(&gort__release_ctx))) {
        store_relaxed(&gort__release_ctx, release_ctx);
    }
    struct branch *from = branch_of(self);
    struct branch *to = ctx ? gort__ctx_own_branch(ctx) : NULL;

    gort__enter();
    struct interruptible *call = gort__interruptible();
    if (from) {
        gort__lock(&from->lock, RANK_CTX);
        gort__list_remove(&from->members, &self->ctx_link);
        if (call) {
            remove_call_locked(from, call);
        }
        gort__unlock(&from->lock, RANK_CTX);
    }
    if (to) {
        gort__branch_pin(to);
        gort__lock(&to->lock, RANK_CTX);
        gort__list_append(&to->members, &self->ctx_link);
        if (call) {
            add_call_locked(to, call);
        }
        gort__unlock(&to->lock, RANK_CTX);
        self->ctx_branch = (uint8_t)gort__branch_number(to);
    }
    self->ctx = ctx;
    self->ctx_error = ctx ? &ctx->error : NULL;
    gort__leave(self);
    gort__forker_changed(self);
    return from;
}

gort_ctx *gort_ctx_swap(gort_ctx *ctx) {
    struct g *self = gort__self();
    gort_ctx *before = self->ctx;
    struct branch *left = ctx != before ? gort__ctx_move(self, ctx) : NULL;
    if (left) {
        gort__branch_unpin(left);
    }
    return before;
}

gort_ctx *gort_ctx_current(void) {
    return gort__self()->ctx;
}
