/* io.h: system calls on descriptors. None fails with EINTR; only one is a cancellation point. */
#ifndef GORT_OS_IO_H
#define GORT_OS_IO_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/uio.h>

/* ---- Any descriptor ---- */

ssize_t gort__os_fd_read(int fd, void *buf, size_t size);
ssize_t gort__os_fd_write(int fd, const struct iovec *iov, int count);
/* The same, without SIGPIPE. */
ssize_t gort__os_pipe_write(int fd, const struct iovec *iov, int count);
/* These take a range of a file, and do not move its position. The first raises no SIGPIPE. */
ssize_t gort__os_file_send(int socket, int file, off_t offset, size_t size);
ssize_t gort__os_file_read(int file, void *buf, size_t size, off_t offset);
/* It does not wait. */
int gort__os_poll(struct pollfd *fds, size_t count);
int gort__os_fd_stat(int fd, struct stat *out);
/* Returns 1 if that was a change, and 0 if not. */
int gort__os_fd_set_nonblocking(int fd, bool nonblocking);
int gort__os_fd_close(int fd);
/* The same where a sanitizer can see it. This one is a cancellation point. */
int gort__os_fd_close_by_libc(int fd);

/* A non-blocking eventfd, and adding one to it, which is async-signal-safe. */
int gort__os_counter_open(void);
void gort__os_counter_add(int fd);

/* ---- Sockets. Those made here are non-blocking, closed on exec and numbered above 2. ---- */

int gort__os_socket_open(int family, int type);
int gort__os_socket_get(int fd, int level, int option); /* for options that are never negative */
int gort__os_socket_set(int fd, int level, int option, int value);
int gort__os_socket_bind(int fd, const void *address, socklen_t size);
int gort__os_socket_listen(int fd);
int gort__os_socket_accept(int fd, void *peer, socklen_t *size);
int gort__os_socket_connect(int fd, const void *address, socklen_t size);
int gort__os_socket_local(int fd, void *address, socklen_t *size);
int gort__os_socket_peer(int fd, void *address, socklen_t *size);
int gort__os_socket_close_write(int fd);
bool gort__os_socket_is_connected(int fd);
/* Whether SO_LINGER is on, and turning it on so that a close resets the connection. */
bool gort__os_socket_has_linger(int fd);
void gort__os_socket_abort_on_close(int fd);
/* How many of the bytes written have not been acknowledged, and how many not even sent. */
int gort__os_tcp_unacknowledged(int fd);
int gort__os_tcp_unsent(int fd);
int gort__os_tcp_unread(int fd);

/* These neither wait nor raise SIGPIPE, whatever the socket's flags. The addresses may be NULL. */
ssize_t gort__os_socket_receive(int fd, void *buf, size_t size, void *from, socklen_t *from_size);
ssize_t gort__os_socket_send(int fd, const void *buf, size_t size, const void *to,
                             socklen_t to_size);
ssize_t gort__os_socket_gather(int fd, const struct iovec *iov, int count);
/* Of the next one, which stays in the socket. */
ssize_t gort__os_datagram_size(int fd);
/* Throws away up to 16 KiB of input. */
ssize_t gort__os_socket_discard(int fd);
/* Sets *drained if the kernel says that nothing is left, which it does once TCP_INQ is set. */
ssize_t gort__os_tcp_receive(int fd, void *buf, size_t size, bool *drained);

/* ---- The files of Unix sockets ---- */

int gort__os_path_stat(const char *path, struct stat *out);
void gort__os_path_remove(const char *path);

#endif
