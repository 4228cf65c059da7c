/* socket.c: making sockets, listening and accepting. */
#include "io/socket.h"

#include <netinet/tcp.h>
#include <string.h>

#include "io/call.h"
#include "io/linger.h"
#include "io/resolve.h"
#include "os/io.h"

/* With the kernel's nine probes, a peer that has vanished is noticed in two and a half minutes. */
enum { KEEPALIVE_SECONDS = 15 };
/* As many as a listener's queue holds by default. Any more are the listener's own fault. */
enum { MOST_FAILED_CONNECTIONS = 4096 };

/* ---- Making ---- */

/* Connections inherit these from their listener. Each is only an improvement, so none can fail. */
static void set_tcp_options(int os_fd) {
    gort__os_socket_set(os_fd, IPPROTO_TCP, TCP_NODELAY, 1);
    gort__os_socket_set(os_fd, IPPROTO_TCP, TCP_INQ, 1);
    gort__os_socket_set(os_fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    gort__os_socket_set(os_fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
    gort__os_socket_set(os_fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static void close_if_open(void *os_fd) {
    if (*(int *)os_fd >= 0) {
        gort__os_fd_close(*(int *)os_fd);
    }
}

/* Returns os_fd, or closes it and returns an error. */
static int let_caller_prepare(const struct socket_request *request, const union ip_address *ip,
                              int os_fd) {
    gort_addr addr = request->endpoint.literal;
    if (ip) {
        addr.size = gort__ip_size(ip);
        memcpy(&addr.storage, ip, addr.size);
    }
    int unwanted = os_fd;
    GORT_DEFER(close_if_open, &unwanted);
    int error = request->prepare(os_fd, &addr, request->arg);
    if (error) {
        return error < 0 ? error : -EINVAL;
    }
    unwanted = -1;
    return os_fd;
}

struct description gort__socket_new(const struct socket_request *request,
                                    const union ip_address *ip) {
    const struct endpoint *endpoint = &request->endpoint;
    int family = ip ? ip->any.sa_family : AF_UNIX;
    struct description is = {.is_tcp = ip && endpoint->type == SOCK_STREAM};
    do {
        is.os_fd = gort__os_socket_open(family, endpoint->type);
    } while (gort__linger_make_room(is.os_fd));
    if (is.os_fd < 0) {
        return is;
    }
    is.kind = endpoint->type == SOCK_DGRAM ? KIND_DATAGRAM : ip ? KIND_TCP : KIND_STREAM;
    if (family == AF_INET6) {
        gort__os_socket_set(is.os_fd, IPPROTO_IPV6, IPV6_V6ONLY, endpoint->family == AF_INET6);
    }
    if (is.kind == KIND_TCP) {
        set_tcp_options(is.os_fd);
    }
    if (is.kind == KIND_TCP && request->listens) { /* for UDP it would let others steal datagrams */
        gort__os_socket_set(is.os_fd, SOL_SOCKET, SO_REUSEADDR, 1);
    }
    if (request->prepare) {
        is.os_fd = let_caller_prepare(request, ip, is.os_fd);
    }
    return is;
}

gort_fd gort__socket_open_unless(int error, const struct description *is) {
    if (error) {
        gort__os_fd_close(is->os_fd);
        return error;
    }
    return gort__descriptor_open(is, 0);
}

/* ---- Listening ---- */

static gort_fd listen_on_path(const struct socket_request *request, const char *path) {
    struct description is = gort__socket_new(request, NULL);
    if (is.os_fd < 0) {
        return is.os_fd;
    }
    const gort_addr *addr = &request->endpoint.literal;
    int error = gort__os_socket_bind(is.os_fd, &addr->storage, addr->size);
    struct stat file;
    if (!error && path[0] != '@' && gort__os_path_stat(path, &file) == 0) {
        is.owns_path = true;
        is.path.device = file.st_dev;
        is.path.inode = file.st_ino;
    }
    error = error ? error : gort__os_socket_listen(is.os_fd);
    if (error && is.owns_path) {
        gort__os_path_remove(path);
    }
    return gort__socket_open_unless(error, &is);
}

static gort_fd listen_on_ip(const struct socket_request *request, const union ip_address *ip) {
    struct description is = gort__socket_new(request, ip);
    if (is.os_fd < 0) {
        return is.os_fd;
    }
    int error = gort__os_socket_bind(is.os_fd, ip, gort__ip_size(ip));
    if (!error && is.kind == KIND_TCP) {
        error = gort__os_socket_listen(is.os_fd);
    }
    return gort__socket_open_unless(error, &is);
}

gort_fd gort_listen_with(const char *network, const char *address, gort_socket_fn prepare,
                         void *arg) {
    struct socket_request request = {.listens = true, .prepare = prepare, .arg = arg};
    int error = gort__endpoint_parse(&request.endpoint, network, address);
    if (error) {
        return error;
    }
    if (request.endpoint.family == AF_UNIX) {
        return listen_on_path(&request, address);
    }
    struct candidates found;
    gort_ctx *ctx = gort_ctx_swap(NULL);
    error = gort__resolve(&request.endpoint, FOR_LISTENING, GORT_FOREVER, &found);
    gort_ctx_swap(ctx);
    if (error) {
        return error;
    }
    gort_fd fd = -EAFNOSUPPORT;
    for (int i = 0; i < found.count && (fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL); i++) {
        fd = listen_on_ip(&request, &found.addresses[i]);
    }
    return fd;
}

gort_fd gort_listen(const char *network, const char *address) {
    return gort_listen_with(network, address, NULL, NULL);
}

/* ---- Accepting ---- */

/* Linux passes on the error of a connection that has failed in the queue. These are accept(2)'s. */
static bool is_of_a_failed_connection(int result) {
    switch (-result) {
    case ECONNABORTED:
    case ENETDOWN:
    case EPROTO:
    case ENOPROTOOPT:
    case EHOSTDOWN:
    case ENONET:
    case EHOSTUNREACH:
    case EOPNOTSUPP:
    case ENETUNREACH:
        return true;
    default:
        return false;
    }
}

static int accept_once(int listener, union ip_address *peer) {
    int result, failed_count = 0;
    do {
        result = gort__os_socket_accept(listener, peer, &(socklen_t){sizeof *peer});
    } while ((is_of_a_failed_connection(result) && failed_count++ < MOST_FAILED_CONNECTIONS) ||
             gort__linger_make_room(result));
    return result;
}

gort_fd gort_accept(gort_fd listener, gort_time deadline) {
    struct call call;
    ssize_t result = gort__call_begin(&call, listener, GORT_READABLE, CALL_IN_TURN, deadline.ns);
    if (result < 0) {
        return result;
    }
    struct description is = {.kind = call.d->is.kind, .is_tcp = call.d->is.is_tcp};
    do {
        result = accept_once(call.d->is.os_fd, &is.peer);
    } while (gort__call_again(&call, &result));
    gort__call_end(&call);
    if (result < 0) {
        return result;
    }
    is.os_fd = (int)result;
    if (is.kind == KIND_STREAM && gort__ip_size(&is.peer) > 0) { /* the listener was adopted */
        set_tcp_options(is.os_fd);
        is.kind = KIND_TCP;
    }
    return gort__descriptor_open(&is, 0);
}

/* ---- The two ends ---- */

static int get_address(gort_fd fd, bool of_peer, gort_addr *out) {
    struct call call;
    int error = out ? gort__call_hold(&call, fd) : -EINVAL;
    if (error) {
        return error;
    }
    const struct description *is = &call.d->is;
    gort_addr addr = {.size = sizeof addr.storage};
    if (!of_peer) {
        error = gort__os_socket_local(is->os_fd, &addr.storage, &addr.size);
    } else if (is->owns_path || gort__ip_size(&is->peer) == 0) {
        error = gort__os_socket_peer(is->os_fd, &addr.storage, &addr.size);
    } else {
        addr.size = gort__ip_size(&is->peer);
        memcpy(&addr.storage, &is->peer, addr.size);
    }
    gort__call_end(&call);
    if (!error) {
        *out = addr;
    }
    return error;
}

int gort_local_addr(gort_fd fd, gort_addr *out) {
    return get_address(fd, false, out);
}

int gort_peer_addr(gort_fd fd, gort_addr *out) {
    return get_address(fd, true, out);
}
