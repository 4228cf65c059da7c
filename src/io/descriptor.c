/* descriptor.c: the table of descriptors: opening, closing, and the events in between.
 *
 * A gort_fd is laid out as
 *
 *     63   62 ............ 32   31   30 ...... 24   23 ........ 0
 *     0    generation, high     1    and low bits   OS descriptor
 *
 * so it is positive, and negative once cut down to an int. Each number counts its own generations.
 * It is also the poller's token. A watch's has bit 31 clear, and a serial number in the high half.
 */
#include "io/descriptor.h"

#include <sys/epoll.h>
#include <sys/un.h>

#include "base/random.h"
#include "io/linger.h"
#include "io/table.h"
#include "os/io.h"
#include "sched/proc/watch.h"
#include "sched/state/service.h"
#include "sched/state/start.h"
#include "sync/waitq.h"

enum { LOW_GENERATION_BITS = 31 - NUMBER_BITS };
#define GORT_FD_BIT (UINT64_C(1) << 31)

/* A gort_fd is registered for whatever a watch may ask. */
#define EVERY_EVENT                                                                         \
    (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLRDNORM | EPOLLWRNORM | EPOLLRDBAND | \
     EPOLLWRBAND)

static struct table table;

/* The high halves of gort_fds. No record has gone beyond `highest`, and the next runtime starts
 * above that, so it turns away the handles of this one. */
static struct {
    uint32_t first;
    _Atomic uint32_t highest;
} generations;

/* ---- The table ---- */

static gort_fd next_id(gort_fd last, int os_fd) {
    uint64_t low = ((uint64_t)last >> NUMBER_BITS) + 1;
    low &= (1U << LOW_GENERATION_BITS) - 1;
    uint32_t high = last ? (uint32_t)(last >> 32) + (low == 0) : generations.first;
    for (uint32_t highest = load_relaxed(&generations.highest);
         highest < high && !atomic_compare_exchange_weak(&generations.highest, &highest, high);) {
    }
    return (gort_fd)(((uint64_t)high << 32 | GORT_FD_BIT | low << NUMBER_BITS | (uint64_t)os_fd) &
                     INT64_MAX);
}

static struct descriptor *find_record(int os_fd) {
    return gort__table_find(&table, os_fd, sizeof(struct descriptor));
}

static struct descriptor *make_record(int os_fd) {
    return gort__table_make(&table, os_fd, sizeof(struct descriptor));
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

static void stop(void) {
    gort__linger_stop();
    gort__table_unmap(&table, sizeof(struct descriptor));
    generations.first = load_relaxed(&generations.highest) + 1;
}

const struct service gort__io_service = {.prepare_to_stop = gort__linger_finish, .stop = stop};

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

/* The registration is spent, so every watch must be begun again, whatever the event was. An event
 * of an earlier registration may be another file's. */
static void deliver_to_watches(uint64_t token, uint32_t events, struct g_list *woken) {
    struct descriptor *d = find_record((int)(token & MAX_NUMBER));
    gort__lock(&d->lock, RANK_FD);
    for (struct link *link = d->watches.first; link && token >> 32 == d->watch_serial;
         link = link->next) {
        struct watch *watch = (struct watch *)link;
        watch->revents = events & (watch->events | EPOLLHUP | EPOLLERR);
    }
    ring_watches(d, EPOLLHUP, woken);
    gort__descriptor_unlock(d);
}

static void deliver(uint64_t token, uint32_t events, struct g_list *woken) {
    if (!(token & GORT_FD_BIT)) {
        gort__racy();
        deliver_to_watches(token, events, woken);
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

static int register_open_locked(const struct descriptor *d) {
    GORT_ASSERT(gort__lock_held(&d->lock, RANK_FD));
    uint32_t events = EVERY_EVENT | EPOLLET | (d->is_registered ? POLLER_RENEWS : 0);
    return gort__poller_add(d->is.os_fd, events, (uint64_t)d->id, deliver);
}

int gort__descriptor_register_locked(struct descriptor *d) {
    int error = register_open_locked(d);
    d->is_registered = error == 0;
    return error;
}

/* ---- Watches ---- */

static int watch_open_locked(struct descriptor *d) {
    if (d->is_registered) {
        return register_open_locked(d);
    }
    int error = gort__descriptor_register_locked(d);
    if (!error) {
        gort__poller_keep(d->is.os_fd);
    }
    return error;
}

/* The lock keeps a watch's registration from replacing that of a gort_fd being opened. */
static int register_watch_locked(struct descriptor *d, int os_fd, uint32_t events) {
    GORT_ASSERT(gort__lock_held(&d->lock, RANK_FD));
    if (d->state != DESCRIPTOR_FREE) {
        return d->state == DESCRIPTOR_OPEN ? watch_open_locked(d) : -EBADF;
    }
    d->watched_events = (d->watches.first ? d->watched_events : 0) | (events & EVERY_EVENT);
    uint32_t manner = EPOLLONESHOT | (d->watch_serial ? POLLER_RENEWS : 0);
    d->watch_serial = (uint16_t)(d->watch_serial % UINT16_MAX + 1);
    return gort__poller_add(os_fd, d->watched_events | manner,
                            (uint64_t)d->watch_serial << 32 | (uint64_t)os_fd, deliver);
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

void gort__watch_end(struct watch *watch, int os_fd) {
    struct descriptor *d = watch->d;
    if (d) {
        gort__lock(&d->lock, RANK_FD);
        if (watch->listed) {
            gort__list_remove(&d->watches, &watch->link);
        }
        gort__descriptor_unlock(d);
        gort__poller_forget(os_fd);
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

int gort__description_dispose(const struct description *is) {
    if (is->was_blocking) {
        gort__os_fd_set_nonblocking(is->os_fd, false);
    }
    if (is->owns_path) {
        remove_path(is);
    }
    if (is->has_original) {
        gort__number_close(is->original);
    }
    return gort__number_close(is->os_fd);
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
    GORT_ASSERT(gort__lock_held(&d->lock, RANK_FD));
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
    end_calls_locked(self, d);
    *out = (struct retired){d->is, d->usage}; /* nobody else can change it now */
    if (d->is_registered && (d->is.was_adopted || d->usage.holders == HOLDERS_UNKNOWN)) {
        gort__poller_remove(d->is.os_fd);
    } else if (d->is_registered) { /* closing the last descriptor of a file removes it */
        gort__poller_forget(d->is.os_fd);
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
    gort__lock(&d->lock, RANK_FD);
    if (d->state != DESCRIPTOR_FREE) {
        gort__descriptor_unlock(d);
        return -EEXIST;
    }
    gort_fd fd = d->id = next_id(d->id, is->os_fd);
    d->state = DESCRIPTOR_OPEN;
    d->exhausted = (uint8_t)exhausted;
    d->hung_up = d->is_registered = false;
    d->usage = (struct usage){.linger = DEFAULT_LINGER,
                              .holders = is->was_adopted ? HOLDERS_UNKNOWN : HOLDERS_ONLY_GORT};
    d->is = *is;
    /* The poller is opened now, as no descriptor may be left for it by the first wait. */
    int error = is->kind == KIND_FILE ? 0
                : gort__is_socket(d)  ? gort__poller_open(deliver)
                                      : gort__descriptor_register_locked(d);
    gort__descriptor_unlock(d);
    mark_original(is, true);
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
