/* The condition is changed without the lock, so its signal can come just before the wait. */
#include "bug.h"

#include <stdatomic.h>

struct service {
    gort_mutex lock;
    gort_cond changed;
    atomic_bool stopping;
};

static void serve(void *arg) {
    struct service *service = arg;
    gort_mutex_lock(&service->lock);
    while (!service->stopping) {
        gort_cond_wait(&service->changed, &service->lock, GORT_FOREVER);
    }
    gort_mutex_unlock(&service->lock);
}

static void stop(void *arg) {
    struct service *service = arg;
    if (fixed) {
        gort_mutex_lock(&service->lock);
    }
    service->stopping = true;
    if (fixed) {
        gort_mutex_unlock(&service->lock);
    }
    gort_cond_broadcast(&service->changed);
}

BUG(lost_signal, GORT_SIM_DEADLOCK, 0) {
    struct service service = {0};
    TOGETHER(&service, serve, stop);
}
