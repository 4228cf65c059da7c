/* A caller that has timed out leaves its helper sending to nobody. */
#include "bug.h"

static void answer(void *replies) {
    GORT_SEND(replies, &(int){42});
    gort_chan_release(replies);
}

BUG(abandoned_reply, GORT_SIM_LEAK, GORT_SIM_STALLS) {
    gort_chan *replies = gort_chan_new(sizeof(int), fixed ? 1 : 0);
    gort_go(answer, gort_chan_retain(replies));
    int reply;
    gort_chan_recv_until(replies, &reply, gort_after(30 * GORT_SECOND));
    gort_chan_release(replies);
}
