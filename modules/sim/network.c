/* network.c: a stream's packets arrive in order, each after a seeded delay, and are never lost: a
 * partition holds them back, as retransmission would. Each datagram has a delay of its own, so one
 * may overtake another. */
#include "network.h"

#include <netinet/in.h>
#include <string.h>

#include "history.h"

/* When gort's keep-alive probes give up on a peer. Linux gives up connecting after about as long.
 */
#define GIVE_UP_AFTER (150 * SECOND)

static struct { struct list all, bound, changed; } sockets;

#define FOR_EACH_SOCKET(s)                                              \
    for (struct socket * (s) = (struct socket *)sockets.all.first; (s); \
         (s) = (struct socket *)(s)->link.next)

struct socket *gort__sim_socket_new(int host, sa_family_t family, bool is_stream) {
    struct socket *s = gort__sim_allocate(NULL, sizeof *s);
    *s = (struct socket){
        .host = host, .family = family, .is_stream = is_stream, .local.family = family};
    gort__list_append(&sockets.all, &s->link);
    return s;
}

void gort__sim_socket_touch(struct socket *s) {
    if (!s->changed) {
        s->changed = true;
        gort__list_append(&sockets.changed, &s->changed_link);
    }
}

struct socket *gort__sim_network_next_changed(void) {
    struct link *link = gort__list_take_first(&sockets.changed);
    if (!link) {
        return NULL;
    }
    struct socket *s = CONTAINER_OF(link, struct socket, changed_link);
    s->changed = false;
    return s;
}

/* ---- Addresses ---- */

int gort__sim_host_at(const struct address *address, int from) {
    uint32_t ip = address->ip;
    if (address->family != AF_INET) {
        return ip == IPV6_ELSEWHERE ? -ENETUNREACH : from;
    }
    if (ip == INADDR_ANY || ip >> 24 == IN_LOOPBACKNET) {
        return from;
    }
    return ip - FIRST_HOST_IP < (uint32_t)gort__sim_host_count() ? (int)(ip - FIRST_HOST_IP)
                                                                 : -ENETUNREACH;
}

static bool overlaps(const struct socket *s, const struct address *address) {
    const struct address *own = &s->local;
    if (own->family == AF_UNIX || address->family == AF_UNIX) {
        return own->family == address->family && own->path_size == address->path_size &&
               memcmp(own->path, address->path, own->path_size) == 0;
    }
    return own->port == address->port &&
           (own->family == address->family
                ? own->ip == address->ip || own->ip == 0 || address->ip == 0
                : own->family == AF_INET6 && own->ip == 0 && !s->v6_only);
}

struct socket *gort__sim_socket_at(int host, bool is_stream, const struct address *address) {
    for (struct link *link = sockets.bound.first; link; link = link->next) {
        struct socket *s = CONTAINER_OF(link, struct socket, bound_link);
        if (s->host == host && s->is_stream == is_stream && overlaps(s, address)) {
            return s;
        }
    }
    return NULL;
}

void gort__sim_socket_hold_address(struct socket *s) {
    s->is_bound = true;
    gort__list_append(&sockets.bound, &s->bound_link);
}

static int peer_host(const struct socket *s) {
    return s->other ? s->other->host : gort__sim_host_at(&s->peer, s->host);
}

static bool is_cut(int from, int to) {
    return gort__sim_route(from, to)->cut || gort__sim_host(to)->is_down;
}

static void note_arrival(const char *what, int from, int to) {
    gort__sim_steps_add(what, NULL, 0, to)->peer = (uint8_t)(from + 1);
}

/* ---- Streams ---- */

static void drop_packets(struct list *packets) {
    for (struct link *packet; (packet = gort__list_take_first(packets));) {
        gort__sim_free(packet);
    }
}

