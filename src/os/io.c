#include "os/io.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "os/call.h"
#include "os/fd.h"
#include "os/sigpipe.h"

/* Callers park between attempts, so nothing that names errno may be inlined into them: the compiler
 * would keep its address. Hence each noinline in this file. */
__attribute__((noinline)) static long persist(long number, long a, long b, long c, long d, long e,
                                              long f) {
    long result;
    do {
        result = GORT_OS_SYSCALL(number, a, b, c, d, e, f);
    } while (__builtin_expect(result == -EINTR, 0));
    return result;
}

#define CALL_WITH_SIX(number, a, b, c, d, e, f, ...) \
    persist(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define CALL(...) CALL_WITH_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* ---- Any descriptor ---- */

ssize_t gort__os_fd_read(int fd, void *buf, size_t size) {
    return CALL(SYS_read, fd, buf, size);
}

ssize_t gort__os_fd_write(int fd, const struct iovec *iov, int count) {
    return count == 1 ? CALL(SYS_write, fd, iov->iov_base, iov->iov_len)
                      : CALL(SYS_writev, fd, iov, count);
}

ssize_t gort__os_pipe_write(int fd, const struct iovec *iov, int count) {
    struct sigpipe_hold hold;
    gort__os_sigpipe_hold(&hold);
    ssize_t result = gort__os_fd_write(fd, iov, count);
    gort__os_sigpipe_end_hold(&hold, result == -EPIPE);
    return result;
}

ssize_t gort__os_file_send(int socket, int file, off_t offset, size_t size) {
    struct sigpipe_hold hold;
    gort__os_sigpipe_hold(&hold);
    ssize_t result = CALL(SYS_sendfile, socket, file, &offset, size);
    /* It sends in rounds, so one that raised the signal may follow some that succeeded. */
    gort__os_sigpipe_end_hold(&hold, result == -EPIPE || (result > 0 && (size_t)result < size));
    return result;
}

ssize_t gort__os_file_read(int file, void *buf, size_t size, off_t offset) {
    return CALL(SYS_pread64, file, buf, size, offset);
}

int gort__os_poll(struct pollfd *fds, size_t count) {
    return (int)CALL(SYS_ppoll, fds, count, &(struct timespec){0});
}

__attribute__((noinline)) int gort__os_fd_stat(int fd, struct stat *out) {
    return (int)GORT_OS_CALL(fstat(fd, out));
}

int gort__os_fd_set_nonblocking(int fd, bool nonblocking) {
    long flags = CALL(SYS_fcntl, fd, F_GETFL);
    if (flags < 0) {
        return (int)flags;
    }
    if (((flags & O_NONBLOCK) != 0) == nonblocking) {
        return 0;
    }
    long result = CALL(SYS_fcntl, fd, F_SETFL, flags ^ O_NONBLOCK);
    return result < 0 ? (int)result : 1;
}

/* The number is free even after EINTR, so trying again could close somebody else's descriptor. */
__attribute__((noinline)) int gort__os_fd_close(int fd) {
    long result = GORT_OS_SYSCALL(SYS_close, fd);
    return result == -EINTR ? 0 : (int)result;
}

__attribute__((noinline)) int gort__os_fd_close_by_libc(int fd) {
    long result = GORT_OS_CALL(close(fd));
    return result == -EINTR ? 0 : (int)result;
}

int gort__os_counter_open(void) {
    return gort__os_fd_lift(CALL(SYS_eventfd2, 0, EFD_NONBLOCK | EFD_CLOEXEC));
}

void gort__os_counter_add(int fd) {
    CALL(SYS_write, fd, &(uint64_t){1}, sizeof(uint64_t));
}

/* ---- Sockets ---- */

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };
enum { ASK_UNSENT = 0x894b }; /* SIOCOUTQNSD, which not every libc names */

