/* There is room for one error, as only the first failure should report, and nobody receives until
 * every worker is done. */
#include "bug.h"

struct batch {
    gort_ctx *ctx;
    gort_chan *errors;
};

static void fail_unless_cancelled(void *arg) {
    struct batch *batch = arg;
    if (gort_ctx_error(batch->ctx) == 0) {
        gort_ctx_cancel(batch->ctx);
        gort_chan_send_until(batch->errors, &(int){-EIO}, fixed ? GORT_NO_WAIT : GORT_FOREVER);
    }
}

BUG(wait_before_draining, GORT_SIM_DEADLOCK, 0) {
    struct batch batch = {gort_ctx_new(NULL, GORT_FOREVER), gort_chan_new(sizeof(int), 1)};
    GORT_DEFER_RELEASE(batch.ctx);
    GORT_DEFER_RELEASE(batch.errors);
    TOGETHER(&batch, fail_unless_cancelled, fail_unless_cancelled);
    EXPECT(gort_chan_len(batch.errors) == 1);
}