/* As in Linux, what has arrived can still be read. */
static void break_stream(struct socket *s, int error) {
    if (s->state != SOCKET_BROKEN) {
        s->error = s->state == SOCKET_CONNECTING && error == ECONNRESET ? ECONNREFUSED
                   : s->input_ended && error == ECONNRESET              ? EPIPE
                                                                        : error;
    }
    s->state = SOCKET_BROKEN;
    gort__sim_alarm_cancel(&s->departure);
    gort__sim_alarm_cancel(&s->give_up);
    drop_packets(&s->outbox);
    gort__sim_socket_touch(s);
}

/* Linux drops what it has yet to deliver. To its own host it has delivered everything at once. */
static void refuse(struct socket *s) {
    if (s->state != SOCKET_BROKEN && peer_host(s) != s->host && gort__sim_one_in(2)) {
        break_stream(s, ECONNRESET);
    }
    s->state = SOCKET_BROKEN;
    if (!s->outbox.last || ((struct packet *)s->outbox.last)->kind != PACKET_RESET) {
        gort__sim_send(s, PACKET_RESET, peer_host(s), 0);
    }
}

static struct socket *make_other_end(struct socket *client, sa_family_t family) {
    struct socket *s = gort__sim_socket_new(peer_host(client), family, true);
    s->local = client->peer;
    s->peer = client->local;
    s->other = client;
    s->state = SOCKET_OPEN;
    return client->other = s;
}

void gort__sim_socket_pair(struct socket *client, struct socket *listener) {
    gort__list_append(&listener->backlog, &make_other_end(client, listener->family)->backlog_link);
    gort__sim_socket_touch(listener);
}

static void answer_connect(struct socket *client) {
    struct socket *listener = gort__sim_socket_at(peer_host(client), true, &client->peer);
    if (listener && listener->state == SOCKET_LISTENING) {
        gort__sim_socket_pair(client, listener);
        gort__sim_send(client->other, PACKET_ACCEPT, client->host, 0);
    } else {
        refuse(make_other_end(client, client->family));
    }
}

/* Returns whether the receiver has kept the packet. */
static bool receive_on_stream(struct socket *s, struct packet *packet) {
    gort__sim_socket_touch(s);
    if (packet->kind == PACKET_RESET) {
        break_stream(s, ECONNRESET);
    } else if (s->state == SOCKET_BROKEN || (s->closed && packet->kind == PACKET_DATA)) {
        refuse(s);
    } else if (packet->kind == PACKET_ACCEPT) {
        s->state = SOCKET_OPEN;
    } else if (packet->kind == PACKET_END) {
        s->input_ended = true;
    } else {
        gort__list_append(&s->inbox, &packet->link);
        return true;
    }
    return false;
}

static void review(struct socket *s);

static void arrive_on_stream(struct alarm *alarm) {
    static const char *const events[] = {
        [PACKET_CONNECT] = "a dial arrives", [PACKET_ACCEPT] = "a dial is answered",
        [PACKET_DATA] = "data arrives",      [PACKET_END] = "an end of input arrives",
        [PACKET_RESET] = "a reset arrives",
    };
    struct socket *sender = CONTAINER_OF(alarm, struct socket, departure);
    struct packet *packet = (struct packet *)gort__list_take_first(&sender->outbox);
    note_arrival(events[packet->kind], sender->host, peer_host(sender));
    review(sender);
    if (packet->kind == PACKET_CONNECT) {
        answer_connect(sender);
    } else if (receive_on_stream(sender->other, packet)) {
        return;
    }
    gort__sim_free(packet);
}

static void give_up(struct alarm *alarm) {
    struct socket *s = CONTAINER_OF(alarm, struct socket, give_up);
    if (!s->is_lost) {
        gort__sim_steps_add("a connection times out", NULL, 0, s->host);
        gort__sim_history_add("a connection with %s times out", gort__sim_host_name(peer_host(s)));
    }
    break_stream(s, ETIMEDOUT);
}

