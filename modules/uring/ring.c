/* ring.c: choosing a ring, opening it, and handing requests to its issuer. */
#include "ring.h"

#include <sched.h>
#include <sys/eventfd.h>

#include "issuer.h"

enum { MOST_PS = 1024 };

static struct ring rings[MOST_PS];
static atomic_bool is_refused; /* relaxed: whoever misses it only asks the kernel once more */

/* Defined if gort-sim has replaced the core. It could not replay a thread that wakes goroutines. */
extern void gort_sim_run(void) __attribute__((weak, visibility("default")));

/* A module cannot ask which P it is on. The CPU does as well at keeping callers that run at the
 * same time off each other's cache lines, and any ring would give the right result. */
static struct ring *nearest_ring(void) {
    return &rings[(unsigned)sched_getcpu() % (unsigned)gort_maxprocs()];
}

/* Acquires `bell` from the store in open_ring(), in issuer.c. */
static bool join_if_open(struct ring *ring) {
    long users = atomic_load_explicit(&ring->users, memory_order_relaxed);
    while (users > 0 && !atomic_compare_exchange_weak(&ring->users, &users, users + 1)) {
    }
    return users > 0;
}

static int open_and_join(struct ring *ring) {
    gort_mutex_lock(&ring->opening);
    int error = 0;
    if (!join_if_open(ring)) {
        error = gort__issuer_start(ring);
    }
    gort_mutex_unlock(&ring->opening);
    return error;
}

/* Filters answer with the first three. A kernel before 6.1 does not know the issuer's flags. */
static bool is_refusal(int error) {
    return error == -ENOSYS || error == -EPERM || error == -EACCES || error == -EINVAL;
}

int gort__ring_join(struct ring **joined) {
    if (gort_sim_run || atomic_load_explicit(&is_refused, memory_order_relaxed)) {
        return -ENOSYS;
    }
    *joined = nearest_ring();
    int error = join_if_open(*joined) ? 0 : open_and_join(*joined);
    if (is_refusal(error)) {
        atomic_store_explicit(&is_refused, true, memory_order_relaxed);
        return -ENOSYS;
    }
    return error;
}

/* The exchange publishes the request to take_inbox(). The issuer goes to sleep by an exchange on
 * the same word, so either that fails or this one finds ISSUER_ASLEEP. */
void gort__ring_post(struct ring *ring, struct request *request) {
    struct request *newest = atomic_load_explicit(&ring->inbox, memory_order_relaxed);
    do {
        request->next = newest == ISSUER_ASLEEP(ring) ? NULL : newest;
    } while (!atomic_compare_exchange_weak(&ring->inbox, &newest, request));
    if (newest == ISSUER_ASLEEP(ring)) {
        eventfd_write(ring->bell, 1);
    }
}

/* Releases the use of `bell` to try_to_close(). */
void gort__ring_leave(struct ring *ring) {
    atomic_fetch_sub(&ring->users, 1);
}
