/* files.c: pread, pwrite and fsync: on a ring if there is one, and otherwise on the thread. */
#include <fcntl.h>
#include <unistd.h>

#include "gort-uring.h"
#include "perform.h"

/* Linux moves no more in one call, and an operation's length has only 32 bits. */
enum { LONGEST_TRANSFER = 0x7ffff000 };

struct file_call {
    int opcode;
    int os_fd;
    void *buf;
    size_t size;
    off_t offset;
};

static ssize_t call_directly(const struct file_call *call) {
    switch (call->opcode) {
    case IORING_OP_READ:
        return pread(call->os_fd, call->buf, call->size, call->offset);
    case IORING_OP_WRITE:
        return pwrite(call->os_fd, call->buf, call->size, call->offset);
    default:
        return fsync(call->os_fd);
    }
}

static ssize_t call_on_thread(const struct file_call *call) {
    ssize_t result;
    gort_syscall_enter();
    do {
        result = call_directly(call);
    } while (result < 0 && errno == EINTR);
    result = result < 0 ? -errno : result;
    gort_syscall_exit();
    return result;
}

/* What is in the page cache is copied in far less time than it takes to wake an issuer. With
 * O_DIRECT, RWF_NOWAIT would still wait for the disk. */
static bool read_from_cache(const struct file_call *call) {
    struct iovec whole = {call->buf, call->size};
    return !(fcntl(call->os_fd, F_GETFL) & O_DIRECT) &&
           preadv2(call->os_fd, &whole, 1, call->offset, RWF_NOWAIT) == (ssize_t)call->size;
}

static ssize_t make_call(struct file_call call, gort_time deadline) {
    /* To io_uring, an offset of -1 would mean the file's own position. */
    int result = call.offset < 0 ? -EINVAL : gort__uring_may_start(deadline);
    if (result) {
        return result;
    }
    call.size = call.size < LONGEST_TRANSFER ? call.size : LONGEST_TRANSFER;
    if (call.opcode == IORING_OP_READ && read_from_cache(&call)) {
        return (ssize_t)call.size;
    }
    struct io_uring_sqe operation = {0};
    io_uring_prep_rw(call.opcode, &operation, call.os_fd, call.buf, (unsigned)call.size,
                     (uint64_t)call.offset);
    return gort__uring_try(&operation, deadline, &result) == 0 ? result : call_on_thread(&call);
}

ssize_t gort_uring_pread(int os_fd, void *buf, size_t size, off_t offset, gort_time deadline) {
    return make_call((struct file_call){IORING_OP_READ, os_fd, buf, size, offset}, deadline);
}

ssize_t gort_uring_pwrite(int os_fd, const void *buf, size_t size, off_t offset,
                          gort_time deadline) {
    return make_call((struct file_call){IORING_OP_WRITE, os_fd, (void *)buf, size, offset},
                     deadline);
}

int gort_uring_fsync(int os_fd, gort_time deadline) {
    return (int)make_call((struct file_call){.opcode = IORING_OP_FSYNC, .os_fd = os_fd}, deadline);
}