/* Sets a stream's two alarms to suit its outbox and its route. */
static void review(struct socket *s) {
    bool cut = is_cut(s->host, peer_host(s));
    const struct packet *next = (const struct packet *)s->outbox.first;
    gort__sim_alarm_cancel(cut ? &s->departure : &s->give_up);
    if (!cut && next && s->departure.state == ALARM_OFF) {
        gort__sim_alarm_set(&s->departure, arrive_on_stream, next->arrival);
    }
    if (cut && (next || (!s->closed && s->state != SOCKET_BROKEN)) &&
        s->give_up.state == ALARM_OFF) {
        gort__sim_alarm_set(&s->give_up, give_up, gort__sim_after(GIVE_UP_AFTER));
    }
}

static bool is_connection(const struct socket *s) {
    return s->is_stream && s->state >= SOCKET_CONNECTING;
}

void gort__sim_network_review(void) {
    FOR_EACH_SOCKET(s) {
        if (is_connection(s)) {
            review(s);
        }
    }
}

/* Nothing comes from a host that is down, not even a reset. */
static bool is_silent(const struct socket *s) {
    return gort__sim_host(s->host)->is_down || gort__sim_host(peer_host(s))->is_down;
}

void gort__sim_network_reset(int a, int b) {
    FOR_EACH_SOCKET(s) {
        if (is_connection(s) && s->family != AF_UNIX && !is_silent(s) &&
            gort__sim_route(s->host, peer_host(s)) == gort__sim_route(a, b)) {
            break_stream(s, ECONNRESET);
        }
    }
}

/* ---- Crashes ---- */

/* What a stream has sent may have left the host, or not. Its datagrams have. */
static void lose(struct socket *s) {
    if (s->is_bound && !s->closed) {
        gort__list_remove(&sockets.bound, &s->bound_link);
    }
    s->is_lost = s->closed = true;
    s->deliver = NULL;
    s->backlog = (struct list){0};
    drop_packets(&s->inbox);
    if (is_connection(s) && (is_cut(s->host, peer_host(s)) || gort__sim_one_in(2))) {
        break_stream(s, ECONNRESET);
    }
    s->state = is_connection(s) ? SOCKET_BROKEN : s->state;
}

void gort__sim_network_crash(int host) {
    FOR_EACH_SOCKET(s) {
        if (s->host == host && !s->is_lost) {
            lose(s);
        }
    }
    gort__sim_network_review();
}

/* The host knows nothing of its old connections, and says so when the peer next probes. */
void gort__sim_network_restart(int host) {
    FOR_EACH_SOCKET(s) {
        if (s->host == host && s->other && s->other->state != SOCKET_BROKEN && !s->other->closed) {
            refuse(s);
        }
    }
    gort__sim_network_review();
}

/* ---- Datagrams ---- */

static bool is_lost_by_chance(const struct packet *packet, const struct route *route) {
    if (route->loss == 0 || route->loss == 100) {
        return route->loss == 100;
    }
    uint64_t random = gort__sim_random_at(CHOICE_LOSS, packet->spot);
    bool is_lost = gort__sim_choice(CHOICE_LOSS, packet->spot,
                                    gort__random_below(&random, 100) < route->loss) != 0;
    gort__sim_chosen(CHOICE_LOSS, packet->spot, is_lost);
    return is_lost;
}

static struct socket *find_receiver(const struct packet *packet, int host) {
    struct socket *s = gort__sim_socket_at(host, false, &packet->to);
    bool wants_another = s && s->state == SOCKET_OPEN &&
                         (s->peer.port != packet->from.port || s->peer.ip != packet->from.ip);
    return wants_another ? NULL : s;
}

