/* adopt.c: taking over descriptors that the program has opened. */
#include "io/call.h"
#include "os/io.h"

static int describe(struct description *is) {
    struct stat file;
    int error = gort__os_fd_stat(is->os_fd, &file);
    if (error) {
        return error;
    }
    if (S_ISSOCK(file.st_mode)) {
        bool stream = gort__os_socket_get(is->os_fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM;
        is->kind = stream ? KIND_STREAM : KIND_DATAGRAM;
        if (stream) { /* the peer of another socket can change */
            gort__os_socket_peer(is->os_fd, &is->peer, &(socklen_t){sizeof is->peer});
        }
    } else {
        /* The poller will say if it is a file after all. The mode does not: some files of /proc and
         * FUSE can be polled, and a pidfd may call itself regular. */
        is->kind = S_ISFIFO(file.st_mode) ? KIND_PIPE : KIND_DEVICE;
    }
    int changed = gort__os_fd_set_nonblocking(is->os_fd, true);
    is->was_blocking = changed == 1;
    return changed < 0 ? changed : 0;
}

gort_fd gort_fd_adopt(int os_fd) {
    if (os_fd < 0) {
        return -EBADF;
    }
    struct description is = {.os_fd = os_fd};
    int error = describe(&is);
    if (error) {
        gort__os_fd_close(os_fd);
        return error;
    }
    return gort__descriptor_open(&is, 0);
}

int gort_fd_os(gort_fd fd) {
    struct call call;
    int result = gort__call_hold(&call, fd);
    if (result == 0) {
        result = call.d->is.os_fd;
        gort__call_end(&call);
    }
    return result;
}
