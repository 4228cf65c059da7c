/* no_runtime.h: what a gort_reader needs to link without the runtime. */
#ifndef TEST_NO_RUNTIME_H
#define TEST_NO_RUNTIME_H

#include "fuzz.h"

#include "io/lender.h"

gort_ctx *gort_ctx_current(void) {
    return NULL;
}

int gort_ctx_error(const gort_ctx *ctx) {
    REQUIRE(!ctx);
    return 0;
}

ssize_t gort__read_borrowing(gort_fd fd, struct lender *lender, gort_time deadline) {
    (void)fd, (void)lender, (void)deadline;
    abort();
}

#endif
