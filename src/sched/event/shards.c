/* shards.c: opens the instances, chooses one for each descriptor, and polls them. */
#include "sched/event/shards.h"

#include <string.h>

#include "os/io.h"
#include "os/poll.h"

/* Up to this many Ps do well with one instance, and are spared the cost of nesting. */
enum { PS_WITHOUT_SHARDS = 16, PS_FOR_EACH_SHARD = 8 };

/* Traffic is heavy at an event in this time, which keeps a shared lock about a tenth busy. */
#define HEAVY_INTERVAL (4 * MICROSECOND)
#define REVIEW_PERIOD MILLISECOND
/* They stay apart for this long afterwards, and more for each descriptor, because the kernel visits
 * every one of those when it nests them. */
#define LEAST_TIME_APART (100 * MILLISECOND)
#define TIME_APART_FOR_EACH (100 * MICROSECOND)

struct shards gort__shards;

static struct {
    OWN_CACHE_LINE struct lock lock;
    int64_t at, nest_at;
    uint64_t event_count;
} review;

static void take_apart(void) {
    atomic_store(&gort__shards.are_apart, true);
    for (int i = 0; i < gort__shards.count; i++) {
        gort__os_epoll_remove(gort__shards.root.epoll, gort__shards.at[i].epoll);
    }
}

/* If the kernel refuses, they just stay apart. */
static void nest(void) {
    for (int i = 0; i < gort__shards.count; i++) {
        if (gort__os_epoll_add(gort__shards.root.epoll, gort__shards.at[i].epoll, EPOLLIN,
                               (uint64_t)i + 1, false) != 0) {
            take_apart();
            return;
        }
    }
    atomic_store(&gort__shards.are_apart, false);
}

static void review_locked(int64_t now) {
    GORT_ASSERT(gort__lock_held(&review.lock, RANK_LEAF));
    uint64_t event_count = 0;
    int64_t descriptor_count = 0;
    for (int i = 0; i < gort__shards.count; i++) {
        event_count += load_relaxed(&gort__shards.at[i].event_count);
        descriptor_count += load_relaxed(&gort__shards.at[i].descriptor_count);
    }
    bool is_heavy =
        (int64_t)(event_count - review.event_count) > (now - review.at) / HEAVY_INTERVAL;
    bool are_apart = load_relaxed(&gort__shards.are_apart);
    review.at = now;
    review.event_count = event_count;
    if (is_heavy || (are_apart && now >= review.nest_at)) {
        review.nest_at = now + LEAST_TIME_APART + descriptor_count * TIME_APART_FOR_EACH;
        if (!is_heavy) {
            nest();
        } else if (!are_apart) {
            take_apart();
            gort__watcher_interrupt(); /* it may be asleep on the root for good */
        }
    }
}

void gort__shards_review(int64_t now) {
    if (gort__shards.count > 0 && now >= load_relaxed(&gort__shards.review_at) &&
        gort__try_lock(&review.lock, RANK_LEAF)) {
        if (now >= load_relaxed(&gort__shards.review_at)) {
            store_relaxed(&gort__shards.review_at, now + REVIEW_PERIOD);
            review_locked(now);
        }
        gort__unlock(&review.lock, RANK_LEAF);
    }
}

/* Where descriptors are short, fewer will do. */
static void open_shards(void) {
    int procs = gort__proc_count();
    int wanted = procs <= PS_WITHOUT_SHARDS ? 0 : (procs - 1) / PS_FOR_EACH_SHARD + 1;
    for (int epoll; gort__shards.count < gort__earlier(wanted, MOST_SHARDS) &&
                    (epoll = gort__os_epoll_open()) >= 0;) {
        gort__shards.at[gort__shards.count++].epoll = epoll;
    }
    nest();
}

int gort__shards_open(void) {
    int root = gort__os_epoll_open();
    if (root < 0) {
        return root;
    }
    int interrupt = gort__os_counter_open();
    /* Level-triggered, and cleared only by the watcher, so that no other poll can swallow it. */
    int error = interrupt < 0
                    ? interrupt
                    : gort__os_epoll_add(root, interrupt, EPOLLIN, INTERRUPT_TOKEN, false);
    if (error) {
        if (interrupt >= 0) {
            gort__os_fd_close(interrupt);
        }
        gort__os_fd_close(root);
        return error;
    }
    gort__shards.root.epoll = root;
    gort__sched.watcher_fd = interrupt;
    open_shards();
    return 0;
}

void gort__shards_close(void) {
    gort__os_fd_close(gort__sched.watcher_fd);
    gort__os_fd_close(gort__shards.root.epoll);
    for (int i = 0; i < gort__shards.count; i++) {
        gort__os_fd_close(gort__shards.at[i].epoll);
    }
    memset(&gort__shards, 0, sizeof gort__shards);
    memset(&review, 0, sizeof review);
}
