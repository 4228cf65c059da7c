/* writers.c: the registries of open writers, whose output the exit waits for.
 *
 * The exiting thread only watches, while the senders run as they always do. It never parks and
 * waits for no lock, so exit() works from a signal handler too. */
#include "io/writer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "os/wait.h"
#include "sched/goroutine/enter.h"

/* For a peer that takes nothing. It is that of a lingering socket (linger.c). */
#define LAST_PATIENCE (2 * SECOND)
#define PAUSE (250 * MICROSECOND)

/* One for each P, up to this many, so that Ps do not share a lock. */
enum { REGISTRY_COUNT = 128 };
enum { MOST_FUNCTIONS = 16 };

static struct registry {
    OWN_CACHE_LINE struct lock lock;
    struct list writers;
} registries[REGISTRY_COUNT];

static _Atomic gort_write_fn known[MOST_FUNCTIONS]; /* those that writers have been made with */

/* One wait for the writers. */
struct flush_wait {
    int64_t began, now;
    bool has_counted[REGISTRY_COUNT];
    uint64_t lost; /* bytes */
    int cause;
};

/* Goroutines go on writing during an exit, so only what has been taken at its first look is owed.
 * A reader that has gone, as `head` does, is no news. */
static bool is_awaited_locked(gort_writer *w, struct flush_wait *wait, bool is_first_look) {
    GORT_ASSERT(gort__lock_held(&w->entry.registry->lock, RANK_LEAF));
    struct registry_entry *entry = &w->entry;
    uint64_t sent = load_relaxed(&w->sent);
    if (is_first_look) {
        entry->owed = load_relaxed(&w->taken);
    }
    if (is_first_look || sent != entry->seen) {
        entry->seen = sent;
        entry->seen_since = wait->now;
    }
    if (entry->is_given_up || sent >= entry->owed) {
        return false;
    }
    int error = load_relaxed(&w->error);
    entry->is_given_up = error || wait->now - entry->seen_since >= LAST_PATIENCE;
    if (entry->is_given_up && error != -EPIPE && !load_relaxed(&w->was_reported)) {
        wait->lost += entry->owed - sent;
        wait->cause = error ? error : wait->cause;
    }
    return !entry->is_given_up;
}

static bool any_is_awaited(struct flush_wait *wait) {
    struct m *m = gort__current_m();
    struct g *self = m && !load_relaxed(&m->inside) ? gort__enter_as(ENTRY_QUIET) : NULL;
    bool any = false;
    wait->now = gort__os_now();
    for (int i = 0; i < REGISTRY_COUNT; i++) {
        if (!gort__try_lock(&registries[i].lock, RANK_LEAF)) {
            any |= wait->now - wait->began < LAST_PATIENCE;
            continue;
        }
        for (struct link *link = registries[i].writers.first; link; link = link->next) {
            gort_writer *w = CONTAINER_OF(link, gort_writer, entry.link);
            any |= is_awaited_locked(w, wait, !wait->has_counted[i]);
        }
        wait->has_counted[i] = true;
        gort__unlock(&registries[i].lock, RANK_LEAF);
    }
    if (self) {
        gort__leave(self);
    }
    return any;
}

/* As a destructor it comes after the program's own, and before the wait for closed sockets. */
__attribute__((destructor(102))) static void await_writers(void) {
    if (!load_relaxed(&known[0])) {
        return;
    }
    struct flush_wait wait = {.began = gort__os_now()};
    while (any_is_awaited(&wait)) {
        gort__os_nap(PAUSE);
    }
    if (wait.lost > 0) {
        gort__warn("exiting with up to %lu bytes of a gort_writer unwritten: %s",
                   (unsigned long)wait.lost,
                   wait.cause ? strerror(-wait.cause) : "its peer has stalled");
    }
}

/* In the child of a fork, whose output this is not. */
static void forget_writers(void) {
    memset(registries, 0, sizeof registries);
}

/* A write function may need a library that cleans up in an atexit handler, as OpenSSL does. The
 * latest handler runs first, so one that is added at the function's first use comes before that. */
static void precede_cleanups_of(gort_write_fn write) {
    for (int i = 0; i < MOST_FUNCTIONS; i++) {
        gort_write_fn there = load_relaxed(&known[i]);
        if (!there && atomic_compare_exchange_strong(&known[i], &there, write)) {
            if (i == 0) {
                (void)pthread_atfork(NULL, NULL, forget_writers);
            }
            (void)atexit(await_writers); /* if it fails there is still the destructor */
            return;
        }
        if (there == write) {
            return;
        }
    }
}

SIM_REPLACES void gort__writer_enrol(gort_writer *w) {
    precede_cleanups_of(w->write);
    struct g *self = gort__enter();
    const struct p *p = gort__p_of(self);
    struct registry *registry = w->entry.registry = &registries[p ? p->id % REGISTRY_COUNT : 0];
    gort__lock(&registry->lock, RANK_LEAF);
    gort__list_append(&registry->writers, &w->entry.link);
    gort__unlock(&registry->lock, RANK_LEAF);
    gort__leave(self);
}

SIM_REPLACES void gort__writer_strike_off(gort_writer *w) {
    struct g *self = gort__enter();
    gort__lock(&w->entry.registry->lock, RANK_LEAF);
    gort__list_remove(&w->entry.registry->writers, &w->entry.link);
    gort__unlock(&w->entry.registry->lock, RANK_LEAF);
    gort__leave(self);
}
