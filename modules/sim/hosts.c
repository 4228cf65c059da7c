#include "hosts.h"

#include <netdb.h>
#include <string.h>
#include <strings.h>

#include "io/lookup.h"
#include "sync/hook.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static struct {
    int count;
    struct host all[MOST_HOSTS];
    struct route routes[MOST_HOSTS][MOST_HOSTS]; /* the higher number first */
    struct route loopback, remote;               /* what a new host gets */
} hosts;

void gort__sim_hosts_begin(void) {
    hosts.count = 0;
    hosts.loopback = (struct route){.most_delay = SIM_ONE_OF(0, 20, 500) * MICROSECOND};
    hosts.remote = (struct route){.least_delay = 100 * MICROSECOND,
                                  .most_delay = SIM_ONE_OF(100, 500, 5000) * MICROSECOND};
    gort__sim.host = gort__sim_host_make("test");
}

int gort__sim_host_count(void) {
    return hosts.count;
}

struct host *gort__sim_host(int host) {
    return &hosts.all[host];
}

const char *gort__sim_host_name(int host) {
    return hosts.all[host].name;
}

struct route *gort__sim_route(int a, int b) {
    return a > b ? &hosts.routes[a][b] : &hosts.routes[b][a];
}

int gort__sim_host_find(const char *name) {
    for (int host = 0; host < hosts.count; host++) {
        if (strcasecmp(hosts.all[host].name, name) == 0) {
            return host;
        }
    }
    return -ENXIO;
}

static bool is_valid(const char *name) {
    return name && strspn(name, LETTERS) > 0 && strlen(name) < sizeof hosts.all[0].name &&
           name[strspn(name, LETTERS "0123456789.-_")] == '\0' && !strstr(name, "..") &&
           strcasecmp(name, "localhost") != 0;
}

int gort__sim_host_make(const char *name) {
    if (!is_valid(name)) {
        return -EINVAL;
    }
    int host = gort__sim_host_find(name);
    if (host >= 0 || hosts.count == MOST_HOSTS) {
        return host >= 0 ? host : -ENOSPC;
    }
    host = hosts.count++;
    hosts.all[host] = (struct host){0};
    gort__format(hosts.all[host].name, sizeof hosts.all[host].name, "%s", name);
    for (int other = 0; other <= host; other++) {
        *gort__sim_route(host, other) = other == host ? hosts.loopback : hosts.remote;
    }
    return host;
}

/* ---- A hook runs on the host that set it, unless that has crashed since ---- */

uint64_t gort__hook_home(void) {
    return gort__sim_is_here() ? (gort__sim.run_number << 32 |
                                  hosts.all[gort__sim.host].crashes << 8 | (uint64_t)gort__sim.host)
                               : 0;
}

bool gort__hook_go_home(uint64_t home) {
    int host = (uint8_t)home;
    if (home >> 32 != (uint32_t)gort__sim.run_number) { /* it was set outside this run */
        return true;
    }
    bool is_there = (uint32_t)home >> 8 == hosts.all[host].crashes;
    gort__sim.host = is_there ? host : gort__sim.host;
    return is_there;
}

/* ---- Names ---- */

static int find_port(const struct endpoint *endpoint) {
    if (endpoint->port >= 0) {
        return endpoint->port;
    }
    const struct servent *service =
        getservbyname(endpoint->service, endpoint->type == SOCK_STREAM ? "tcp" : "udp");
    return service ? ntohs((uint16_t)service->s_port) : -EINVAL;
}

int gort__look_up(const struct endpoint *endpoint, gort_time deadline, struct candidates *out) {
    if (!gort__sim_is_here()) {
        return gort__sim_refuse("a socket outside gort_sim_run");
    }
    int port = deadline.ns == NO_WAIT ? -EAGAIN : find_port(endpoint);
    if (port < 0) {
        return port;
    }
    /* Where there is no name, only the port is wanted. */
    bool is_local = endpoint->host[0] == '\0' || endpoint->literal.size > 0 ||
                    strcasecmp(endpoint->host, "localhost") == 0;
    int host = gort__sim_host_find(endpoint->host);
    if (!is_local && (host < 0 || endpoint->family == AF_INET6)) {
        return -ENXIO;
    }
    union ip_address *ip = out->addresses;
    if (endpoint->family == AF_INET6) {
        ip->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    } else {
        *ip = (union ip_address){.v4.sin_family = AF_INET};
        ip->v4.sin_addr.s_addr = htonl(is_local ? INADDR_LOOPBACK : FIRST_HOST_IP + (uint32_t)host);
    }
    ip->v4.sin_port = htons((uint16_t)port); /* at the same place in both families */
    out->count = 1;
    return 0;
}
