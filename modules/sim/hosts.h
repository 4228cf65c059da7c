/* hosts.h: the hosts of a run, and the links between them. Host N has the address 10.0.0.N+1. */
#ifndef GORT_SIM_HOSTS_H
#define GORT_SIM_HOSTS_H

#include "sim.h"

enum { MOST_HOSTS = 64, FIRST_HOST_IP = 0x0a000001 };

/* Between two hosts, or from one to itself. */
struct route {
    bool cut;
    uint8_t loss; /* percent */
    int64_t least_delay, most_delay;
    uint32_t packets[2]; /* so far, from the lower host and from the higher */
};

struct host {
    char name[64];
    bool is_down;
    uint32_t crashes;
    int64_t spared_until; /* controls.c's */
};

void gort__sim_hosts_begin(void);

int gort__sim_host_count(void);
struct host *gort__sim_host(int host);
const char *gort__sim_host_name(int host);
/* These two return the host, or a negative errno. The second makes it if need be. */
int gort__sim_host_find(const char *name);
int gort__sim_host_make(const char *name);

struct route *gort__sim_route(int a, int b);

#endif
