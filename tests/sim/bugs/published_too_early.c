/* A result is announced before it is stored. No gort call comes between the two. */
#include "bug.h"

struct future {
    gort_chan *ready;
    int value;
};

static void compute(void *arg) {
    struct future *future = arg;
    if (fixed) {
        future->value = 42;
    }
    gort_chan_close(future->ready);
    if (!fixed) {
        future->value = 42;
    }
}

static void await(void *arg) {
    struct future *future = arg;
    gort_chan_recv(future->ready, NULL);
    EXPECT(future->value == 42);
}

BUG(published_too_early, GORT_SIM_PANIC, 0) {
    struct future future = {.ready = gort_chan_new(0, 0)};
    GORT_DEFER_RELEASE(future.ready);
    TOGETHER(&future, compute, await);
}
