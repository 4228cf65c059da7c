/* sendfile.c: writing a range of a file. It keeps the turn throughout, as any write does.
 *
 * A read from the disk is not announced: the range is usually cached, and the monitor notices if
 * not. */
#include <stdlib.h>

#include "io/ending.h"
#include "io/transfer.h"
#include "os/io.h"

/* The context is looked at between steps, as a destination that keeps up never causes a wait. */
enum { MOST_SENT = 4 << 20, MOST_COPIED = 64 << 10 };

struct range {
    int file;
    off_t offset;
    size_t size, done;
};

/* Returns the size of the next step, 0 if there is none, or -ECANCELED. */
static ssize_t next_step(const struct call *call, const struct range *range, size_t most) {
    size_t left = range->size - range->done;
    if (left > 0 && call->deadline != NO_WAIT && gort_ctx_error(gort_ctx_current())) {
        return -ECANCELED;
    }
    return (ssize_t)(left < most ? left : most);
}

static int send_directly(struct call *call, struct range *range) {
    ssize_t step;
    while ((step = next_step(call, range, MOST_SENT)) > 0) {
        ssize_t sent;
        do {
            sent = gort__os_file_send(call->d->is.os_fd, range->file,
                                      range->offset + (off_t)range->done, (size_t)step);
            if (sent < 0 && sent != -EAGAIN && !gort__os_socket_is_connected(call->d->is.os_fd)) {
                sent = gort__note_ending(call, sent); /* or else the error may be the file's */
            }
        } while (gort__call_again(call, &sent));
        if (sent <= 0) {
            return sent == 0 ? -ENODATA : (int)sent;
        }
        range->done += (size_t)sent;
    }
    return (int)step;
}

static int copy(struct call *call, struct range *range) {
    char *buffer = malloc(MOST_COPIED);
    int error = buffer ? 0 : -ENOMEM;
    for (ssize_t step; !error && (step = next_step(call, range, MOST_COPIED)) != 0;) {
        ssize_t got = step < 0 ? step
                               : gort__os_file_read(range->file, buffer, (size_t)step,
                                                    range->offset + (off_t)range->done);
        error = got > 0    ? gort__write_in_turn(call, buffer, (size_t)got, &range->done)
                : got == 0 ? -ENODATA
                           : (int)got;
    }
    free(buffer);
    return error;
}

/* sendfile(2) cannot be told not to block, so it gets only sockets that gort made non-blocking. */
static int send_range(struct call *call, struct range *range) {
    if (call->d->is.kind != KIND_TCP) {
        return call->d->is.kind == KIND_DATAGRAM ? -EOPNOTSUPP : copy(call, range);
    }
    gort__note_write();
    int error = send_directly(call, range);
    bool is_refused = error == -EINVAL || error == -ENOSYS || error == -EPERM;
    return is_refused ? copy(call, range) : error;
}

int gort_sendfile(gort_fd fd, int file, off_t offset, size_t size, size_t *written,
                  gort_time deadline) {
    struct range range = {file, offset, size, 0};
    struct call call;
    int result = offset < 0 ? -EINVAL
                            : gort__call_begin(&call, fd, GORT_WRITABLE, CALL_IN_TURN, deadline.ns);
    if (result == 0) {
        result = send_range(&call, &range);
        gort__call_end(&call);
    }
    if (written) {
        *written = range.done;
    }
    return result;
}
