/* A waiter does not look again after it wakes, and a newcomer has taken what it was woken for. */
#include "bug.h"

struct pool {
    gort_mutex lock;
    gort_cond returned;
    int idle;
};

static void borrow(void *arg) {
    struct pool *pool = arg;
    gort_mutex_lock(&pool->lock);
    while (pool->idle == 0) {
        gort_cond_wait(&pool->returned, &pool->lock, GORT_FOREVER);
        if (!fixed) {
            break;
        }
    }
    EXPECT(--pool->idle >= 0);
    gort_mutex_unlock(&pool->lock);

    gort_mutex_lock(&pool->lock);
    pool->idle++;
    gort_mutex_unlock(&pool->lock);
    gort_cond_signal(&pool->returned);
}

BUG(stolen_wakeup, GORT_SIM_PANIC, 0) {
    struct pool pool = {.idle = 1};
    TOGETHER(&pool, borrow, borrow, borrow);
}
