/* poller.c: registering descriptors with epoll, and turning their events into runnable Gs.
 *
 * Busy Ps and the monitor poll without waiting. Only the watcher sleeps here. With many Ps there
 * are several epoll instances (shards.h); on a first reading, take there to be only the root. */
#include "sched/event/poller.h"

#include "os/poll.h"
#include "os/wait.h"
#include "sched/event/shards.h"

enum { EVENT_BATCH = 128 };

/* Waking a thread costs whoever sends to it about as much as the sending. So after a few short
 * waits in a row, the watcher polls for a while before it sleeps. Doing so in vain ends the run. */
#define LINGER_TIME (50 * MICROSECOND)
#define SHORT_WAIT (2 * LINGER_TIME) /* which includes waking up */
enum { SHORT_WAITS_TO_LINGER = 4 };

/* While the shards are apart: how long one is left to its own Ps, by somebody who has nothing to do
 * and by somebody who has. The second is a little more than a busy P leaves between its polls. */
#define SHORT_NEGLECT (100 * MICROSECOND)
#define LONG_NEGLECT (1500 * MICROSECOND)

static struct {
    struct lock lock;           /* for opening */
    _Atomic(poller_fn) deliver; /* NULL until the descriptors are open */
    _Atomic int shards_in_use;  /* those that hold a descriptor; the root counts as one */

    OWN_CACHE_LINE int short_waits; /* in a row; the watcher's own */
} poller;

/* ---- Descriptors ---- */

static int open_locked(poller_fn deliver) {
    GORT_ASSERT(gort__lock_held(&poller.lock, RANK_LEAF));
    int error = gort__shards_open();
    if (!error) {
        store_release(&poller.deliver, deliver);
        gort__watcher_interrupt(); /* so that the watcher moves from its futex */
    }
    return error;
}

SIM_REPLACES int gort__poller_open(poller_fn deliver) {
    int error = 0;
    if (unlikely(!load_acquire(&poller.deliver))) {
        gort__lock(&poller.lock, RANK_LEAF);
        error = load_relaxed(&poller.deliver) ? 0 : open_locked(deliver);
        gort__unlock(&poller.lock, RANK_LEAF);
    }
    return error;
}

/* A number that its owner has closed may have become one of these. */
static bool is_own(int os_fd) {
    bool own = os_fd == gort__sched.watcher_fd || os_fd == gort__shards.root.epoll;
    for (int i = 0; i < gort__shards.count; i++) {
        own |= os_fd == gort__shards.at[i].epoll;
    }
    return own;
}

/* Returns 0 if the poller had no other. */
static int count_in(struct shard *shard) {
    return atomic_fetch_add(&shard->descriptor_count, 1) > 0 ||
           atomic_fetch_add(&poller.shards_in_use, 1) > 0;
}

int gort__poller_register(int os_fd, uint32_t epoll_events, uint64_t token, poller_fn deliver) {
    int error = gort__poller_open(deliver);
    if (error || is_own(os_fd)) {
        return error ? error : -EBADF;
    }
    struct shard *shard = gort__shard_of(os_fd);
    error = gort__os_epoll_add(shard->epoll, os_fd, epoll_events & ~(uint32_t)POLLER_RENEWS, token,
                               epoll_events & POLLER_RENEWS);
    return error ? error : count_in(shard);
}

void gort__poller_keep(int os_fd) {
    count_in(gort__shard_of(os_fd));
}

SIM_REPLACES void gort__poller_remove(int os_fd) {
    gort__os_epoll_remove(gort__shard_of(os_fd)->epoll, os_fd);
    gort__poller_forget(os_fd);
}

SIM_REPLACES void gort__poller_forget(int os_fd) {
    if (atomic_fetch_sub(&gort__shard_of(os_fd)->descriptor_count, 1) == 1) {
        atomic_fetch_sub(&poller.shards_in_use, 1);
    }
}

bool gort__poller_in_use(void) {
    return load_acquire(&poller.shards_in_use) > 0;
}

/* ---- Polling ---- */

static void drain(struct shard *shard, struct g_list *woken);

/* Returns whether there may be more. */
static bool collect(struct shard *shard, int64_t deadline, struct g_list *woken) {
    struct epoll_event events[EVENT_BATCH];
    int count = gort__os_epoll_wait(shard->epoll, events, EVENT_BATCH, deadline);
    if (count < 0) {
        gort__fatal("cannot poll (errno %d): has the program closed a descriptor of gort's?",
                    -count);
    }
    if (count > 0 && shard != &gort__shards.root) {
        atomic_fetch_add_explicit(&shard->event_count, (uint64_t)count, memory_order_relaxed);
    }
    poller_fn deliver = load_relaxed(&poller.deliver);
    for (int i = 0; i < count; i++) {
        uint64_t token = events[i].data.u64;
        if (token > MOST_SHARDS) {
            deliver(token, events[i].events, woken);
        } else if (token != INTERRUPT_TOKEN) {
            drain(&gort__shards.at[token - 1], woken);
        } else if (deadline != NO_WAIT) {
            gort__os_counter_clear(gort__sched.watcher_fd);
        }
    }
    return count == EVENT_BATCH;
}

