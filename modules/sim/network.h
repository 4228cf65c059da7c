/* network.h: sockets in memory, and the packets between them.
 *
 * Every socket of a run lasts until the run ends, even once closed, so a packet or a peer may point
 * to one at any time. Functions that can fail return a negative errno, as Linux would. */
#ifndef GORT_SIM_NETWORK_H
#define GORT_SIM_NETWORK_H

#include <sys/un.h>

#include "choices.h"
#include "clock.h"
#include "hosts.h"
#include "sched/event/poller.h"

enum {
    /* What one direction of a stream holds, on its way and at its end together. */
    STREAM_CAPACITY = 64 << 10,
    /* The same for datagrams, on their way from one socket or waiting at one. */
    DATAGRAM_CAPACITY = 208 << 10,
    DATAGRAM_OVERHEAD = 512,
    LARGEST_DATAGRAM = 65507,
};

/* An IPv4 address that is mapped into IPv6 is kept as IPv4. IPv6 has only :: and ::1. */
struct address {
    sa_family_t family;
    uint16_t port;
    uint32_t ip; /* in host order; 0 for every address */
    uint8_t path_size;
    char path[sizeof(((struct sockaddr_un *)NULL)->sun_path)];
};

enum { IPV6_LOOPBACK = 1, IPV6_ELSEWHERE };

enum packet_kind {
    PACKET_CONNECT,
    PACKET_ACCEPT,
    PACKET_DATA,
    PACKET_END,
    PACKET_RESET,
    PACKET_DATAGRAM,
};

struct packet {
    struct link link; /* in its sender's outbox, and then its receiver's inbox */
    enum packet_kind kind;
    struct socket *sender;
    struct spot spot; /* its hosts, and its number among those between them */
    int64_t arrival;
    struct alarm alarm;      /* a datagram's, which travels by itself */
    struct address from, to; /* likewise */
    size_t size, taken;
    char bytes[];
};

enum socket_state { SOCKET_NEW, SOCKET_LISTENING, SOCKET_CONNECTING, SOCKET_OPEN, SOCKET_BROKEN };

struct socket {
    struct link link; /* among all */
    int host;
    sa_family_t family;
    bool is_stream, v6_only;
    enum socket_state state;
    bool closed, input_ended, output_ended;
    bool is_lost; /* its host has crashed */
    int error;    /* to be reported once */
    struct address local, peer;
    struct link bound_link; /* while it holds `local` against others */
    bool is_bound;

    struct socket *other; /* the other end of a stream */
    struct list inbox, outbox;
    size_t received; /* what the datagrams in the inbox count for */
    size_t sent;     /* what it has sent that still counts against its capacity */
    struct alarm departure, give_up;
    struct list backlog;
    struct link backlog_link;

    /* For the poller. */
    struct link changed_link;
    bool changed;
    uint32_t events;
    uint64_t token;
    poller_fn deliver;
};

/* ---- network.c: what happens between calls ---- */

void gort__sim_network_end(void);

struct socket *gort__sim_socket_new(int host, sa_family_t family, bool is_stream);
/* Its readiness may have changed. */
void gort__sim_socket_touch(struct socket *s);
/* Returns one that has been touched since it was last returned, or NULL. */
struct socket *gort__sim_network_next_changed(void);

/* Returns the host that `address` means on the host `from`, or -ENETUNREACH. */
int gort__sim_host_at(const struct address *address, int from);
/* Returns the socket that is bound to `address`, or to one that overlaps it, or NULL. */
struct socket *gort__sim_socket_at(int host, bool is_stream, const struct address *address);
void gort__sim_socket_hold_address(struct socket *s);

/* Makes the listener's end of a connection. */
void gort__sim_socket_pair(struct socket *client, struct socket *listener);
/* The caller fills in the packet's `size` bytes, and a datagram's addresses. */
struct packet *gort__sim_send(struct socket *s, enum packet_kind kind, int to_host, size_t size);
void gort__sim_socket_close(struct socket *s);

/* After a route has been cut or mended. */
void gort__sim_network_review(void);
void gort__sim_network_reset(int a, int b);
/* After a host has gone down, or come up again. */
void gort__sim_network_crash(int host);
void gort__sim_network_restart(int host);

/* ---- sockets.c: the system calls ---- */

void gort__sim_sockets_begin(void);

int gort__sim_socket_bind(struct socket *s, const void *address, socklen_t size);
int gort__sim_socket_listen(struct socket *s);
int gort__sim_socket_connect(struct socket *s, const void *address, socklen_t size);
int gort__sim_socket_accept(struct socket *s, struct socket **accepted);
int gort__sim_socket_shut(struct socket *s);
ssize_t gort__sim_socket_send(struct socket *s, const struct msghdr *message);
ssize_t gort__sim_socket_receive(struct socket *s, struct msghdr *message, int flags);
/* As poll would give them, whatever was asked for. */
uint32_t gort__sim_socket_events(const struct socket *s);
/* `out` may be NULL. */
void gort__sim_address_export(const struct socket *s, const struct address *address, void *out,
                              socklen_t *size);

#endif
