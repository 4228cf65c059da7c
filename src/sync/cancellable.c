/* cancellable.c: gort_call_cancellable. sched/goroutine/interruptible.h says how it works.
 *
 * Only the outermost call has a record. That follows the thread from context to context, so an
 * inner call has nothing to set up, and a GORT_SHIELD inside one protects its block. */
#include <pthread.h>

#include "base/options.h"
#include "sched/state/start.h"
#include "sync/ctx_record.h"

struct cancellable {
    struct interruptible call;
    struct g *self;
    bool was_private;
    bool was_masked;
};

/* Returns whether it was blocked before. */
static bool mask_signal(int how) {
    sigset_t ours;
    sigset_t before;
    sigemptyset(&ours);
    sigaddset(&ours, gort__options.preempt_signal);
    pthread_sigmask(how, &ours, &before);
    return sigismember(&before, gort__options.preempt_signal) == 1;
}

static void begin(struct cancellable *scope, struct g *self) {
    scope->self = self;
    scope->was_private = self->private_stack;
    self->private_stack = false; /* others will reach the record */
    if (self->m) {
        gort_lock_thread();
        scope->was_masked = false;
        scope->call.thread_id = load_relaxed(&self->m->thread_id);
    } else {
        /* Many programs block every signal in their threads. */
        scope->was_masked = mask_signal(SIG_UNBLOCK);
        scope->call.thread_id = gort__os_thread_id();
    }
    gort__interruptible_set(&scope->call);
    gort__ctx_add_call(self, &scope->call);
}

static void end(void *arg) {
    struct cancellable *scope = arg;
    gort__ctx_remove_call(scope->self, &scope->call);
    gort__interruptible_set(NULL);
    if (scope->self->m) {
        gort_unlock_thread();
    } else if (scope->was_masked) {
        mask_signal(SIG_BLOCK);
    }
    scope->self->private_stack = scope->was_private;
}

static int outcome(const struct g *self) {
    return gort_ctx_error(self->ctx) ? -ECANCELED : 0;
}

SIM_REPLACES int gort_call_cancellable(gort_fn fn, void *arg) {
    struct g *self = gort__self();
    int error = fn ? outcome(self) : -EINVAL;
    if (error == 0 && !self->m) {
        error = gort__threads_ensure();
    }
    if (error) {
        return error;
    }
    if (gort__interruptible()) {
        fn(arg);
        return outcome(self);
    }
    struct cancellable scope;
    begin(&scope, self);
    GORT_DEFER(end, &scope);
    fn(arg);
    return outcome(self);
}
