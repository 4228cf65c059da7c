/* A send that seemed sure of room is made under a lock, which the receiver takes first. */
#include "bug.h"

struct watcher {
    gort_mutex lock;
    gort_chan *changed;
};

static void notify(void *arg) {
    struct watcher *watcher = arg;
    if (gort_chan_len(watcher->changed) == 0) {
        gort_mutex_lock(&watcher->lock);
        gort_chan_send_until(watcher->changed, NULL, fixed ? GORT_NO_WAIT : GORT_FOREVER);
        gort_mutex_unlock(&watcher->lock);
    }
}

BUG(send_under_lock, GORT_SIM_DEADLOCK, 0) {
    struct watcher watcher = {.changed = gort_chan_new(0, 1)};
    GORT_DEFER_RELEASE(watcher.changed);
    gort_waitgroup notifiers = {0};
    gort_waitgroup_go(&notifiers, notify, &watcher);
    gort_waitgroup_go(&notifiers, notify, &watcher);
    while (gort_waitgroup_wait_until(&notifiers, gort_after(GORT_SECOND)) != 0) {
        gort_mutex_lock(&watcher.lock);
        gort_chan_recv_until(watcher.changed, NULL, GORT_NO_WAIT);
        gort_mutex_unlock(&watcher.lock);
    }
}
