/* ring.h: the rings, as their callers see them.
 *
 * There is at most one for each P. A ring opens at its first use and closes when it has been idle
 * for a moment, so nothing has to be told when the Ps are resized or the runtime stops. */
#ifndef GORT_URING_RING_H
#define GORT_URING_RING_H

#include <gort.h>
#include <liburing.h>
#include <stdatomic.h>

/* From gort__ring_post() until it comes back on `finished`, it belongs to the ring's issuer. */
struct request {
    struct io_uring_sqe operation;
    gort_chan *finished; /* of pointers to requests; it always has room */
    int result;
    struct request *next;
};

struct ring {
    /* Requests that the issuer has yet to take, newest first. If there are none it is NULL, or
     * ISSUER_ASLEEP, and whoever replaces that writes to `bell`. */
    _Alignas(128) _Atomic(struct request *) inbox;
    /* The issuer, and the callers between gort__ring_join() and gort__ring_leave(). 0 means closed.
     * The issuer closes it only when it is alone, so a caller never writes to a closed bell. */
    _Atomic long users;
    gort_mutex opening; /* held to raise `users` from 0 */
    int bell;           /* an eventfd; set before `users` is raised from 0 */
};

/* An address that no request has. */
#define ISSUER_ASLEEP(ring) ((struct request *)(void *)(ring))

/* [parks] Sets `*joined` to an open ring. Returns 0, -ENOSYS, or what there is too little of. */
int gort__ring_join(struct ring **joined);
void gort__ring_post(struct ring *ring, struct request *request);
/* For a caller whose requests have all come back. */
void gort__ring_leave(struct ring *ring);

#endif
