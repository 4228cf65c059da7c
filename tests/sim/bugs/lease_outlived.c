/* The holder of a lease checks it and then writes, however long it is held up in between. */
#include "bug.h"

#define TERM (10 * GORT_SECOND)

struct store {
    gort_mutex lock;
    int epoch, last_writer;
    gort_time expires;
    gort_chan *finished;
};

static void write_as(struct store *store, int epoch) {
    gort_mutex_lock(&store->lock);
    if (!fixed || epoch == store->epoch) {
        EXPECT(epoch >= store->last_writer);
        store->last_writer = epoch;
    }
    gort_mutex_unlock(&store->lock);
}

static void lead(void *arg) {
    struct store *store = arg;
    if (gort_since(store->expires) < 0) {
        write_as(store, 1);
    }
    gort_chan_close(store->finished);
}

static void take_over(void *arg) {
    struct store *store = arg;
    gort_chan_recv_until(store->finished, NULL, store->expires);
    gort_mutex_lock(&store->lock);
    int epoch = ++store->epoch;
    gort_mutex_unlock(&store->lock);
    write_as(store, epoch);
}

BUG(lease_outlived, GORT_SIM_PANIC, GORT_SIM_STALLS) {
    struct store store = {.epoch = 1, .expires = gort_after(TERM), .finished = gort_chan_new(0, 0)};
    GORT_DEFER_RELEASE(store.finished);
    TOGETHER(&store, lead, take_over);
}
