/* Looking whether a channel is closed and closing it are two steps. */
#include "bug.h"

struct session {
    gort_chan *done;
    gort_once closing;
};

static void close_done(void *done) {
    EXPECT(gort_chan_close(done) == 0);
}

static void shut(void *arg) {
    struct session *session = arg;
    if (fixed) {
        gort_once_do(&session->closing, close_done, session->done);
    } else if (gort_chan_recv_until(session->done, NULL, GORT_NO_WAIT) == -EAGAIN) {
        close_done(session->done);
    }
}

BUG(close_twice, GORT_SIM_PANIC, 0) {
    struct session session = {.done = gort_chan_new(0, 0)};
    GORT_DEFER_RELEASE(session.done);
    TOGETHER(&session, shut, shut);
}
