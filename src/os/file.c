#include "os/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/fd.h"

/* A file system that has no locks is written to without. */
static long take_and_empty(int fd) {
    struct stat status;
    long error = gort__os_call(SYS_fstat, fd, (long)&status, 0, 0);
    if (error || !S_ISREG(status.st_mode)) {
        return error;
    }
    return gort__os_call(SYS_flock, fd, LOCK_EX | LOCK_NB, 0, 0) == -EWOULDBLOCK
               ? -EBUSY
               : gort__os_call(SYS_ftruncate, fd, 0, 0, 0);
}

int gort__os_file_create(const char *path) {
    int fd = gort__os_fd_lift(gort__os_call(SYS_openat, AT_FDCWD, (long)path,
                                            O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                                            0666));
    int error = fd < 0 ? fd : (int)take_and_empty(fd);
    if (!error) {
        gort__os_call(SYS_fcntl, fd, F_SETFL, 0, 0);
    } else if (fd >= 0) {
        gort__os_file_close(fd);
    }
    return error ? error : fd;
}

/* Closing would not free the lock while a child had a copy of the descriptor. */
int gort__os_file_close(int fd) {
    gort__os_call(SYS_flock, fd, LOCK_UN, 0, 0);
    return (int)gort__os_call(SYS_close, fd, 0, 0, 0);
}
