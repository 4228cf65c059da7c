/* A publisher finds a subscriber under the lock, and sends after it has let go. */
#include "bug.h"

struct topic {
    gort_mutex lock;
    gort_chan *subscriber;
};

static void publish(void *arg) {
    struct topic *topic = arg;
    gort_mutex_lock(&topic->lock);
    gort_chan *subscriber = topic->subscriber;
    if (!fixed) {
        gort_mutex_unlock(&topic->lock);
    }
    EXPECT(!subscriber || GORT_SEND(subscriber, &(int){1}) == 0);
    if (fixed) {
        gort_mutex_unlock(&topic->lock);
    }
}

static void unsubscribe(void *arg) {
    struct topic *topic = arg;
    gort_mutex_lock(&topic->lock);
    gort_chan_close(topic->subscriber);
    topic->subscriber = NULL;
    gort_mutex_unlock(&topic->lock);
}

BUG(send_after_close, GORT_SIM_PANIC, 0) {
    struct topic topic = {.subscriber = gort_chan_new(sizeof(int), 1)};
    GORT_DEFER_RELEASE(topic.subscriber);
    TOGETHER(&topic, publish, unsubscribe);
}
