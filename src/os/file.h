/* file.h: the files that traces and profiles are written to. */
#ifndef GORT_OS_FILE_H
#define GORT_OS_FILE_H

#include <fcntl.h>

#include "os/call.h"
#include "os/fd.h"

/* Creates or empties one. A pipe with no reader is an error rather than a hang. */
static inline int gort__os_file_create(const char *path) {
    int fd = gort__os_fd_lift(
        GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, path,
                        O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
    if (fd >= 0) {
        GORT_OS_SYSCALL(SYS_fcntl, fd, F_SETFL, 0);
    }
    return fd;
}

/* Some file systems report a full disk only here. */
static inline int gort__os_file_close(int fd) {
    return (int)GORT_OS_SYSCALL(SYS_close, fd);
}

#endif