int gort__os_socket_open(int family, int type) {
    return gort__os_fd_lift(CALL(SYS_socket, family, type | SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int gort__os_socket_get(int fd, int level, int option) {
    int value = 0;
    long result = CALL(SYS_getsockopt, fd, level, option, &value, &(socklen_t){sizeof value});
    return result < 0 ? (int)result : value;
}

int gort__os_socket_set(int fd, int level, int option, int value) {
    return (int)CALL(SYS_setsockopt, fd, level, option, &value, sizeof value);
}

int gort__os_socket_bind(int fd, const void *address, socklen_t size) {
    return (int)CALL(SYS_bind, fd, address, size);
}

/* The kernel lowers the backlog to net.core.somaxconn. */
int gort__os_socket_listen(int fd) {
    return (int)CALL(SYS_listen, fd, INT_MAX);
}

int gort__os_socket_accept(int fd, void *peer, socklen_t *size) {
    /* A connection that was given a standard number and could not be moved would be lost. */
    int error = gort__os_fd_lifts() ? gort__os_fd_check_room() : 0;
    return error
               ? error
               : gort__os_fd_lift(CALL(SYS_accept4, fd, peer, size, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int gort__os_socket_connect(int fd, const void *address, socklen_t size) {
    return (int)CALL(SYS_connect, fd, address, size);
}

int gort__os_socket_local(int fd, void *address, socklen_t *size) {
    return (int)CALL(SYS_getsockname, fd, address, size);
}

int gort__os_socket_peer(int fd, void *address, socklen_t *size) {
    return (int)CALL(SYS_getpeername, fd, address, size);
}

int gort__os_socket_close_write(int fd) {
    return (int)CALL(SYS_shutdown, fd, SHUT_WR);
}

bool gort__os_socket_is_connected(int fd) {
    struct sockaddr_in6 peer;
    return gort__os_socket_peer(fd, &peer, &(socklen_t){sizeof peer}) == 0;
}

bool gort__os_socket_has_linger(int fd) {
    struct linger linger = {0};
    CALL(SYS_getsockopt, fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger});
    return linger.l_onoff;
}

void gort__os_socket_abort_on_close(int fd) {
    struct linger linger = {.l_onoff = 1};
    CALL(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

static int ask_count(int fd, unsigned request) {
    int count = 0;
    long result = CALL(SYS_ioctl, fd, request, &count);
    return result < 0 ? (int)result : count;
}

int gort__os_tcp_unacknowledged(int fd) {
    return ask_count(fd, TIOCOUTQ);
}

int gort__os_tcp_unsent(int fd) {
    return ask_count(fd, ASK_UNSENT);
}

int gort__os_tcp_unread(int fd) {
    return ask_count(fd, FIONREAD);
}

/* With MSG_TRUNC, TCP copies nothing. Unix sockets, emulators and Valgrind still want a buffer. */
ssize_t gort__os_socket_discard(int fd) {
    static char unwanted[16 << 10];
    return CALL(SYS_recvfrom, fd, unwanted, sizeof unwanted, MSG_DONTWAIT | MSG_TRUNC);
}

ssize_t gort__os_socket_receive(int fd, void *buf, size_t size, void *from, socklen_t *from_size) {
    return CALL(SYS_recvfrom, fd, buf, size, MSG_DONTWAIT, from, from_size);
}

ssize_t gort__os_datagram_size(int fd) {
    return CALL(SYS_recvfrom, fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
}

ssize_t gort__os_socket_send(int fd, const void *buf, size_t size, const void *to,
                             socklen_t to_size) {
    return CALL(SYS_sendto, fd, buf, size, SEND_FLAGS, to, to_size);
}

ssize_t gort__os_socket_gather(int fd, const struct iovec *iov, int count) {
    if (__builtin_expect(count == 1, 1)) {
        return gort__os_socket_send(fd, iov->iov_base, iov->iov_len, NULL, 0);
    }
    struct msghdr message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = (uint16_t)count};
    return CALL(SYS_sendmsg, fd, &message, SEND_FLAGS);
}

ssize_t gort__os_tcp_receive(int fd, void *buf, size_t size, bool *drained) {
    union {
        struct cmsghdr header;
        int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
    } note = {.words = {0}};
    struct iovec iov = {buf, size};
    struct msghdr message = {
        .msg_iov = &iov, .msg_iovlen = 1, .msg_control = &note, .msg_controllen = sizeof note};
    ssize_t result = CALL(SYS_recvmsg, fd, &message, MSG_DONTWAIT);
    int bytes_left = note.words[CMSG_LEN(0) / sizeof(int)];
    *drained = result > 0 && note.header.cmsg_level == IPPROTO_TCP &&
               note.header.cmsg_type == TCP_CM_INQ && bytes_left == 0;
    return result;
}

/* ---- The files of Unix sockets ---- */

__attribute__((noinline)) int gort__os_path_stat(const char *path, struct stat *out) {
    return (int)GORT_OS_CALL(lstat(path, out));
}

void gort__os_path_remove(const char *path) {
    CALL(SYS_unlinkat, AT_FDCWD, path, 0);
}
