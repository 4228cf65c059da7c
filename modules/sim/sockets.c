/* sockets.c: what each system call does to a simulated socket. None waits. */
#include "network.h"

#include <poll.h>
#include <string.h>

#include "io/address.h"

enum { FIRST_FREE_PORT = 32768, FREE_PORTS = 28232 }; /* Linux's range */
enum { PATH_OFFSET = offsetof(struct sockaddr_un, sun_path) };

static uint32_t ports_issued;
static uint32_t short_read_odds; /* 0 for never */

void gort__sim_sockets_begin(void) {
    ports_issued = 0;
    short_read_odds = SIM_ONE_OF(0, 1, 2, 8);
}

/* ---- Addresses ---- */

static int import_address(const struct socket *s, struct address *out, const void *address,
                          socklen_t size) {
    union {
        union ip_address ip;
        struct sockaddr_un local;
    } in = {.local = {0}};
    memcpy(&in, address, size < sizeof in ? size : sizeof in);
    sa_family_t family = in.ip.any.sa_family;
    *out = (struct address){.family = family};
    if (family == AF_UNIX && s->family == AF_UNIX && size > PATH_OFFSET && size <= sizeof in) {
        out->path_size = (uint8_t)(size - PATH_OFFSET);
        memcpy(out->path, in.local.sun_path, out->path_size);
        return 0;
    }
    if (gort__ip_size(&in.ip) == 0 || size < gort__ip_size(&in.ip)) {
        return -EINVAL;
    }
    out->port = ntohs(in.ip.v4.sin_port);
    const struct in6_addr *v6 = &in.ip.v6.sin6_addr;
    if (family == AF_INET || IN6_IS_ADDR_V4MAPPED(v6)) {
        out->family = AF_INET;
        out->ip = ntohl(family == AF_INET ? in.ip.v4.sin_addr.s_addr : v6->s6_addr32[3]);
    } else if (!IN6_IS_ADDR_UNSPECIFIED(v6)) {
        out->ip = IN6_IS_ADDR_LOOPBACK(v6) ? IPV6_LOOPBACK : IPV6_ELSEWHERE;
    }
    bool suits =
        s->family == AF_INET6 ? out->family == AF_INET6 || !s->v6_only : family == s->family;
    return suits ? 0 : -EAFNOSUPPORT;
}

void gort__sim_address_export(const struct socket *s, const struct address *address, void *out,
                              socklen_t *size) {
    union {
        union ip_address ip;
        struct sockaddr_un local;
    } made = {.local = {.sun_family = s->family}};
    if (s->family == AF_UNIX) {
        memcpy(made.local.sun_path, address->path, address->path_size);
    } else if (s->family == AF_INET) {
        made.ip.v4.sin_addr.s_addr = htonl(address->ip);
    } else {
        made.ip.v6.sin6_addr.s6_addr32[2] = address->family == AF_INET ? htonl(0xffff) : 0;
        made.ip.v6.sin6_addr.s6_addr32[3] = htonl(address->ip);
    }
    socklen_t length = PATH_OFFSET + address->path_size;
    if (s->family != AF_UNIX) {
        made.ip.v4.sin_port = htons(address->port);
        length = gort__ip_size(&made.ip);
    }
    if (out) {
        memcpy(out, &made, length < *size ? length : *size);
        *size = length;
    }
}

static bool is_taken(const struct socket *s, struct address address) {
    if (gort__sim_socket_at(s->host, s->is_stream, &address)) {
        return true;
    }
    bool is_both = address.family == AF_INET6 && address.ip == 0 && !s->v6_only;
    address.family = AF_INET;
    return is_both && gort__sim_socket_at(s->host, s->is_stream, &address);
}

static int choose_port(const struct socket *s, struct address *address) {
    for (int tries = 0; tries < FREE_PORTS; tries++) {
        address->port = (uint16_t)(FIRST_FREE_PORT + ports_issued++ % FREE_PORTS);
        if (!is_taken(s, *address)) {
            return 0;
        }
    }
    return -EADDRINUSE;
}

