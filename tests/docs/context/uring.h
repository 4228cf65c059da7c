/* Enough of liburing for the fragments, so that they compile where it is missing. */
#if __has_include(<gort-uring.h>)
#include <gort-uring.h>
#else
struct io_uring_sqe;
int gort_uring_perform(const struct io_uring_sqe *operation, gort_time deadline);
ssize_t gort_uring_pwrite(int os_fd, const void *buf, size_t size, off_t offset,
                          gort_time deadline);
int gort_uring_fsync(int os_fd, gort_time deadline);
#endif

struct io_uring_sqe {
    uint64_t words[8];
};
void io_uring_prep_fallocate(struct io_uring_sqe *sqe, int fd, int mode, off_t offset, off_t len);
