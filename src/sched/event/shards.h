/* shards.h: the epoll instances that hold the descriptors.
 *
 * The kernel takes an instance's lock for each event, which many Ps cannot share. So with many,
 * descriptors are dealt out among shards, and a P looks first to the shard that is its own.
 *
 * But the watcher can sleep on one instance only, the root. While traffic is light the shards are
 * *nested* in the root, and everybody polls that. Nesting takes the root's lock for each event too,
 * so under heavy traffic they are *apart*, and the watcher looks at them between naps. With few Ps
 * there are no shards, and the root holds the descriptors itself. */
#ifndef GORT_SCHED_EVENT_SHARDS_H
#define GORT_SCHED_EVENT_SHARDS_H

#include "sched/state/sched.h"

/* In the root, the watcher's eventfd has token 0, and shards[i] has i + 1. */
enum { INTERRUPT_TOKEN = 0, MOST_SHARDS = 64 };

struct shard {
    /* All relaxed but descriptor_count. They only pace the polls. */
    OWN_CACHE_LINE _Atomic int64_t last_poll;
    _Atomic uint64_t event_count;
    _Atomic int descriptor_count;
    OWN_CACHE_LINE int epoll; /* each registration reads every shard's */
};

struct shards {
    OWN_CACHE_LINE int count; /* fixed while they are open */
    _Atomic bool are_apart;
    _Atomic int64_t review_at;
    struct shard root, at[MOST_SHARDS];
};

extern INTERNAL struct shards gort__shards;

/* It also opens gort__sched.watcher_fd. Returns 0 or a negative errno. */
int gort__shards_open(void);
void gort__shards_close(void);

/* For whoever polls: from time to time, nests them or takes them apart to suit the traffic. */
void gort__shards_review(int64_t now);

/* A number always has the same one. Programs use numbers in patterns, hence the hash. */
static inline struct shard *gort__shard_of(int os_fd) {
    uint64_t hash = (uint32_t)os_fd * UINT32_C(0x9e3779b9);
    uint64_t count = (uint64_t)gort__shards.count;
    return count == 0 ? &gort__shards.root : &gort__shards.at[hash * count >> 32];
}

#endif
