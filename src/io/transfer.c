/* transfer.c: reading and writing. */
#include "io/transfer.h"

#include <limits.h>

#include "base/race.h"
#include "io/ending.h"
#include "io/lender.h"
#include "os/io.h"

/* Between attempts to send to a Unix socket that is full. */
#define FIRST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE (50 * MILLISECOND)

/* For ThreadSanitizer, every write happens before every later read, whatever the descriptors. */
static const char all_io;

/* Announcing a call may change the goroutine's thread, which GORT_NO_WAIT promises not to. */
static bool should_announce(const struct call *call) {
    const struct description *is = &call->d->is;
    return (is->kind == KIND_FILE || is->may_block) && call->deadline != NO_WAIT;
}

/* For a descriptor that was left blocking, so that there is no EAGAIN to go by. */
static bool would_block(const struct call *call, short event) {
    struct pollfd entry = {.fd = call->d->is.os_fd, .events = event};
    return call->d->is.may_block && gort__os_poll(&entry, 1) == 0;
}

/* ---- Reading ---- */

ALWAYS_INLINE ssize_t read_once(struct call *call, void *buf, size_t size) {
    int os_fd = call->d->is.os_fd;
    if (likely(call->d->is.kind == KIND_TCP)) {
        /* A short read would not prove as much: it also stops at urgent data, and a read that fills
         * the buffer exactly is not short. */
        return gort__mind_ending(call, gort__os_tcp_receive(os_fd, buf, size, &call->drained));
    }
    if (gort__is_socket(call->d)) {
        return gort__mind_ending(call, gort__os_socket_receive(os_fd, buf, size, NULL, NULL));
    }
    if (would_block(call, POLLIN)) {
        return -EAGAIN;
    }
    if (!should_announce(call)) {
        return gort__os_fd_read(os_fd, buf, size);
    }
    gort_syscall_enter();
    ssize_t result = gort__os_fd_read(os_fd, buf, size);
    gort_syscall_exit();
    return result;
}

ssize_t gort_read(gort_fd fd, void *buf, size_t size, gort_time deadline) {
    struct call call;
    ssize_t result = unlikely(size == 0)
                         ? gort__call_hold(&call, fd)
                         : gort__call_begin(&call, fd, GORT_READABLE, CALL_IN_TURN, deadline.ns);
    if (unlikely(result < 0)) {
        return result;
    }
    do {
        result = size == 0 ? 0 : read_once(&call, buf, size);
    } while (gort__call_again(&call, &result));
    gort__call_end(&call);
    if (result >= 0) {
        gort__race_acquire(&all_io);
    }
    return result;
}

static ssize_t read_once_borrowing(struct call *call, struct lender *lender) {
    const struct description *is = &call->d->is;
    ssize_t least = is->kind == KIND_DATAGRAM ? gort__os_datagram_size(is->os_fd) : 1;
    if (least < 0) {
        return least;
    }
    struct iovec room = lender->lend(lender->owner, (size_t)least);
    return room.iov_len < (size_t)least ? -ENOMEM : read_once(call, room.iov_base, room.iov_len);
}

ssize_t gort__read_borrowing(gort_fd fd, struct lender *lender, gort_time deadline) {
    if (lender->drained) {
        lender->take_back(lender->owner);
    }
    struct call call;
    ssize_t result = gort__call_begin(&call, fd, GORT_READABLE, CALL_IN_TURN, deadline.ns);
    if (unlikely(result < 0)) {
        return result;
    }
    do {
        result = read_once_borrowing(&call, lender);
        if (result == -EAGAIN) {
            lender->take_back(lender->owner);
        }
    } while (gort__call_again(&call, &result));
    lender->drained = call.drained;
    gort__call_end(&call);
    if (result >= 0) {
        gort__race_acquire(&all_io);
    }
    return result;
}

ssize_t gort_recvfrom(gort_fd fd, void *buf, size_t size, gort_addr *from, gort_time deadline) {
    struct call call;
    ssize_t result = gort__call_begin(&call, fd, GORT_READABLE, CALL_IN_TURN, deadline.ns);
    if (result < 0) {
        return result;
    }
    gort_addr sender = {0};
    do {
        sender.size = sizeof sender.storage;
        result =
            gort__os_socket_receive(call.d->is.os_fd, buf, size, &sender.storage, &sender.size);
        result = size == 0 && result == 0 ? 0 : gort__mind_ending(&call, result);
    } while (gort__call_again(&call, &result));
    gort__call_end(&call);
    if (result >= 0) {
        gort__race_acquire(&all_io);
        if (from) {
            *from = sender;
        }
    }
    return result;
}

/* ---- Writing ---- */

/* Returns how many of the buffers come to no more than `room`. */
static int count_fitting(const struct iovec *iov, int count, size_t room) {
    int fitting = 0;
    while (fitting < count && iov[fitting].iov_len <= room) {
        room -= iov[fitting++].iov_len;
    }
    return fitting;
}

