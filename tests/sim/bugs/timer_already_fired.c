/* Resetting a timer does not stop a function that has started, which then expires a fresh entry. */
#include "bug.h"

#define LIFETIME (60 * GORT_SECOND)

struct entry {
    gort_mutex lock;
    gort_time expires;
    bool present;
};

static void expire(void *arg) {
    struct entry *entry = arg;
    gort_mutex_lock(&entry->lock);
    if (!fixed || gort_since(entry->expires) >= 0) {
        entry->present = false;
    }
    gort_mutex_unlock(&entry->lock);
}

BUG(timer_already_fired, GORT_SIM_PANIC, GORT_SIM_STALLS) {
    struct entry entry = {.expires = gort_after(LIFETIME), .present = true};
    gort_timer *timer = gort_timer_new_func(LIFETIME, expire, &entry);

    gort_mutex_lock(&entry.lock);
    entry.present = true;
    entry.expires = gort_after(LIFETIME);
    gort_timer_reset(timer, LIFETIME);
    gort_mutex_unlock(&entry.lock);

    gort_mutex_lock(&entry.lock);
    EXPECT(entry.present || gort_since(entry.expires) >= 0);
    gort_mutex_unlock(&entry.lock);
    gort_timer_free(timer);
}
