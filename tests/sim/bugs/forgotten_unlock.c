/* A return that is taken only after a lost race leaves the lock held. */
#include "bug.h"

struct cache {
    gort_mutex lock;
    int value;
};

static void fetch(void *arg) {
    struct cache *cache = arg;
    gort_mutex_lock(&cache->lock);
    bool is_cached = cache->value != 0;
    gort_mutex_unlock(&cache->lock);
    if (is_cached) {
        return;
    }
    gort_mutex_lock(&cache->lock);
    if (cache->value != 0 && !fixed) {
        return;
    }
    cache->value = 42;
    gort_mutex_unlock(&cache->lock);
}

BUG(forgotten_unlock, GORT_SIM_DEADLOCK, 0) {
    struct cache cache = {0};
    TOGETHER(&cache, fetch, fetch);
    fetch(&cache);
}