/* The kernel hands events out in turn, so this many batches reach every descriptor. */
static void drain(struct shard *shard, struct g_list *woken) {
    int batches = load_relaxed(&shard->descriptor_count) / EVENT_BATCH + 1;
    while (collect(shard, NO_WAIT, woken) && --batches > 0) {
    }
}

static void poll_shard(struct shard *shard, int64_t now, struct g_list *woken) {
    store_relaxed(&shard->last_poll, now);
    drain(shard, woken);
}

static void poll_neglected(int64_t now, int64_t neglect, struct g_list *woken) {
    for (int i = 0; i < gort__shards.count; i++) {
        struct shard *shard = &gort__shards.at[i];
        if (now - load_relaxed(&shard->last_poll) >= (woken->first ? LONG_NEGLECT : neglect)) {
            poll_shard(shard, now, woken);
        }
    }
}

/* Returns NULL if the caller has no P. */
static struct shard *own_shard(void) {
    const struct m *m = gort__current_m();
    const struct p *p = m ? load_relaxed(&m->p) : NULL;
    return p ? &gort__shards.at[p->id % gort__shards.count] : NULL;
}

/* Nobody polls the root while the shards are apart, so the monitor then looks them over each time.
 */
bool gort__poller_is_unattended(int64_t since) {
    if (!gort__poller_in_use()) {
        return false;
    }
    const struct shard *own = load_relaxed(&gort__shards.are_apart) ? own_shard() : NULL;
    return own ? load_relaxed(&own->last_poll) <= since
               : load_relaxed(&gort__sched.watcher_state) != WATCHER_IN_EPOLL &&
                     load_relaxed(&gort__shards.root.last_poll) <= since;
}

void gort__poller_poll(int64_t now, struct g_list *woken) {
    if (load_relaxed(&gort__shards.are_apart)) {
        struct shard *own = own_shard();
        if (own) {
            poll_shard(own, now, woken);
        }
        poll_neglected(now, own ? SHORT_NEGLECT : LONG_NEGLECT, woken);
    } else {
        poll_shard(&gort__shards.root, now, woken);
    }
    gort__shards_review(now);
}

/* ---- The watcher ---- */

/* Returns false if the time ran out. It leaves the processors to any P that is at work. Relaxed: an
 * interruption also ends the wait that follows. */
static bool linger(int64_t until, struct g_list *woken) {
    while (!woken->first && load_relaxed(&gort__sched.watcher_state) == WATCHER_IN_EPOLL &&
           load_relaxed(&gort__sched.idle_p_count) == gort__proc_count()) {
        if (gort__os_now() >= until) {
            return false;
        }
        collect(&gort__shards.root, NO_WAIT, woken);
    }
    return true;
}

static void wait_in_epoll(int64_t deadline, struct g_list *woken) {
    int64_t start = gort__os_now();
    bool in_vain = poller.short_waits == SHORT_WAITS_TO_LINGER &&
                   !linger(gort__earlier(deadline, start + LINGER_TIME), woken);
    if (!woken->first) {
        collect(&gort__shards.root, deadline, woken);
    }
    int64_t now = gort__os_now();
    store_relaxed(&gort__shards.root.last_poll, now);
    gort__shards_review(now);
    if (in_vain || now - start > SHORT_WAIT) {
        poller.short_waits = 0;
    } else if (woken->first && poller.short_waits < SHORT_WAITS_TO_LINGER) {
        poller.short_waits++;
    }
}

/* Returns whether the wait is over, or else the shards are nested. Sequentially consistent: the
 * watcher stores its state and then reads are_apart, and whoever sets that then interrupts it. */
static bool nap_while_apart(int64_t deadline, struct g_list *woken) {
    while (atomic_load(&gort__shards.are_apart)) {
        int64_t now = gort__os_now();
        poll_neglected(now, SHORT_NEGLECT, woken);
        if (woken->first || now >= deadline ||
            load_relaxed(&gort__sched.watcher_state) != WATCHER_IN_EPOLL) {
            return true;
        }
        collect(&gort__shards.root, gort__earlier(deadline, now + SHORT_NEGLECT), woken);
        gort__shards_review(now);
    }
    return woken->first || load_relaxed(&gort__sched.watcher_state) != WATCHER_IN_EPOLL;
}

void gort__poller_wait(int64_t deadline, struct g_list *woken) {
    bool is_open = load_acquire(&poller.deliver) != NULL;
    uint32_t awake = WATCHER_AWAKE;
    gort__racy();
    if (atomic_compare_exchange_strong(&gort__sched.watcher_state, &awake,
                                       is_open ? WATCHER_IN_EPOLL : WATCHER_ON_FUTEX)) {
        if (!is_open) {
            gort__os_futex_wait(&gort__sched.watcher_state, WATCHER_ON_FUTEX, deadline);
        } else if (!nap_while_apart(deadline, woken)) {
            wait_in_epoll(deadline, woken);
        }
    }
    atomic_exchange(&gort__sched.watcher_state, WATCHER_AWAKE);
}

void gort__poller_stop(void) {
    if (atomic_exchange(&poller.deliver, NULL)) {
        gort__shards_close();
    }
}
