/* thread_stack.c: gort_call_on_thread_stack.
 *
 * While a goroutine runs, its thread's own stack is free below the suspended scheduler. The call is
 * made there. To the scheduler it is one announced blocking call, and meanwhile the thread forgets
 * that it is an M, so that whatever calls gort from there is served as a plain thread. */
#include "sched/state/observe.h"
#include "sync/ctx_record.h"
#include "sync/panic.h"

struct visit {
    gort_fn fn;
    void *arg;
    struct m *m;
    gort_ctx *ctx;    /* the goroutine's, lent to the plain thread; pinned */
    unsigned carried; /* the ways out that are to be carried back to the goroutine */
    enum way_out way_out;
    char message[PANIC_MESSAGE_SIZE];
};

/* Not inlined, so that the address is not one from before a switch. */
static NOINLINE void become(struct m *m) {
    atomic_signal_fence(memory_order_seq_cst);
    gort__m = m;
    atomic_signal_fence(memory_order_seq_cst);
}

static void call_under_context(void *arg) {
    const struct visit *visit = arg;
    gort_ctx_swap(visit->ctx);
    visit->fn(visit->arg);
}

static void call_as_plain_thread(void *arg) {
    struct visit *visit = arg;
    become(NULL);
    if (visit->carried) {
        visit->way_out =
            gort__call_stopping(visit->carried, call_under_context, visit, visit->message);
    } else {
        call_under_context(visit);
    }
}

static void come_back(struct visit *const *visiting) {
    struct visit *visit = *visiting;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_moved();
    }
    gort_ctx_swap(NULL);
    become(visit->m);
    store_relaxed(&visit->m->call.is_away, false); /* the exit's exchange publishes it */
    gort_syscall_exit();
    gort_ctx_swap(visit->ctx);
    gort_unlock_thread();
    if (visit->ctx) {
        gort__ctx_unpin(visit->ctx);
    }
}

static void go_and_come_back(struct g *self, struct visit *visit) {
    gort_lock_thread();
    if (self->ctx) {
        gort__ctx_pin(self->ctx);
    }
    visit->m = self->m;
    visit->ctx = gort_ctx_swap(NULL);
    /* A C++ exception may pass through. */
    __attribute__((cleanup(come_back), unused)) struct visit *visiting = visit;
    store_relaxed(&visit->m->call.is_away, true);
    gort_syscall_enter();
    char *top = (char *)load_relaxed(&visit->m->g0.sp) - ARCH_RED_ZONE;
    top -= (uintptr_t)top % 16;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_call_on(top, call_as_plain_thread, visit);
    } else {
        gort__arch_call_on(top, call_as_plain_thread, visit);
    }
}

static void visit_thread_stack(struct g *self, gort_fn fn, void *arg) {
    struct visit visit = {.fn = fn, .arg = arg};
    /* At a setjmp, ThreadSanitizer forgets those at lower addresses: maybe the goroutine's. */
    if (!__tsan_acquire) {
        visit.carried = OUT_BY_EXIT | (gort__would_recover(self) ? OUT_BY_PANIC : 0);
    }
    go_and_come_back(self, &visit);
    if (visit.way_out == OUT_BY_PANIC) {
        gort_panic("%s", visit.message);
    }
    if (visit.way_out == OUT_BY_EXIT) {
        gort_exit();
    }
}

SIM_REPLACES int gort_call_on_thread_stack(gort_fn fn, void *arg) {
    struct g *self = gort__self();
    if (!fn) {
        return -EINVAL;
    }
    if (self->m) {
        visit_thread_stack(self, fn, arg);
    } else if (self->segments) {
        return -ENOTSUP;
    } else {
        fn(arg);
    }
    return 0;
}
