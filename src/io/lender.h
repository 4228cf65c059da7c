/* lender.h: a read that has a buffer only while it is not waiting. */
#ifndef GORT_IO_LENDER_H
#define GORT_IO_LENDER_H

#include <gort.h>

/* Both functions are called outside the runtime. */
struct lender {
    struct iovec (*lend)(void *owner); /* before each attempt. An empty buffer gives -ENOMEM */
    void (*take_back)(void *owner);    /* before each wait for input */
    void *owner;
    bool drained; /* kept from one read to the next, which may then wait without an attempt */
};

/* gort_read, with the same system calls. The bytes are in the buffer that was lent last. */
ssize_t gort__read_borrowing(gort_fd fd, struct lender *lender, gort_time deadline);

#endif
