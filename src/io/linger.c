/* linger.c: each lingering socket has a record at its number, and a timer that looks at it.
 *
 * Owner: whoever has moved the record from WAITING to CLAIMED. That is its timer, somebody who
 * needs its room, or the exit. Nobody waits for a claim, so exit() works from a signal handler. A
 * record is VACANT before its socket is closed, when another thread may get the number.
 *
 * Giving up on a socket is an ordinary close, just after its input was discarded. The kernel then
 * goes on delivering, unless more input comes. */
#include "io/linger.h"

#include <string.h>
#include <unistd.h>

#include "io/table.h"
#include "os/fd.h"
#include "os/wait.h"
#include "sched/goroutine/enter.h"
#include "sched/proc/watch.h"

/* For a peer that takes nothing: enough for a few lost packets, and less where the program waits.
 */
#define PATIENCE (5 * SECOND)
#define LAST_PATIENCE (2 * SECOND)
/* For one that takes a little at a time. */
#define LONGEST_STAY (60 * SECOND)

/* The pause between looks doubles. It starts short where the peer may be waiting for us. Elsewhere
 * it starts at a usual round trip, so that one look is enough. */
#define SHORT_PAUSE MILLISECOND
#define USUAL_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (400 * MILLISECOND)

/* They may have one in this many of the descriptors that the process may open. */
enum { SHARE_OF_LIMIT = 4 };
#define LIMIT_LIFETIME SECOND

/* Numbers are dealt out among the stripes, so that no one count is written at every close. */
enum { STRIPE_COUNT = 16 };

enum { VACANT, WAITING, CLAIMED };

struct lingerer {
    _Atomic int state;
    struct timer
        timer; /* it may stay armed for a while after somebody else has closed the socket */
    struct closing closing;
    int64_t began, pause;
};

static struct table table;

/* All of these are relaxed. A stale value only changes which socket is given up, and when. */
static struct stripe {
    OWN_CACHE_LINE _Atomic int count;
    _Atomic int end;  /* above every number that has lingered */
    _Atomic int hand; /* where the search for one to give up goes on, so that it finds an old one */
    _Atomic int most;
    _Atomic int64_t most_expires;
    _Atomic int process; /* to tell the child of a fork, whose sockets these are not */
} stripes[STRIPE_COUNT];

/* ---- One socket ---- */

/* Acquire: pairs with whoever left it WAITING. */
static bool claim(struct lingerer *l) {
    int waiting = WAITING;
    return l && load_relaxed(&l->state) == WAITING &&
           atomic_compare_exchange_strong(&l->state, &waiting, CLAIMED);
}

static void close_claimed(struct lingerer *l) {
    int os_fd = l->closing.os_fd;
    store_release(&l->state, VACANT);
    gort__number_close(os_fd);
    atomic_fetch_sub(&stripes[os_fd % STRIPE_COUNT].count, 1);
}

/* Returns false if it has closed the socket. Otherwise the caller still has its claim. */
static bool stays(struct lingerer *l, int64_t now, int64_t patience) {
    if (gort__closing_look(&l->closing, now) == -EAGAIN &&
        now - l->closing.progress_at < patience && now - l->began < LONGEST_STAY) {
        return true;
    }
    close_claimed(l);
    return false;
}

static int64_t next_pause(const struct lingerer *l, int64_t now) {
    const struct closing *closing = &l->closing;
    if (closing->had_input || (!closing->output_ended && closing->progress_at == now)) {
        return SHORT_PAUSE;
    }
    if (!closing->output_ended) {
        return gort__earlier(2 * l->pause, USUAL_PAUSE);
    }
    return l->pause == 0 ? USUAL_PAUSE : gort__earlier(2 * l->pause, LONGEST_PAUSE);
}

static int64_t look_again(struct g *self, struct timer *timer, struct g_list *woken) {
    (void)self, (void)woken;
    struct lingerer *l = CONTAINER_OF(timer, struct lingerer, timer);
    int64_t now = gort__os_now();
    if (!claim(l)) {
        return load_relaxed(&l->state) == VACANT ? NEVER : now + SHORT_PAUSE;
    }
    if (!stays(l, now, PATIENCE)) {
        return NEVER;
    }
    int64_t pause = l->pause = next_pause(l, now);
    store_release(&l->state, WAITING);
    return now + pause;
}

