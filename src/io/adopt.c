/* adopt.c: taking over descriptors that the program has opened.
 *
 * gort's system calls must not wait. But O_NONBLOCK belongs to the open file, which stdio, the
 * shell and the rest of a pipeline may share, and they lose data if it is set. So a pipe or a
 * terminal is opened a second time, and the flag is set there. Where that cannot be done, and for
 * any other standard stream, the flag is left alone and each call takes care
 * (description.may_block). */
#include <fcntl.h>
#include <unistd.h>

#include "io/call.h"
#include "os/fd.h"
#include "os/io.h"

static bool is_standard_stream(const struct stat *file) {
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        struct stat stream;
        if (gort__os_fd_stat(number, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino) {
            return true;
        }
    }
    return false;
}

static int make_nonblocking(struct description *is) {
    int changed = gort__os_fd_set_nonblocking(is->os_fd, true);
    is->was_blocking = changed == 1;
    return changed < 0 ? changed : 0;
}

/* ---- Sockets ---- */

/* A socket with no address yet still gives its family. */
static bool is_of_ip(int os_fd) {
    union ip_address local = {.v6 = {0}};
    gort__os_socket_local(os_fd, &local, &(socklen_t){sizeof local});
    return gort__ip_size(&local) > 0;
}

/* Each transfer can be told not to wait. Accepting cannot, but a listener carries no data. */
static int describe_socket(struct description *is, bool standard) {
    int type = gort__os_socket_get(is->os_fd, SOL_SOCKET, SO_TYPE);
    union ip_address peer = {.v6 = {0}};
    bool connected = gort__os_socket_peer(is->os_fd, &peer, &(socklen_t){sizeof peer}) == 0;
    is->kind = type == SOCK_STREAM ? KIND_STREAM : KIND_DATAGRAM;
    if (type == SOCK_STREAM) { /* the peer of another socket can change */
        is->peer = peer;
        is->is_tcp = is_of_ip(is->os_fd);
    }
    is->may_block = standard && (connected || type == SOCK_DGRAM);
    return is->may_block ? 0 : make_nonblocking(is);
}

/* ---- Pipes and terminals ---- */

static bool has_hung_up(int os_fd) {
    struct pollfd entry = {.fd = os_fd};
    return gort__os_poll(&entry, 1) > 0 && (entry.revents & POLLHUP);
}

/* Returns false, having changed nothing, if the file cannot be opened again. */
static bool open_again(struct description *is) {
    int own = gort__os_fd_reopen(is->os_fd);
    if (own < 0) {
        return false;
    }
    /* A named pipe does not tell a new reader of writers that have gone already. */
    if (has_hung_up(is->os_fd) && !has_hung_up(own)) {
        gort__os_fd_close(own);
        return false;
    }
    /* stdio goes on using a standard number, and a terminal's first opening may hold a lock. */
    if (is->kind == KIND_PIPE && is->os_fd > STDERR_FILENO) {
        return gort__os_fd_replace(is->os_fd, own) == 0;
    }
    is->has_original = true;
    is->original = is->os_fd;
    is->os_fd = own;
    return true;
}

/* ---- Any descriptor ---- */

static int describe(struct description *is) {
    struct stat file;
    int error = gort__os_fd_stat(is->os_fd, &file);
    if (error) {
        return error;
    }
    bool standard = is_standard_stream(&file);
    if (S_ISSOCK(file.st_mode)) {
        return describe_socket(is, standard);
    }
    int flags = gort__os_fd_flags(is->os_fd);
    if (flags < 0 || (flags & O_PATH)) {
        return -EBADF;
    }
    /* The poller will say if it is a file after all. The mode does not: some files of /proc and
     * FUSE can be polled, and a pidfd may call itself regular. */
    is->kind = S_ISFIFO(file.st_mode) ? KIND_PIPE : KIND_DEVICE;
    if ((flags & O_NONBLOCK) && !standard) { /* a stream's other holders may clear it again */
        return 0;
    }
    if (is->kind == KIND_PIPE || (S_ISCHR(file.st_mode) && gort__os_terminal_reopens(is->os_fd))) {
        is->may_block = !open_again(is);
        return 0;
    }
    is->may_block = standard;
    return standard ? 0 : make_nonblocking(is);
}

SIM_REPLACES gort_fd gort_fd_adopt(int os_fd) {
    if (os_fd < 0) {
        return -EBADF;
    }
    if (gort__descriptor_is_owned(os_fd)) {
        return -EEXIST;
    }
    struct description is = {.os_fd = os_fd, .was_adopted = true};
    int error = describe(&is);
    if (error) {
        gort__os_fd_close(os_fd);
        return error;
    }
    return gort__descriptor_open(&is, 0);
}

int gort_fd_os(gort_fd fd) {
    struct g *self = gort__enter();
    struct descriptor *d = gort__descriptor_lock(fd);
    int result = d ? d->is.os_fd : -EBADF;
    if (d) {
        d->usage.holders = d->usage.holders == HOLDERS_DENIED ? HOLDERS_DENIED : HOLDERS_UNKNOWN;
        gort__descriptor_unlock(d);
    }
    gort__leave(self);
    return result;
}
