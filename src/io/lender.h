/* lender.h: a read that has a buffer only while it is not waiting. */
#ifndef GORT_IO_LENDER_H
#define GORT_IO_LENDER_H

#include <gort.h>

/* Both functions are called outside the runtime. */
struct lender {
    /* Before each attempt. A buffer of fewer than `least` bytes gives -ENOMEM. */
    struct iovec (*lend)(void *owner, size_t least);
    void (*take_back)(void *owner); /* before each wait for input */
    void *owner;
    bool drained; /* kept from one read to the next, which may then wait without an attempt */
};

/* gort_read, except that it cuts no datagram. The bytes are in the buffer that was lent last. */
ssize_t gort__read_borrowing(gort_fd fd, struct lender *lender, gort_time deadline);

#endif
