/* Readers and writers share one condition, and a signal meant for one kind wakes the other. */
#include "bug.h"

struct mailbox {
    gort_mutex lock;
    gort_cond changed;
    bool full;
};

static void turn(struct mailbox *box, bool to_full) {
    gort_mutex_lock(&box->lock);
    while (box->full == to_full) {
        gort_cond_wait(&box->changed, &box->lock, GORT_FOREVER);
    }
    box->full = to_full;
    (fixed ? gort_cond_broadcast : gort_cond_signal)(&box->changed);
    gort_mutex_unlock(&box->lock);
}

static void put(void *box) {
    turn(box, true);
}

static void take(void *box) {
    turn(box, false);
}

BUG(wrong_waiter_woken, GORT_SIM_DEADLOCK, 0) {
    struct mailbox box = {0};
    TOGETHER(&box, take, put, take, put);
}
