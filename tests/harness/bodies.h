/* bodies.h: small gort_fns that many cases give to a goroutine, a timer, a hook or a defer. */
#ifndef TEST_BODIES_H
#define TEST_BODIES_H

#include "go.h"

#include <stdatomic.h>

static inline void do_nothing(void *unused) {
    (void)unused;
}

/* Takes a pointer to an atomic_int. */
static inline void count_run(void *runs) {
    ++*(atomic_int *)runs;
}

/* Takes an int_chan. */
static inline void send_one(void *ch) {
    send_int(ch, 1);
}

static inline void cancel_context(void *ctx) {
    gort_ctx_cancel(ctx);
}

#endif
