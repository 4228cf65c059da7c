/* socket.h: what listening and dialing have in common. All of it is outside the runtime. */
#ifndef GORT_IO_SOCKET_H
#define GORT_IO_SOCKET_H

#include "io/descriptor.h"

/* What the caller of gort_listen_with or gort_dial_with has asked for. */
struct socket_request {
    struct endpoint endpoint;
    bool listens;
    gort_socket_fn prepare; /* or NULL */
    void *arg;
};

/* Makes a socket with gort's options and then the caller's, to be bound or connected to `ip`, or if
 * that is NULL to the endpoint's path. The result's os_fd may be an error. */
struct description gort__socket_new(const struct socket_request *request,
                                    const union ip_address *ip);

/* Returns a gort_fd for the socket, or closes it and returns `error` if that is not 0. */
gort_fd gort__socket_open_unless(int error, const struct description *is);

#endif
