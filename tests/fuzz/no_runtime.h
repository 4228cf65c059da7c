/* no_runtime.h: what a gort_reader needs to link without the runtime. */
#ifndef TEST_NO_RUNTIME_H
#define TEST_NO_RUNTIME_H

#include "fuzz.h"

#include <gort.h>

gort_ctx *gort_ctx_current(void) {
    return NULL;
}

int gort_ctx_error(const gort_ctx *ctx) {
    REQUIRE(!ctx);
    return 0;
}

ssize_t gort_read(gort_fd fd, void *buf, size_t size, gort_time deadline) {
    (void)fd, (void)buf, (void)size, (void)deadline;
    abort();
}

#endif
