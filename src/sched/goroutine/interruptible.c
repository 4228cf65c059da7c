/* interruptible.c: the handler's side of cancelling a system call. */
#include "sched/goroutine/interruptible.h"

#include "base/report.h"
#include "os/blocked.h"
#include "os/images.h"
#include "sched/goroutine/recipient.h"

/* Not inlined, so that the address is not one from before a switch. */
NOINLINE void gort__interruptible_set(struct interruptible *call) {
    if (call) {
        atomic_init(&call->result, SIGNAL_RESULT_NONE);
        if (gort__os_images_lag()) {
            gort__os_images_refresh();
        }
    }
    atomic_signal_fence(memory_order_seq_cst);
    gort__thread_interruptible = call;
    atomic_signal_fence(memory_order_seq_cst);
}

/* A thread that is only about to make a call looks wound back too, and that call may not block. So
 * it must have been seen there before, by the monitor or at the last signal. */
static bool was_blocked(struct interruptible *call, const struct arch_call *cut) {
    bool was_seen =
        gort__os_is_same_call(cut, &call->target) || gort__os_is_same_call(cut, &call->restarted);
    call->restarted = *cut;
    return was_seen;
}

/* Code that takes no notice of the error, and starts its timeout afresh, would never get out. */
static bool is_futile(struct interruptible *call, const struct arch_call *cut,
                      struct os_wait wait) {
    enum { MOST_FAILURES = 100 };
    uint64_t hash = wait.descriptors ^ (uint64_t)cut->sp << 16 ^ (uint64_t)cut->number << 52;
    call->failures = wait.descriptors && hash == call->last_failed ? call->failures + 1 : 1;
    call->last_failed = hash;
    return call->failures > MOST_FAILURES;
}

static void name_recipient(struct interruptible *call, const char *path) {
    const char *slash = strrchr(path, '/');
    gort__format(call->left_alone_for, sizeof call->left_alone_for, "%s", slash ? slash + 1 : path);
}

static enum signal_result judge(struct interruptible *call, ucontext_t *context) {
    struct arch_call cut;
    enum os_cut how = gort__os_cut_call(context, &call->target, &cut);
    if (how == OS_NOT_CUT || (how == OS_CUT_RESTART && !was_blocked(call, &cut))) {
        return SIGNAL_RESULT_NONE;
    }
    if (!gort__os_is_wait(cut.number)) {
        name_recipient(call, "");
        return SIGNAL_RESULT_LEFT_ALONE;
    }
    struct recipient recipient = gort__recipient_of(&cut, context);
    struct os_wait wait = gort__os_wait_of(&cut);
    if (gort__takes_an_error(recipient.kind, wait) && !is_futile(call, &cut, wait)) {
        gort__arch_call_return(&cut, context, -ECANCELED);
        call->restarted.pc = 0;
        return SIGNAL_RESULT_FAILED;
    }
    /* On a socket with a timeout. To stdio EINTR is an error too, but a short write is none. */
    if (recipient.kind == RECIPIENT_STDIO && how == OS_CUT_EINTR) {
        gort__arch_call_return(&cut, context, 0);
    }
    name_recipient(call, recipient.path);
    return SIGNAL_RESULT_LEFT_ALONE;
}

void gort__interruptible_on_signal(ucontext_t *context) {
    struct interruptible *call = gort__interruptible();
    /* Acquire here and release below: each pairs with its opposite in the interrupter. */
    if (call && load_acquire(&call->result) == SIGNAL_RESULT_PENDING) {
        const struct m *m = gort__current_m();
        bool is_in_runtime = m && load_relaxed(&m->inside);
        store_release(&call->result, is_in_runtime ? SIGNAL_RESULT_NONE : judge(call, context));
    }
}
