/* uring.h: what the tests of gort-uring share. */
#ifndef TEST_URING_H
#define TEST_URING_H

#include "go.h"

#include <fcntl.h>
#include <gort-uring.h>
#include <liburing.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* It asks the kernel itself, so that a module which wrongly gave up would not be skipped. A child
 * asks, since closing a ring would interrupt the thread that had made it. */
static inline void need_io_uring(void) {
    pid_t child = fork();
    if (child == 0) {
        struct io_uring ring;
        _exit(io_uring_queue_init(1, &ring,
                                  IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) != 0);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (status != 0) {
        test_skip("io_uring is absent or refused");
    }
}

static inline int perform_nop(gort_time deadline) {
    struct io_uring_sqe nop = {0};
    io_uring_prep_nop(&nop);
    return gort_uring_perform(&nop, deadline);
}

static inline int perform_read(int os_fd, void *buf, unsigned size, gort_time deadline) {
    struct io_uring_sqe read = {0};
    io_uring_prep_read(&read, os_fd, buf, size, 0);
    return gort_uring_perform(&read, deadline);
}

static inline int perform_sleep(gort_duration length) {
    struct __kernel_timespec time = {length / GORT_SECOND, length % GORT_SECOND};
    struct io_uring_sqe timeout = {0};
    io_uring_prep_timeout(&timeout, &time, 0, 0);
    return gort_uring_perform(&timeout, GORT_FOREVER);
}

static inline int new_file(void) {
    char path[] = "/tmp/gort-uring-XXXXXX";
    int file = mkstemp(path);
    CHECK_GE(file, 0);
    CHECK_EQ(unlink(path), 0);
    return file;
}

#endif
