#include "io/resolve.h"

#include <string.h>

static void add_this_machine(int family, enum purpose purpose, struct candidates *out) {
    union ip_address v4 = {.v4.sin_family = AF_INET}, v6 = {.v6.sin6_family = AF_INET6};
    if (purpose == FOR_DIALING) {
        v4.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        v6.v6.sin6_addr = in6addr_loopback;
    }
    /* An IPv6 listener serves both families, so it goes first. */
    const union ip_address *order[] = {purpose == FOR_LISTENING ? &v6 : &v4,
                                       purpose == FOR_LISTENING ? &v4 : &v6};
    for (int i = 0; i < 2; i++) {
        if (family == AF_UNSPEC || family == order[i]->any.sa_family) {
            out->addresses[out->count++] = *order[i];
        }
    }
}

/* Moves the first address of that family, among those from `place` on, to that place. */
static void bring_forward(struct candidates *list, int place, int family) {
    for (int i = place; i < list->count; i++) {
        union ip_address found = list->addresses[i];
        if (found.any.sa_family == family) {
            memmove(&list->addresses[place + 1], &list->addresses[place],
                    (size_t)(i - place) * sizeof found);
            list->addresses[place] = found;
            return;
        }
    }
}

static void put_in_order(struct candidates *list, const struct endpoint *endpoint,
                         enum purpose purpose) {
    /* Most clients of a name such as localhost try its IPv4 address, and some no other. A UDP dial
     * cannot tell which address is served, so it chooses as the listener did. */
    if (purpose == FOR_LISTENING || endpoint->type == SOCK_DGRAM) {
        bring_forward(list, 0, AF_INET);
        return;
    }
    /* A whole family may be out of reach, so the two take turns. */
    for (int i = 1; i < list->count; i++) {
        bring_forward(list, i,
                      list->addresses[i - 1].any.sa_family == AF_INET ? AF_INET6 : AF_INET);
    }
}

int gort__resolve(const struct endpoint *endpoint, enum purpose purpose, gort_time deadline,
                  struct candidates *out) {
    bool host_is_name = endpoint->host[0] != '\0' && endpoint->literal.size == 0;
    in_port_t port = htons((uint16_t)endpoint->port);
    if (host_is_name || endpoint->port < 0) {
        int error = gort__look_up(endpoint, deadline, out);
        if (error) {
            return error;
        }
        port = out->addresses[0].v4.sin_port;
    }
    if (host_is_name) {
        put_in_order(out, endpoint, purpose);
        return 0;
    }

    out->count = 0;
    if (endpoint->literal.size > 0) {
        memcpy(&out->addresses[out->count++], &endpoint->literal.storage, sizeof out->addresses[0]);
    } else {
        add_this_machine(endpoint->family, purpose, out);
    }
    for (int i = 0; i < out->count; i++) {
        out->addresses[i].v4.sin_port = port; /* at the same place in both families */
    }
    return 0;
}