/* Reads where something is to go, and the address that it would come from. Returns the host. */
static int find_way(const struct socket *s, struct address *to, struct address *from) {
    uint32_t loopback = to->family == AF_INET ? INADDR_LOOPBACK : IPV6_LOOPBACK;
    to->ip = to->ip == 0 ? loopback : to->ip;
    *from = (struct address){.family = to->family, .port = s->local.port, .ip = s->local.ip};
    bool is_loopback = to->family == AF_INET6 || to->ip >> 24 == IN_LOOPBACKNET;
    if (from->ip == 0) {
        from->ip = is_loopback ? loopback : FIRST_HOST_IP + (uint32_t)s->host;
    }
    int host = gort__sim_host_at(to, s->host);
    /* Nothing leaves a host from its loopback address. */
    return host >= 0 && host != s->host && from->ip >> 24 == IN_LOOPBACKNET ? -EINVAL : host;
}

/* ---- Setting up ---- */

int gort__sim_socket_bind(struct socket *s, const void *address, socklen_t size) {
    struct address local;
    int error = import_address(s, &local, address, size);
    if (error) {
        return error;
    }
    if (gort__sim_host_at(&local, s->host) != s->host) {
        return -EADDRNOTAVAIL;
    }
    error = local.family != AF_UNIX && local.port == 0 ? choose_port(s, &local)
            : is_taken(s, local)                       ? -EADDRINUSE
                                                       : 0;
    if (!error) {
        s->local = local;
        gort__sim_socket_hold_address(s);
    }
    return error;
}

int gort__sim_socket_listen(struct socket *s) {
    s->state = SOCKET_LISTENING;
    return 0;
}

static int take_error(struct socket *s, int otherwise) {
    int error = s->error ? -s->error : otherwise;
    s->error = 0;
    return error;
}

static int connect_to_path(struct socket *s) {
    struct socket *listener = gort__sim_socket_at(s->host, true, &s->peer);
    if (!listener) {
        return s->peer.path[0] ? -ENOENT : -ECONNREFUSED;
    }
    gort__sim_socket_pair(s, listener);
    s->state = SOCKET_OPEN;
    return 0;
}

int gort__sim_socket_connect(struct socket *s, const void *address, socklen_t size) {
    if (s->state != SOCKET_NEW) {
        return take_error(s, s->state == SOCKET_CONNECTING ? -EALREADY : 0);
    }
    int error = import_address(s, &s->peer, address, size);
    if (error || s->family == AF_UNIX) {
        return error ? error : connect_to_path(s);
    }
    struct address local;
    int host = find_way(s, &s->peer, &local);
    if (host < 0 || choose_port(s, &local) != 0) {
        return host < 0 ? host : -EADDRNOTAVAIL;
    }
    s->local = local;
    if (!s->is_stream) {
        s->state = SOCKET_OPEN;
        gort__sim_socket_hold_address(s);
        return 0;
    }
    s->state = SOCKET_CONNECTING;
    gort__sim_send(s, PACKET_CONNECT, host, 0);
    return -EINPROGRESS;
}

int gort__sim_socket_accept(struct socket *s, struct socket **accepted) {
    struct link *link = gort__list_take_first(&s->backlog);
    if (!link) {
        return s->state == SOCKET_LISTENING ? -EAGAIN : s->is_stream ? -EINVAL : -EOPNOTSUPP;
    }
    *accepted = CONTAINER_OF(link, struct socket, backlog_link);
    return 0;
}

int gort__sim_socket_shut(struct socket *s) {
    if (s->state != SOCKET_OPEN) {
        return -ENOTCONN;
    }
    if (s->is_stream && !s->output_ended) {
        gort__sim_send(s, PACKET_END, s->other->host, 0);
    }
    s->output_ended = true;
    gort__sim_socket_touch(s);
    return 0;
}

/* ---- Sending and receiving ---- */

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t total_size(const struct msghdr *message) {
    size_t total = 0;
    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++) {
        total += smaller(message->msg_iov[i].iov_len, INT32_MAX);
    }
    return total;
}

static void fill(struct packet *packet, const struct msghdr *message) {
    size_t done = 0;
    for (const struct iovec *iov = message->msg_iov; done < packet->size; iov++) {
        size_t size = smaller(iov->iov_len, packet->size - done);
        if (size > 0) {
            memcpy(packet->bytes + done, iov->iov_base, size);
        }
        done += size;
    }
}

static ssize_t send_datagram(struct socket *s, const struct msghdr *message, size_t size) {
    struct address to = s->peer, from;
    int error = message->msg_name ? import_address(s, &to, message->msg_name, message->msg_namelen)
                : s->state != SOCKET_OPEN ? -EDESTADDRREQ
                                          : 0;
    int host = error ? error : find_way(s, &to, &from);
    if (host < 0 || size > LARGEST_DATAGRAM || s->sent >= DATAGRAM_CAPACITY) {
        return host < 0 ? host : size > LARGEST_DATAGRAM ? -EMSGSIZE : -EAGAIN;
    }
    struct packet *packet = gort__sim_send(s, PACKET_DATAGRAM, host, size);
    packet->from = from;
    packet->to = to;
    fill(packet, message);
    return (ssize_t)size;
}

