/* scope.c: a block under a context of its own, for GORT_WITH_DEADLINE and its relatives. */
#include "sync/ctx_record.h"

void *gort_scope_begin(gort_ctx *parent, gort_time deadline) {
    gort_ctx *ctx = gort_ctx_new(parent, deadline);
    if (!ctx) {
        gort_panic("gort_scope_begin: no memory or no thread for the context of a block");
    }
    /* The block may drop the last reference to the outer one, as by joining its group. */
    ctx->outer = gort__ctx_move(gort__self(), ctx);
    return ctx;
}

void gort_scope_end(void *scope) {
    gort_ctx *ctx = scope;
    gort_ctx_swap(ctx->outer ? ctx->outer->ctx : NULL);
    if (ctx->outer) {
        gort__branch_unpin(ctx->outer);
    }
    gort_ctx_cancel(ctx);
    gort_ctx_release(ctx);
}
