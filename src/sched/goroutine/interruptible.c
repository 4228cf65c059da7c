#include "sched/goroutine/interruptible.h"

#include "os/blocked.h"

/* Only assembly reads it. */
__attribute__((used)) THREAD_LOCAL struct interruptible *gort__thread_interruptible;

/* Not inlined, so that the address is not one from before a switch. */
NOINLINE void gort__interruptible_set(struct interruptible *call) {
    if (call) {
        atomic_init(&call->aimed, false);
    }
    atomic_signal_fence(memory_order_seq_cst);
    gort__thread_interruptible = call;
    atomic_signal_fence(memory_order_seq_cst);
}

void gort__interruptible_on_signal(ucontext_t *context) {
    struct interruptible *call = gort__interruptible();
    /* Acquire here and release below: each pairs with its opposite in aim_locked(). */
    if (!call || !load_acquire(&call->aimed)) {
        return;
    }
    const struct m *m = gort__current_m();
    if (!m || !load_relaxed(&m->inside)) {
        gort__os_fail_call(&call->target, context);
    }
    store_release(&call->aimed, false);
}