static void arrive_as_datagram(struct alarm *alarm) {
    struct packet *packet = CONTAINER_OF(alarm, struct packet, alarm);
    struct socket *sender = packet->sender;
    size_t cost = packet->size + DATAGRAM_OVERHEAD;
    gort__list_remove(&sender->outbox, &packet->link);
    sender->sent -= cost;
    gort__sim_socket_touch(sender);

    int host = gort__sim_host_at(&packet->to, sender->host);
    bool cut = is_cut(sender->host, host);
    bool lost = cut || is_lost_by_chance(packet, gort__sim_route(sender->host, host));
    struct socket *s = lost ? NULL : find_receiver(packet, host);
    if (s && s->received < DATAGRAM_CAPACITY) {
        note_arrival("a datagram arrives", sender->host, host);
        s->received += cost;
        gort__list_append(&s->inbox, &packet->link);
        gort__sim_socket_touch(s);
        return;
    }
    if (!lost && !s && sender->state == SOCKET_OPEN) {
        sender->error = ECONNREFUSED;
    }
    note_arrival("a datagram is lost", sender->host, host);
    if (lost && !cut && gort__sim_is_scripted(CHOICE_LOSS) &&
        gort__sim_route(sender->host, host)->loss < 100) {
        gort__sim_history_add("a datagram from %s is lost", gort__sim_host_name(sender->host));
    }
    gort__sim_free(packet);
}

/* ---- Either kind ---- */

/* Often one of the limits: it takes several extremes in a row to miss a well-chosen timeout. */
static int64_t choose_delay(const struct route *route, struct spot spot) {
    uint64_t random = gort__sim_random_at(CHOICE_DELAY, spot);
    uint64_t spread = (uint64_t)(route->most_delay - route->least_delay);
    uint32_t kind = gort__random_below(&random, 4);
    uint64_t extra = kind < 2 ? kind * spread : gort__sim_wide_below(&random, spread + 1);
    extra = gort__sim_choice(CHOICE_DELAY, spot, extra);
    extra = extra < spread ? extra : spread;
    gort__sim_chosen(CHOICE_DELAY, spot, extra);
    int64_t delay = route->least_delay + (int64_t)extra;
    if (extra > 0 && gort__sim_is_scripted(CHOICE_DELAY)) {
        gort__sim_history_add("a packet for %s takes %s s", gort__sim_host_name((int)spot.at[1]),
                              gort__sim_seconds(delay).text);
    }
    return delay;
}

struct packet *gort__sim_send(struct socket *s, enum packet_kind kind, int to_host, size_t size) {
    struct route *route = gort__sim_route(s->host, to_host);
    struct spot spot = {
        {(uint32_t)s->host, (uint32_t)to_host, ++route->packets[s->host > to_host]}};
    int64_t delay = choose_delay(route, spot);
    struct packet *packet = gort__sim_allocate(NULL, sizeof *packet + size);
    *packet = (struct packet){
        .kind = kind, .sender = s, .spot = spot, .arrival = gort__sim_after(delay), .size = size};
    gort__list_append(&s->outbox, &packet->link);
    if (kind == PACKET_DATAGRAM) {
        s->sent += size + DATAGRAM_OVERHEAD;
        gort__sim_alarm_set(&packet->alarm, arrive_as_datagram, packet->arrival);
    } else {
        s->sent += size;
        review(s);
    }
    return packet;
}

/* As in Linux, closing with input unread resets the connection. */
void gort__sim_socket_close(struct socket *s) {
    if (s->is_lost) {
        return;
    }
    s->closed = true;
    if (s->is_bound) {
        gort__list_remove(&sockets.bound, &s->bound_link);
    }
    for (struct link *link; (link = gort__list_take_first(&s->backlog));) {
        refuse(CONTAINER_OF(link, struct socket, backlog_link));
    }
    if (is_connection(s) && !s->other) {
        break_stream(s, ECONNRESET);
    } else if (is_connection(s) && s->state != SOCKET_BROKEN && s->inbox.first) {
        refuse(s);
    } else if (is_connection(s) && s->state != SOCKET_BROKEN && !s->output_ended) {
        gort__sim_send(s, PACKET_END, peer_host(s), 0);
    }
    drop_packets(&s->inbox);
}

void gort__sim_network_end(void) {
    for (struct socket *s; (s = (struct socket *)gort__list_take_first(&sockets.all));) {
        drop_packets(&s->inbox);
        drop_packets(&s->outbox);
        gort__sim_free(s);
    }
    sockets.bound = sockets.changed = (struct list){0};
}
