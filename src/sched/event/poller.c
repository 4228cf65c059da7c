#include "sched/event/poller.h"

#include "os/io.h"
#include "os/poll.h"
#include "os/wait.h"
#include "sched/state/sched.h"

enum { EVENT_BATCH = 128, INTERRUPT_TOKEN = 0 };

/* Waking a thread costs whoever sends to it about as much as the sending. So after a few short
 * waits in a row, the watcher polls for a while before it sleeps. Doing so in vain ends the run. */
#define LINGER_TIME (50 * MICROSECOND)
#define SHORT_WAIT (2 * LINGER_TIME) /* which includes waking up */
enum { SHORT_WAITS_TO_LINGER = 4 };

static struct {
    struct lock lock;           /* for opening */
    _Atomic(poller_fn) deliver; /* NULL until the two descriptors are open */
    int epoll;
    _Atomic int descriptor_count;

    OWN_CACHE_LINE _Atomic int64_t last_poll;
    int short_waits; /* in a row; the watcher's own */
} poller;

static int open_locked(poller_fn deliver) {
    int epoll = gort__os_epoll_open();
    if (epoll < 0) {
        return epoll;
    }
    int interrupt = gort__os_counter_open();
    /* Level-triggered, and cleared only by the watcher, so that no other poll can swallow it. */
    int error = interrupt < 0
                    ? interrupt
                    : gort__os_epoll_add(epoll, interrupt, EPOLLIN, INTERRUPT_TOKEN, false);
    if (error) {
        if (interrupt >= 0) {
            gort__os_fd_close(interrupt);
        }
        gort__os_fd_close(epoll);
        return error;
    }
    poller.epoll = epoll;
    gort__sched.watcher_fd = interrupt;
    store_release(&poller.deliver, deliver);
    gort__watcher_interrupt(); /* so that the watcher moves from its futex */
    return 0;
}

int gort__poller_open(poller_fn deliver) {
    int error = 0;
    if (unlikely(!load_acquire(&poller.deliver))) {
        gort__lock(&poller.lock, RANK_LEAF);
        error = load_relaxed(&poller.deliver) ? 0 : open_locked(deliver);
        gort__unlock(&poller.lock, RANK_LEAF);
    }
    return error;
}

int gort__poller_register(int os_fd, uint32_t epoll_events, uint64_t token, poller_fn deliver) {
    int error = gort__poller_open(deliver);
    if (!error) { /* a number that its owner has closed may have become the poller's own */
        error =
            os_fd == gort__sched.watcher_fd
                ? -EBADF
                : gort__os_epoll_add(poller.epoll, os_fd, epoll_events & ~(uint32_t)POLLER_RENEWS,
                                     token, epoll_events & POLLER_RENEWS);
    }
    return error ? error : atomic_fetch_add(&poller.descriptor_count, 1);
}

void gort__poller_keep(int os_fd) {
    (void)os_fd;
    atomic_fetch_add(&poller.descriptor_count, 1);
}

void gort__poller_remove(int os_fd) {
    gort__os_epoll_remove(poller.epoll, os_fd);
    gort__poller_forget(os_fd);
}

void gort__poller_forget(int os_fd) {
    (void)os_fd;
    atomic_fetch_sub(&poller.descriptor_count, 1);
}

bool gort__poller_in_use(void) {
    return load_acquire(&poller.descriptor_count) > 0;
}

bool gort__poller_is_unattended(int64_t since) {
    return gort__poller_in_use() && load_relaxed(&gort__sched.watcher_state) != WATCHER_IN_EPOLL &&
           load_relaxed(&poller.last_poll) <= since;
}

/* Returns whether there may be more. */
static bool collect(int64_t deadline, struct g_list *woken) {
    struct epoll_event events[EVENT_BATCH];
    int count = gort__os_epoll_wait(poller.epoll, events, EVENT_BATCH, deadline);
    if (count < 0) {
        gort__fatal("cannot poll (errno %d): has the program closed a descriptor of gort's?",
                    -count);
    }
    poller_fn deliver = load_relaxed(&poller.deliver);
    for (int i = 0; i < count; i++) {
        if (events[i].data.u64 != INTERRUPT_TOKEN) {
            deliver(events[i].data.u64, events[i].events, woken);
        } else if (deadline != NO_WAIT) {
            gort__os_counter_clear(gort__sched.watcher_fd);
        }
    }
    return count == EVENT_BATCH;
}

/* The kernel hands events out in turn, so this many batches reach every descriptor. */
void gort__poller_poll(int64_t now, struct g_list *woken) {
    store_relaxed(&poller.last_poll, now);
    int batches = load_relaxed(&poller.descriptor_count) / EVENT_BATCH + 1;
    while (collect(NO_WAIT, woken) && --batches > 0) {
    }
}

/* Returns false if the time ran out. It leaves the processors to any P that is at work. Relaxed: an
 * interruption also ends the wait that follows. */
static bool linger(int64_t until, struct g_list *woken) {
    while (!woken->first && load_relaxed(&gort__sched.watcher_state) == WATCHER_IN_EPOLL &&
           load_relaxed(&gort__sched.idle_p_count) == gort__proc_count()) {
        if (gort__os_now() >= until) {
            return false;
        }
        collect(NO_WAIT, woken);
    }
    return true;
}

static void wait_in_epoll(int64_t deadline, struct g_list *woken) {
    int64_t start = gort__os_now();
    bool in_vain = poller.short_waits == SHORT_WAITS_TO_LINGER &&
                   !linger(gort__earlier(deadline, start + LINGER_TIME), woken);
    if (!woken->first) {
        collect(deadline, woken);
    }
    int64_t now = gort__os_now();
    store_relaxed(&poller.last_poll, now);
    if (in_vain || now - start > SHORT_WAIT) {
        poller.short_waits = 0;
    } else if (woken->first && poller.short_waits < SHORT_WAITS_TO_LINGER) {
        poller.short_waits++;
    }
}

void gort__poller_wait(int64_t deadline, struct g_list *woken) {
    bool is_open = load_acquire(&poller.deliver) != NULL;
    uint32_t awake = WATCHER_AWAKE;
    gort__racy();
    if (atomic_compare_exchange_strong(&gort__sched.watcher_state, &awake,
                                       is_open ? WATCHER_IN_EPOLL : WATCHER_ON_FUTEX)) {
        if (is_open) {
            wait_in_epoll(deadline, woken);
        } else {
            gort__os_futex_wait(&gort__sched.watcher_state, WATCHER_ON_FUTEX, deadline);
        }
    }
    atomic_exchange(&gort__sched.watcher_state, WATCHER_AWAKE);
}

void gort__poller_stop(void) {
    if (atomic_exchange(&poller.deliver, NULL)) {
        gort__os_fd_close(gort__sched.watcher_fd);
        gort__os_fd_close(poller.epoll);
    }
}
