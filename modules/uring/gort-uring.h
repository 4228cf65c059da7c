/* gort-uring.h: file I/O that parks instead of blocking, on io_uring. Link with gort-uring.
 *
 * The rules at the top of gort.h hold here too. When a call returns, whatever its result, the
 * kernel has finished with the buffers, which may be on a private stack. So at a deadline or a
 * cancellation it asks the kernel to stop and waits for the answer. An operation that completed all
 * the same keeps its result. GORT_NO_WAIT starts nothing, and gives -EAGAIN. */
#ifndef GORT_URING_H
#define GORT_URING_H

#include <gort.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct io_uring_sqe;

/* [parks] [cancels] Performs one operation, prepared in a zeroed local with one of liburing's
 * io_uring_prep functions, and occupies no thread. Its `user_data` is ignored.
 * Returns the operation's result, -ETIMEDOUT or -ECANCELED. Without starting, returns -ENOSYS if
 * io_uring is absent, refused or older than Linux 6.1, and under gort-sim; -EINVAL for NULL, a
 * multishot operation or any flag but IOSQE_ASYNC; or -ENOMEM, -EMFILE or -EAGAIN if there is not
 * the memory, a descriptor or a thread for a ring. */
int gort_uring_perform(const struct io_uring_sqe *operation, gort_time deadline);

/* [parks] [cancels] pread(2) through io_uring. Where gort_uring_perform could not start, this call
 * and the next two make the ordinary system call, which occupies a thread and is not interrupted.
 * Returns the number of bytes read, 0 at the end of the file, or an error, which is -EINVAL for a
 * negative `offset`. */
ssize_t gort_uring_pread(int os_fd, void *buf, size_t size, off_t offset, gort_time deadline);

/* [parks] [cancels] The same for pwrite(2). Returns the number of bytes written, or an error. That
 * may be fewer than `size`, as when the disk fills; a call for the rest then gives the reason. */
ssize_t gort_uring_pwrite(int os_fd, const void *buf, size_t size, off_t offset,
                          gort_time deadline);

/* [parks] [cancels] The same for fsync(2). Returns 0, or an error. */
int gort_uring_fsync(int os_fd, gort_time deadline);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
