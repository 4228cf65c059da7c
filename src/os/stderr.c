#include "os/stderr.h"

#include <fcntl.h>
#include <poll.h>

#include "os/call.h"
#include "os/fd.h"
#include "os/io.h"

/* A second open file has flags of its own. */
static int open_again(void) {
    return gort__os_fd_lift(GORT_OS_SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/fd/2",
                                            O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

ssize_t gort__os_stderr_write(const char *text, size_t size) {
    struct stat status;
    int error = gort__os_fd_stat(STDERR_FILENO, &status);
    if (error) {
        return error;
    }
    if (S_ISSOCK(status.st_mode)) {
        return gort__os_socket_send(STDERR_FILENO, text, size, NULL, 0);
    }
    if ((gort__os_fd_flags(STDERR_FILENO) & O_ACCMODE) == O_RDONLY) {
        return -EBADF;
    }
    if (gort__os_poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1) == 0) {
        return -EAGAIN;
    }
    bool reopens = S_ISFIFO(status.st_mode) ||
                   (S_ISCHR(status.st_mode) && gort__os_terminal_reopens(STDERR_FILENO));
    int own = reopens ? open_again() : -1;
    ssize_t result =
        gort__os_pipe_write(own >= 0 ? own : STDERR_FILENO, &(struct iovec){(char *)text, size}, 1);
    if (own >= 0) {
        gort__os_fd_close(own);
    }
    return result;
}
