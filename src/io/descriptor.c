/* descriptor.c: the table of descriptors: opening, closing, and the events in between.
 *
 * A gort_fd is laid out as
 *
 *     63   62 ............ 32   31   30 ...... 24   23 ........ 0
 *     0    generation, high     1    and low bits   OS descriptor
 *
 * so it is positive, and negative once cut down to an int. Generations come from one counter, which
 * outlives the runtime. It is also the poller's token. A watch's has bit 31 clear. */
#include "io/descriptor.h"

#include <sys/epoll.h>
#include <sys/un.h>

#include "base/race.h"
#include "base/random.h"
#include "os/io.h"
#include "os/memory.h"
#include "sched/proc/watch.h"
#include "sched/state/service.h"
#include "sched/state/start.h"
#include "sync/waitq.h"

enum { NUMBER_BITS = 24, LOW_GENERATION_BITS = 31 - NUMBER_BITS };
enum { MAX_NUMBER = (1 << NUMBER_BITS) - 1, CHUNK_LENGTH = 4096 };
#define CHUNK_SIZE (CHUNK_LENGTH * sizeof(struct descriptor))
#define GORT_FD_BIT (UINT64_C(1) << 31)
#define WATCH_BIT (UINT64_C(1) << 32)

/* A gort_fd is registered for whatever a watch may ask. */
#define EVERY_EVENT                                                                         \
    (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLRDNORM | EPOLLWRNORM | EPOLLRDBAND | \
     EPOLLWRBAND)

static _Atomic(struct descriptor *) chunks[(MAX_NUMBER + 1) / CHUNK_LENGTH];
static _Atomic uint64_t generations_issued;

/* ---- The table ---- */

static gort_fd new_id(int os_fd) {
    uint64_t generation = atomic_fetch_add_explicit(&generations_issued, 1, memory_order_relaxed);
    uint64_t high = generation >> LOW_GENERATION_BITS;
    uint64_t low = generation & ((1U << LOW_GENERATION_BITS) - 1);
    return (gort_fd)((high << 32 | GORT_FD_BIT | low << NUMBER_BITS | (uint64_t)os_fd) & INT64_MAX);
}

static struct descriptor *find_record(int os_fd) {
    /* Acquire: pairs with make_record(). */
    struct descriptor *chunk = load_acquire(&chunks[os_fd / CHUNK_LENGTH]);
    return likely(chunk) ? &chunk[os_fd % CHUNK_LENGTH] : NULL;
}

static struct descriptor *make_record(int os_fd) {
    if (!find_record(os_fd)) {
        struct descriptor *none = NULL, *chunk = gort__os_map(CHUNK_SIZE);
        if (chunk && !atomic_compare_exchange_strong(&chunks[os_fd / CHUNK_LENGTH], &none, chunk)) {
            gort__os_unmap(chunk, CHUNK_SIZE);
        }
    }
    return find_record(os_fd);
}

struct descriptor *gort__descriptor_lock(gort_fd fd) {
    struct descriptor *d = find_record((int)(fd & MAX_NUMBER));
    if (unlikely(!d)) {
        return NULL;
    }
    gort__lock(&d->lock, RANK_FD);
    if (unlikely(d->id != fd || d->state != DESCRIPTOR_OPEN)) {
        gort__descriptor_unlock(d);
        return NULL;
    }
    return d;
}

bool gort__descriptor_is_owned(int os_fd) {
    struct g *self = gort__enter();
    struct descriptor *d = os_fd <= MAX_NUMBER ? find_record(os_fd) : NULL;
    bool owned = false;
    if (d) {
        gort__lock(&d->lock, RANK_FD);
        owned = d->state != DESCRIPTOR_FREE || d->is_original;
        gort__descriptor_unlock(d);
    }
    gort__leave(self);
    return owned;
}

static void mark_original(const struct description *is, bool in_use) {
    if (is->has_original) {
        struct descriptor *d = find_record(is->original);
        gort__lock(&d->lock, RANK_FD);
        d->is_original = in_use;
        gort__descriptor_unlock(d);
    }
}

static void unmap_table(void) {
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        if (load_relaxed(&chunks[i])) {
            gort__os_unmap(atomic_exchange(&chunks[i], NULL), CHUNK_SIZE);
        }
    }
}

const struct service gort__io_service = {.stop = unmap_table};

/* ---- Events ---- */

static void claim_waiters(struct descriptor *d, unsigned directions, struct g_list *woken) {
    for (struct link *link = d->waiters.first, *next; link; link = next) {
        next = link->next;
        struct waiter *waiter = (struct waiter *)link;
        struct g *g = waiter->g;
        if (waiter->word & directions) {
            gort__waiters_remove(&d->waiters, waiter);
            if (gort__wait_claim(g)) {
                gort__g_list_append(woken, g);
            }
        }
    }
}

