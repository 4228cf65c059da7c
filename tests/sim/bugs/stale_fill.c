/* Six goroutines, and three orderings: a reader misses and reads the database before a write, the
 * write's invalidation comes before that reader fills the cache, and so does its repeat. */
#include "bug.h"

struct service {
    gort_mutex lock;
    int database, cached, invalidations;
    gort_chan *written;
};

static int get(struct service *s, const int *field) {
    gort_mutex_lock(&s->lock);
    int value = *field;
    gort_mutex_unlock(&s->lock);
    return value;
}

static void read_through(void *arg) {
    struct service *s = arg;
    int invalidations = get(s, &s->invalidations);
    if (get(s, &s->cached) == 0) {
        int value = get(s, &s->database);
        gort_mutex_lock(&s->lock);
        if (s->cached == 0 && (!fixed || invalidations == s->invalidations)) {
            s->cached = value;
        }
        gort_mutex_unlock(&s->lock);
    }
}

static void invalidate(void *arg) {
    struct service *s = arg;
    gort_chan_recv(s->written, NULL);
    gort_mutex_lock(&s->lock);
    s->cached = 0;
    s->invalidations++;
    gort_mutex_unlock(&s->lock);
}

static void write_through(void *arg) {
    struct service *s = arg;
    gort_mutex_lock(&s->lock);
    s->database = 2;
    gort_mutex_unlock(&s->lock);
    gort_chan_close(s->written);
}

BUG(stale_fill, GORT_SIM_PANIC, 0) {
    struct service s = {.database = 1, .written = gort_chan_new(0, 0)};
    GORT_DEFER_RELEASE(s.written);
    TOGETHER(&s, read_through, read_through, read_through, write_through, invalidate, invalidate);
    EXPECT(s.cached != 1);
}
