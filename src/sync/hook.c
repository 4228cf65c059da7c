/* hook.c: functions that run, each in a new goroutine, when a context ends. */
#include "sync/hook.h"

#include <stdlib.h>

#include "base/race.h"
#include "sched/goroutine/spawn.h"
#include "sched/state/start.h"
#include "sync/ctx_record.h"
#include "sync/panic.h"
#include "sync/waitgroup.h"

struct gort_hook {
    struct link link;      /* in branch->hooks, under its lock, and then in a list of due ones */
    bool committed;        /* under that lock */
    struct branch *branch; /* of its context; pinned */
    gort_fn fn;
    void *arg;
    const void *spawn_pc;
    uint64_t home;
    struct timer retry;
    gort_waitgroup unfinished; /* 1 from when it is committed until fn has ended */
    _Atomic uint64_t runner;   /* the id of the goroutine that runs fn */
    bool freed_by_runner;
};

SIM_REPLACES uint64_t gort__hook_home(void) {
    return 0;
}

SIM_REPLACES bool gort__hook_go_home(uint64_t home) {
    (void)home;
    return true;
}

static void destroy(gort_hook *hook) {
    struct g *self = gort__enter();
    gort__timer_disarm(&hook->retry); /* it may still be returning from the try that succeeded */
    gort__leave(self);
    gort__branch_unpin(hook->branch);
    free(hook);
}

/* A panic here is about to end the process, which a waiter must not get ahead of. */
static void finish(void *arg) {
    gort_hook *hook = arg;
    if (hook->freed_by_runner) {
        destroy(hook);
    } else if (!gort__is_panicking(gort__self())) {
        gort_waitgroup_done(&hook->unfinished);
    }
}

static void run(void *arg) {
    gort_hook *hook = arg;
    gort__race_acquire(hook);
    gort__race_acquire(hook->branch->ctx);
    store_relaxed(&hook->runner, gort_id());
    GORT_DEFER(finish, hook);
    if (gort__hook_go_home(hook->home)) {
        hook->fn(hook->arg);
    }
}

/* Cancelling cannot fail, so a spawn that finds no memory is tried again. */
static int64_t retry(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)woken;
    gort_hook *hook = CONTAINER_OF(timer, gort_hook, retry);
    return gort__spawn_or_retry_at(self, run, hook, hook->spawn_pc);
}

void gort__hooks_commit_locked(struct list *hooks, struct list *due) {
    gort_hook *hook;
    while ((hook = (gort_hook *)gort__list_take_first(hooks))) {
        hook->committed = true;
        gort_waitgroup_add(&hook->unfinished, 1);
        gort__list_append(due, &hook->link);
    }
}

int64_t gort__hooks_try_start(struct g *self, struct list *due) {
    gort_hook *hook;
    while ((hook = (gort_hook *)gort__list_take_first(due))) {
        int64_t retry_at = gort__spawn_or_retry_at(self, run, hook, hook->spawn_pc);
        if (retry_at != NEVER) {
            gort__list_prepend(due, &hook->link);
            return retry_at;
        }
    }
    return NEVER;
}

void gort__hooks_start(struct g *self, struct list *due) {
    int64_t when = gort__hooks_try_start(self, due);
    gort_hook *hook;
    while ((hook = (gort_hook *)gort__list_take_first(due))) {
        gort__timer_arm(self, &hook->retry, retry, when);
    }
}

gort_hook *gort_ctx_on_cancel(gort_ctx *ctx, gort_fn fn, void *arg) {
    if (!ctx || !fn || (!gort__current_m() && gort__threads_ensure() < 0)) {
        return NULL;
    }
    gort_hook *hook = malloc(sizeof *hook);
    if (!hook) {
        return NULL;
    }
    struct branch *branch = gort__ctx_own_branch(ctx);
    *hook = (gort_hook){.branch = branch,
                        .fn = fn,
                        .arg = arg,
                        .spawn_pc = __builtin_return_address(0),
                        .home = gort__hook_home()};
    gort__race_release(hook);
    gort__branch_pin(branch);

    struct list due = {0};
    struct g *self = gort__enter();
    gort__lock(&branch->lock, RANK_CTX);
    gort__list_append(&branch->hooks, &hook->link);
    if (load_relaxed(&ctx->error) != 0) {
        gort__hooks_commit_locked(&branch->hooks, &due);
    }
    gort__unlock(&branch->lock, RANK_CTX);
    gort__hooks_start(self, &due);
    gort__leave(self);
    return hook;
}

bool gort_hook_free(gort_hook *hook) {
    if (!hook) {
        return true;
    }
    struct g *self = gort__enter();
    gort__lock(&hook->branch->lock, RANK_CTX);
    bool committed = hook->committed;
    if (!committed) {
        gort__list_remove(&hook->branch->hooks, &hook->link);
    }
    gort__unlock(&hook->branch->lock, RANK_CTX);
    gort__leave(self);

    if (committed) {
        /* Relaxed: only the runner can find its own id there. */
        if (self->m && load_relaxed(&hook->runner) == self->origin.id) {
            hook->freed_by_runner = true;
            return false;
        }
        gort__waitgroup_wait(&hook->unfinished, WAIT_CALLBACK, NEVER);
    }
    destroy(hook);
    return !committed;
}