static ssize_t write_to_file(struct call *call, const struct iovec *iov, int count) {
    const struct description *is = &call->d->is;
    if (would_block(call, POLLOUT)) {
        return -EAGAIN;
    }
    struct iovec part;
    if (is->may_block && count > 0) { /* a pipe that polls as writable has room for PIPE_BUF */
        part = (struct iovec){iov->iov_base, PIPE_BUF};
        count = count_fitting(iov, count, PIPE_BUF);
        iov = count > 0 ? iov : &part;
        count += count == 0;
    }
    bool announces = should_announce(call);
    if (announces) {
        gort_syscall_enter();
    }
    ssize_t result = is->kind == KIND_PIPE ? gort__os_pipe_write(is->os_fd, iov, count)
                                           : gort__os_fd_write(is->os_fd, iov, count);
    if (announces) {
        gort_syscall_exit();
    }
    return result;
}

ALWAYS_INLINE ssize_t write_once(struct call *call, const struct iovec *iov, int count) {
    int os_fd = call->d->is.os_fd;
    if (unlikely(count > IOV_MAX)) {
        if (call->d->is.kind == KIND_DATAGRAM) {
            return -EMSGSIZE;
        }
        count = IOV_MAX;
    }
    return likely(gort__is_socket(call->d))
               ? gort__mind_ending(call, gort__os_socket_gather(os_fd, iov, count))
               : write_to_file(call, iov, count);
}

/* It makes one attempt even with nothing to write, since a datagram may be empty. */
ALWAYS_INLINE int write_all(struct call *call, const struct iovec *iov, int count, size_t *total) {
    size_t offset = 0; /* into the first buffer */
    do {
        ssize_t result;
        do {
            if (likely(offset == 0)) {
                result = write_once(call, iov, count);
            } else { /* the array is the caller's, so the rest of that buffer goes by itself */
                struct iovec rest = {(char *)iov->iov_base + offset, iov->iov_len - offset};
                result = write_once(call, &rest, 1);
            }
        } while (gort__call_again(call, &result));
        if (unlikely(result < 0)) {
            return (int)result;
        }
        if (unlikely(result == 0) && count > 0 && iov->iov_len > 0) {
            return -EIO; /* a device that takes nothing, and does not say why */
        }
        *total += (size_t)result;
        for (offset += (size_t)result; count > 0 && offset >= iov->iov_len; iov++, count--) {
            offset -= iov->iov_len;
        }
    } while (count > 0);
    return 0;
}

void gort__note_write(void) {
    gort__race_release(&all_io);
}

int gort__write_in_turn(struct call *call, const void *buf, size_t size, size_t *total) {
    gort__note_write();
    return write_all(call, &(struct iovec){(void *)buf, size}, 1, total);
}

int gort_writev(gort_fd fd, const struct iovec *iov, int n, size_t *written, gort_time deadline) {
    struct call call;
    size_t total = 0;
    int result = n < 0 || (n > 0 && !iov)
                     ? -EINVAL
                     : gort__call_begin(&call, fd, GORT_WRITABLE, CALL_IN_TURN, deadline.ns);
    if (likely(result == 0)) {
        gort__race_release(&all_io);
        result = write_all(&call, iov, n, &total);
        gort__call_end(&call);
    }
    if (written) {
        *written = total;
    }
    return result;
}

int gort_write(gort_fd fd, const void *buf, size_t size, size_t *written, gort_time deadline) {
    return gort_writev(fd, &(struct iovec){(void *)buf, size}, 1, written, deadline);
}

/* When a Unix receiver's queue is full, the sender still polls as writable, and each refusal raises
 * an event. None says that there is room again. So this asks, after pauses that double. */
static bool try_sending_again(struct call *call, const gort_addr *to, ssize_t *result,
                              int64_t *pause) {
    if (*result != -EAGAIN || to->storage.ss_family != AF_UNIX) {
        return gort__call_again(call, result);
    }
    *result = gort__call_pause(call, *pause);
    *pause = gort__earlier(2 * *pause, LONGEST_PAUSE);
    return *result == 0;
}

int gort_sendto(gort_fd fd, const void *buf, size_t size, const gort_addr *to, gort_time deadline) {
    if (!to || to->size > sizeof to->storage) {
        return -EINVAL;
    }
    struct call call;
    ssize_t result = gort__call_begin(&call, fd, GORT_WRITABLE, CALL_SHARED, deadline.ns);
    if (result < 0) {
        return (int)result;
    }
    gort__race_release(&all_io);
    const struct description *is = &call.d->is;
    int64_t pause = FIRST_PAUSE;
    do { /* a stream might take only a part, which the result could not tell */
        result = is->kind == KIND_TCP || is->kind == KIND_STREAM
                     ? -EOPNOTSUPP
                     : gort__os_socket_send(is->os_fd, buf, size, &to->storage, to->size);
    } while (try_sending_again(&call, to, &result, &pause));
    gort__call_end(&call);
    return result < 0 ? (int)result : 0;
}

int gort_close_write(gort_fd fd) {
    struct call call;
    int result = gort__call_hold(&call, fd);
    if (result == 0) {
        gort__race_release(&all_io);
        result = gort__os_socket_close_write(call.d->is.os_fd);
        struct g *self = gort__enter();
        gort__lock(&call.d->lock, RANK_FD);
        call.d->usage.output_ended |= result == 0;
        gort__descriptor_unlock(call.d);
        gort__leave(self);
        gort__call_end(&call);
    }
    return result;
}
