/* A producer looks at the context and then sends without watching it. */
#include "bug.h"

struct feed {
    gort_ctx *ctx;
    gort_chan *items;
};

static void produce(void *arg) {
    struct feed *feed = arg;
    for (int item = 0; item < 8 && gort_ctx_error(feed->ctx) == 0; item++) {
        gort_case cases[] = {GORT_CASE_SEND(feed->items, &item),
                             GORT_CASE_RECV(gort_ctx_done(feed->ctx), NULL)};
        gort_select(cases, fixed ? 2 : 1, GORT_FOREVER);
    }
    gort_chan_release(feed->items);
    gort_ctx_release(feed->ctx);
}

BUG(cancellation_missed, GORT_SIM_LEAK, 0) {
    struct feed feed = {gort_ctx_new(NULL, GORT_FOREVER), gort_chan_new(sizeof(int), 0)};
    GORT_DEFER_RELEASE(feed.ctx);
    GORT_DEFER_RELEASE(feed.items);
    gort_go_copy(produce, &(struct feed){gort_ctx_retain(feed.ctx), gort_chan_retain(feed.items)},
                 sizeof feed);
    for (int wanted = 0; wanted < 3; wanted++) {
        gort_chan_recv(feed.items, NULL);
    }
    gort_ctx_cancel(feed.ctx);
    gort_chan_recv_until(feed.items, NULL, GORT_NO_WAIT); /* meant to free the producer */
}