static void ring_watches(struct descriptor *d, uint32_t events, struct g_list *woken) {
    for (struct link *link = d->watches.first, *next; link; link = next) {
        next = link->next;
        struct watch *watch = (struct watch *)link;
        if (events & (watch->events | EPOLLHUP | EPOLLERR)) {
            gort__list_remove(&d->watches, link);
            watch->listed = false;
            struct waitq_bucket *bucket = gort__waitq_lock(watch->bell);
            atomic_store(watch->bell, 1);
            struct g *g = gort__waitq_claim(bucket, watch->bell);
            gort__waitq_unlock(bucket);
            if (g) {
                gort__g_list_append(woken, g);
            }
        }
    }
}

/* The registration is spent, so every watch must be begun again, whatever the event was. */
static void deliver_to_watches(int os_fd, struct g_list *woken) {
    struct descriptor *d = find_record(os_fd);
    gort__lock(&d->lock, RANK_FD);
    ring_watches(d, EPOLLHUP, woken);
    gort__descriptor_unlock(d);
}

static void deliver(uint64_t token, uint32_t events, struct g_list *woken) {
    if (!(token & GORT_FD_BIT)) {
        gort__racy();
        deliver_to_watches((int)(token & MAX_NUMBER), woken);
        return;
    }
    unsigned directions = 0;
    if (events & (EPOLLIN | EPOLLRDHUP | EPOLLHUP | EPOLLERR)) {
        directions |= GORT_READABLE;
    }
    if (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) {
        directions |= GORT_WRITABLE;
    }
    gort__racy();
    struct descriptor *d = gort__descriptor_lock((gort_fd)token);
    if (d) {
        add_owned(&d->edges, 1);
        d->exhausted &= (uint8_t)~directions;
        d->hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
        claim_waiters(d, directions, woken);
        ring_watches(d, events, woken);
        gort__descriptor_unlock(d);
    }
}

/* It reports whatever is ready by now. */
static int register_open(int os_fd, gort_fd fd) {
    return gort__poller_add(os_fd, EVERY_EVENT | EPOLLET, (uint64_t)fd, deliver);
}

/* ---- Watches ---- */

/* The lock keeps a watch's registration from replacing that of a gort_fd being opened. */
static int register_watch_locked(struct descriptor *d, int os_fd, uint32_t events) {
    if (d->state != DESCRIPTOR_FREE) {
        return d->state == DESCRIPTOR_OPEN ? register_open(os_fd, d->id) : -EBADF;
    }
    d->watched_events = (d->watches.first ? d->watched_events : 0) | (events & EVERY_EVENT);
    return gort__poller_add(os_fd, d->watched_events | EPOLLONESHOT, WATCH_BIT | (uint64_t)os_fd,
                            deliver);
}

bool gort__watch_begin(struct watch *watch, int os_fd) {
    struct descriptor *d = os_fd <= MAX_NUMBER ? make_record(os_fd) : NULL;
    if (d) {
        gort__lock(&d->lock, RANK_FD);
        if (register_watch_locked(d, os_fd, watch->events) == 0) {
            watch->d = d;
            watch->listed = true;
            gort__list_append(&d->watches, &watch->link);
        }
        gort__descriptor_unlock(d);
    }
    return watch->d != NULL;
}

void gort__watch_end(struct watch *watch) {
    struct descriptor *d = watch->d;
    if (d) {
        gort__lock(&d->lock, RANK_FD);
        if (watch->listed) {
            gort__list_remove(&d->watches, &watch->link);
        }
        gort__descriptor_unlock(d);
        gort__poller_forget();
    }
}

/* ---- Closing ---- */

static void remove_path(const struct description *is) {
    gort_addr addr = {.size = sizeof addr.storage}; /* larger than any path, so that ends in a 0 */
    const char *path = ((struct sockaddr_un *)&addr.storage)->sun_path;
    struct stat file;
    if (gort__os_socket_local(is->os_fd, &addr.storage, &addr.size) == 0 &&
        gort__os_path_stat(path, &file) == 0 && file.st_dev == is->path.device &&
        file.st_ino == is->path.inode) {
        gort__os_path_remove(path);
    }
}

static int close_number(int os_fd) {
    if (!gort__observed_by(OBSERVER_SANITIZER)) {
        return gort__os_fd_close(os_fd);
    }
    /* ThreadSanitizer would take the next use of the number for a race with this one. */
    gort__race_ignore_begin();
    int result = gort__os_fd_close_by_libc(os_fd);
    gort__race_ignore_end();
    return result;
}