ssize_t gort__sim_socket_send(struct socket *s, const struct msghdr *message) {
    size_t size = total_size(message);
    if (s->error || s->output_ended || (s->is_stream && s->state != SOCKET_OPEN)) {
        return take_error(s, -EPIPE);
    }
    if (!s->is_stream) {
        return send_datagram(s, message, size);
    }
    if (size == 0 || s->sent == STREAM_CAPACITY) {
        return size == 0 ? 0 : -EAGAIN;
    }
    size = smaller(size, STREAM_CAPACITY - s->sent);
    fill(gort__sim_send(s, PACKET_DATA, s->other->host, size), message);
    return (ssize_t)size;
}

/* Any part of what has arrived, so that a message is split at every place by some seed. */
static size_t choose_read_size(const struct socket *s, size_t wanted, bool discards) {
    size_t arrived = 0;
    for (const struct link *link = s->inbox.first; link && arrived < wanted; link = link->next) {
        const struct packet *packet = (const struct packet *)link;
        arrived += packet->size - packet->taken;
    }
    size_t size = smaller(arrived, wanted);
    if (size <= 1 || discards || short_read_odds == 0 || !gort__sim_one_in(short_read_odds)) {
        return size;
    }
    return 1 + gort__sim_below((uint32_t)(gort__sim_one_in(4) ? smaller(size, 8) : size));
}

static ssize_t receive_from_stream(struct socket *s, char *buffer, size_t wanted, int flags) {
    bool peeks = flags & MSG_PEEK;
    size_t size = choose_read_size(s, wanted, flags & MSG_TRUNC);
    struct packet *packet = (struct packet *)s->inbox.first;
    for (size_t done = 0; done < size;) {
        struct packet *next = (struct packet *)packet->link.next;
        size_t part = smaller(packet->size - packet->taken, size - done);
        memcpy(buffer + done, packet->bytes + packet->taken, part);
        done += part;
        if (!peeks && (packet->taken += part) == packet->size) {
            gort__sim_free(gort__list_take_first(&s->inbox));
        }
        packet = next;
    }
    s->other->sent -= peeks ? 0 : size;
    gort__sim_socket_touch(s->other);
    return (ssize_t)size;
}

/* The core always receives into one buffer. */
ssize_t gort__sim_socket_receive(struct socket *s, struct msghdr *message, int flags) {
    const struct iovec *into = message->msg_iov;
    struct packet *packet = (struct packet *)s->inbox.first;
    message->msg_controllen = 0;
    if (!packet) {
        return s->input_ended ? 0
               : s->state == SOCKET_LISTENING
                   ? -ENOTCONN
                   : take_error(s, s->state == SOCKET_BROKEN ? 0 : -EAGAIN);
    }
    if (s->is_stream) {
        message->msg_namelen = 0;
        return receive_from_stream(s, into->iov_base, into->iov_len, flags);
    }
    size_t size = smaller(packet->size, into->iov_len);
    if (size > 0) {
        memcpy(into->iov_base, packet->bytes, size);
    }
    gort__sim_address_export(s, &packet->from, message->msg_name, &message->msg_namelen);
    size = flags & MSG_TRUNC ? packet->size : size;
    if (!(flags & MSG_PEEK)) {
        s->received -= packet->size + DATAGRAM_OVERHEAD;
        gort__sim_free(gort__list_take_first(&s->inbox));
    }
    return (ssize_t)size;
}

uint32_t gort__sim_socket_events(const struct socket *s) {
    bool broken = s->state == SOCKET_BROKEN;
    bool has_room = s->is_stream ? s->state == SOCKET_OPEN && s->sent < STREAM_CAPACITY
                                 : s->sent < DATAGRAM_CAPACITY;
    return (s->inbox.first || s->backlog.first ? POLLIN : 0U) |
           (s->input_ended || broken ? POLLIN | POLLRDHUP : 0U) |
           (has_room || s->output_ended || broken ? POLLOUT : 0U) |
           ((s->input_ended && s->output_ended) || broken ? POLLHUP : 0U) |
           (s->error ? POLLERR : 0U);
}