/* ---- Keeping their number down ---- */

static struct lingerer *find(int number) {
    return gort__table_find(&table, number, sizeof(struct lingerer));
}

static bool give_one_up(struct stripe *stripe) {
    int first = (int)(stripe - stripes), end = load_relaxed(&stripe->end);
    int number = load_relaxed(&stripe->hand);
    for (int left = end; left > 0 && load_relaxed(&stripe->count) > 0; left -= STRIPE_COUNT) {
        number = number > first && number < end ? number : first;
        struct lingerer *l = find(number);
        number += STRIPE_COUNT;
        if (claim(l)) {
            store_relaxed(&stripe->hand, number);
            return !stays(l, gort__os_now(), 0);
        }
    }
    return false;
}

bool gort__linger_make_room(int result) {
    bool made = false;
    for (int i = 0; i < STRIPE_COUNT && !made && (result == -EMFILE || result == -ENFILE); i++) {
        made = give_one_up(&stripes[i]);
    }
    return made;
}

static void join_stripe(int os_fd, int64_t now) {
    struct stripe *stripe = &stripes[os_fd % STRIPE_COUNT];
    if (now >= load_relaxed(&stripe->most_expires)) {
        store_relaxed(&stripe->process, getpid());
        store_relaxed(&stripe->most, gort__os_fd_limit() / (SHARE_OF_LIMIT * STRIPE_COUNT));
        store_relaxed(&stripe->most_expires, now + LIMIT_LIFETIME);
    }
    for (int end = load_relaxed(&stripe->end);
         end <= os_fd && !atomic_compare_exchange_weak(&stripe->end, &end, os_fd + 1);) {
    }
    if (atomic_fetch_add(&stripe->count, 1) >= load_relaxed(&stripe->most)) {
        give_one_up(stripe);
    }
}

void gort__linger(const struct closing *closing) {
    int os_fd = closing->os_fd;
    struct lingerer *l = os_fd <= MAX_NUMBER ? gort__table_make(&table, os_fd, sizeof *l) : NULL;
    if (!l) {
        gort__number_close(os_fd);
        return;
    }
    int64_t now = closing->progress_at;
    join_stripe(os_fd, now);
    struct g *self = gort__enter();
    gort__timer_disarm(&l->timer);
    atomic_exchange(&l->state, CLAIMED); /* acquire: pairs with close_claimed() */
    l->closing = *closing;
    l->began = now;
    l->pause = 0;
    l->pause = next_pause(l, now);
    gort__timer_arm(self, &l->timer, look_again, now + l->pause);
    store_release(&l->state, WAITING);
    gort__leave(self);
}

/* ---- The end ---- */

/* Goroutines go on closing connections during an exit, so later ones are not waited for. Nor is
 * a claim for long, since its holder may be the very thread that a signal handler has interrupted.
 */
static bool is_awaited(struct lingerer *l, int64_t start, int64_t now) {
    if (!claim(l)) {
        return l && load_relaxed(&l->state) != VACANT && now - start < LAST_PATIENCE;
    }
    if (!stays(l, now, LAST_PATIENCE)) {
        return false;
    }
    bool awaited = l->began <= start;
    store_release(&l->state, WAITING);
    return awaited;
}

static bool any_is_awaited(int64_t start) {
    bool any = false;
    int64_t now = gort__os_now();
    for (int i = 0; i < STRIPE_COUNT; i++) {
        const struct stripe *stripe = &stripes[i];
        if (load_relaxed(&stripe->count) > 0 && load_relaxed(&stripe->process) == getpid()) {
            for (int number = i; number < load_relaxed(&stripe->end); number += STRIPE_COUNT) {
                any |= is_awaited(find(number), start, now);
            }
        }
    }
    return any;
}

/* The last of the destructors, since the program's own may close connections. */
SIM_REPLACES __attribute__((destructor(101))) void gort__linger_finish(void) {
    int64_t start = gort__os_now();
    for (int64_t pause = SHORT_PAUSE; any_is_awaited(start); pause *= 2) {
        pause = gort__earlier(pause, USUAL_PAUSE / 4);
        gort__os_nap(pause);
    }
}

void gort__linger_stop(void) {
    gort__table_unmap(&table, sizeof(struct lingerer));
    memset(stripes, 0, sizeof stripes);
}
