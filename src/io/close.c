/* close.c: gort_close, and the wait that may come first.
 *
 * A closed TCP socket answers any input with a reset, whether that was there unread or comes later,
 * and throws away the output that it still holds. SO_LINGER does not prevent it. So a lingering
 * socket stays open, and its input is discarded, until it holds no output or no input can come. */
#include "io/descriptor.h"
#include "os/io.h"

/* No event tells of an acknowledgement, so this asks, after pauses that double. */
#define FIRST_PAUSE (250 * MICROSECOND)
#define LONGEST_PAUSE (16 * MILLISECOND)

enum { READ_SIZE = 1024, READS_IN_A_ROW = 64 };

/* Returns -EAGAIN if more may come, 0 at the end of the input, or the connection's error. */
static int discard_input(int os_fd) {
    char unwanted[READ_SIZE];
    for (int i = 0; i < READS_IN_A_ROW; i++) {
        ssize_t got = gort__os_socket_receive(os_fd, unwanted, sizeof unwanted, NULL, NULL);
        if (got <= 0) {
            return (int)got;
        }
    }
    return -EAGAIN;
}

static int linger(int os_fd, int64_t patience) {
    if (gort__os_socket_aborts(os_fd)) {
        return 0;
    }
    int least_left = INT32_MAX;
    gort_time give_up = GORT_FOREVER;
    for (int64_t pause = FIRST_PAUSE;; pause = gort__earlier(2 * pause, LONGEST_PAUSE)) {
        int input = discard_input(os_fd);
        if (input != -EAGAIN) {
            /* A peer that has read all it wants may well close before it has acknowledged that. So
             * only output that never left is known to be lost. */
            return gort__os_tcp_unsent(os_fd) > 0 ? input : 0;
        }
        int left = gort__os_tcp_unacknowledged(os_fd);
        if (left <= 0) {
            return 0;
        }
        if (left < least_left) {
            least_left = left;
            give_up = gort_after(patience);
        } else if (give_up.ns <= gort__os_now()) {
            return -ETIMEDOUT;
        }
        struct pollfd entry = {.fd = os_fd, .events = POLLIN};
        if (gort_poll(&entry, 1, gort_after(pause)) == -ECANCELED) {
            return -ECANCELED;
        }
    }
}

int gort_set_linger(gort_fd fd, gort_duration patience) {
    if (patience < 0) {
        return -EINVAL;
    }
    struct g *self = gort__enter();
    struct descriptor *d = gort__descriptor_lock(fd);
    if (d) {
        bool is_tcp =
            d->is.kind <= KIND_STREAM && !d->is.owns_path && gort__ip_size(&d->is.peer) > 0;
        d->linger = is_tcp ? patience : 0;
        gort__descriptor_unlock(d);
    }
    gort__leave(self);
    return d ? 0 : -EBADF;
}

int gort_close(gort_fd fd) {
    struct retired retired;
    int error = gort__descriptor_retire(ENTRY_PARKING, fd, &retired);
    if (error) {
        return error;
    }
    int undelivered = retired.linger > 0 ? linger(retired.is.os_fd, retired.linger) : 0;
    error = gort__description_dispose(&retired.is);
    return undelivered ? undelivered : error;
}
