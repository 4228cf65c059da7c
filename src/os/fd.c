#include "os/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "os/call.h"

static int call(long number, long a, long b, long c) {
    return (int)gort__os_call(number, a, b, c, 0);
}

/* ---- Numbers ---- */

static atomic_bool has_lifted;

int gort__os_fd_duplicate(int fd) {
    return call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

__attribute__((noinline)) int gort__os_fd_limit(void) {
    struct rlimit limit = {0};
    GORT_OS_SYSCALL(SYS_prlimit64, 0L, (long)RLIMIT_NOFILE, NULL, &limit);
    return limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX;
}

int gort__os_fd_lift(long fd) {
    if (fd < 0 || fd > STDERR_FILENO) {
        return (int)fd;
    }
    int higher = gort__os_fd_duplicate((int)fd);
    call(SYS_close, fd, 0, 0);
    atomic_store_explicit(&has_lifted, true, memory_order_relaxed); /* only a hint */
    return higher == -EINVAL ? -EMFILE : higher; /* EINVAL: the limit is 3 or less */
}

bool gort__os_fd_lifts(void) {
    return atomic_load_explicit(&has_lifted, memory_order_relaxed);
}

int gort__os_fd_check_room(void) {
    int fd = gort__os_fd_lift(call(SYS_eventfd2, 0, EFD_CLOEXEC, 0));
    if (fd >= 0) {
        call(SYS_close, fd, 0, 0);
    }
    return fd == -EMFILE || fd == -ENFILE ? fd : 0;
}

/* ---- Open files ---- */

int gort__os_fd_flags(int fd) {
    return call(SYS_fcntl, fd, F_GETFL, 0);
}

/* A name such as /dev/tty stands for different terminals at different times. */
static unsigned terminal_behind(int fd) {
    unsigned device = 0;
    call(SYS_ioctl, fd, TIOCGDEV, (long)&device);
    return device;
}

int gort__os_fd_reopen(int fd) {
    char path[sizeof "/proc/thread-self/fd/-2147483648"];
    (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    int flags = gort__os_fd_flags(fd);
    if (flags < 0) {
        return flags;
    }
    int opening = (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int own = gort__os_fd_lift(call(SYS_openat, AT_FDCWD, (long)path, opening));
    if (own < 0) {
        return own;
    }
    if (terminal_behind(own) != terminal_behind(fd)) {
        call(SYS_close, own, 0, 0);
        return -ENXIO;
    }
    if (flags & O_DIRECT) { /* a pipe of packets */
        call(SYS_fcntl, own, F_SETFL, O_DIRECT | O_NONBLOCK);
    }
    return own;
}

int gort__os_fd_replace(int fd, int from) {
    bool closes_on_exec = call(SYS_fcntl, fd, F_GETFD, 0) == FD_CLOEXEC;
    int result = call(SYS_dup3, from, fd, closes_on_exec ? O_CLOEXEC : 0);
    call(SYS_close, from, 0, 0);
    return result < 0 ? result : 0;
}

static bool answers(int fd, unsigned request) {
    unsigned answer[32]; /* more than any of them needs */
    return call(SYS_ioctl, fd, request, (long)answer) == 0;
}

bool gort__os_terminal_reopens(int fd) {
    return answers(fd, TCGETS) && !answers(fd, TIOCGPTN) && !answers(fd, TIOCMGET);
}