int gort__description_dispose(const struct description *is) {
    if (is->was_blocking) {
        gort__os_fd_set_nonblocking(is->os_fd, false);
    }
    if (is->owns_path) {
        remove_path(is);
    }
    if (is->has_original) {
        close_number(is->original);
    }
    return close_number(is->os_fd);
}

/* It must come before the OS descriptor is closed, when another thread may get the number. */
static void free_record(struct descriptor *d) {
    mark_original(&d->is, false);
    gort__lock(&d->lock, RANK_FD);
    d->state = DESCRIPTOR_FREE;
    gort__descriptor_unlock(d);
}

/* Turns new calls away, and waits for those under way to end. Unlocks the record. */
static void end_calls_locked(struct g *self, struct descriptor *d) {
    struct g_list woken = {0};
    d->state = DESCRIPTOR_CLOSING;
    if (d->call_count == 0 && !d->watches.first) {
        gort__descriptor_unlock(d);
        return;
    }
    ring_watches(d, EPOLLHUP, &woken);
    gort__waiters_claim_all(&d->waiters, -EBADF, &woken);
    gort__waiters_claim_all(gort__turn_queue(d, GORT_READABLE), -EBADF, &woken);
    gort__waiters_claim_all(gort__turn_queue(d, GORT_WRITABLE), -EBADF, &woken);
    gort__descriptor_unlock(d);
    gort__ready_all(self, &woken);
    gort__racy();

    gort__lock(&d->lock, RANK_FD);
    bool must_wait = d->call_count > 0;
    if (must_wait) {
        gort__wait_begin(self, WAIT_IO, 0, NEVER);
        d->closer = self;
    }
    gort__descriptor_unlock(d);
    if (must_wait) {
        gort__park(self, NEVER);
    }
}

int gort__descriptor_retire(enum entry entry, gort_fd fd, struct retired *out) {
    struct g *self = gort__enter_as(entry);
    struct descriptor *d = gort__descriptor_lock(fd);
    if (!d) {
        gort__leave(self);
        return -EBADF;
    }
    *out = (struct retired){d->is, d->linger};
    end_calls_locked(self, d);
    if (out->is.kind != KIND_FILE) {
        gort__poller_remove(out->is.os_fd);
    }
    free_record(d);
    GORT_COUNT(self, objects, -1);
    gort__leave(self);
    gort__racy();
    return 0;
}

void gort__descriptor_discard(gort_fd fd) {
    struct retired retired;
    if (gort__descriptor_retire(ENTRY_PLAIN, fd, &retired) == 0) {
        gort__description_dispose(&retired.is);
    }
}

/* ---- Opening ---- */

/* Inside the runtime. */
static gort_fd install(const struct description *is, unsigned exhausted) {
    if (is->os_fd > MAX_NUMBER || is->original > MAX_NUMBER) {
        return -EMFILE;
    }
    struct descriptor *d = make_record(is->os_fd);
    if (!d || (is->has_original && !make_record(is->original))) {
        return -ENOMEM;
    }
    gort_fd fd = new_id(is->os_fd);
    gort__lock(&d->lock, RANK_FD);
    if (d->state != DESCRIPTOR_FREE) {
        gort__descriptor_unlock(d);
        return -EEXIST;
    }
    d->id = fd;
    d->state = DESCRIPTOR_OPEN;
    d->exhausted = (uint8_t)exhausted;
    d->hung_up = false;
    d->linger = 0;
    d->is = *is;
    gort__descriptor_unlock(d);
    mark_original(is, true);
    if (is->kind == KIND_FILE) {
        return fd;
    }

    int error = register_open(is->os_fd, fd); /* which corrects `exhausted` */
    if (error) {
        free_record(d);
    }
    if (error == -EPERM) { /* it cannot be polled, so it had better block */
        if (is->was_blocking) {
            gort__os_fd_set_nonblocking(is->os_fd, false);
        }
        struct description file = *is;
        file.kind = KIND_FILE;
        file.was_blocking = file.may_block = false;
        return install(&file, 0);
    }
    return error ? error : fd;
}

gort_fd gort__descriptor_open(const struct description *is, unsigned exhausted) {
    gort_fd fd = gort__current_m() ? 0 : gort__threads_ensure();
    if (fd == 0) {
        struct g *self = gort__enter();
        fd = install(is, exhausted);
        GORT_COUNT(self, objects, fd >= 0);
        gort__leave(self);
    }
    if (fd < 0 && fd != -EEXIST) { /* then it is another gort_fd's to close */
        gort__description_dispose(is);
    }
    return fd;
}
