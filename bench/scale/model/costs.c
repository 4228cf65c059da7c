/* costs.c: the prices of system calls, and the settings in the environment. */
#include "costs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct costs cost;
int cpu_count;
bool guesses_kernel_locks;
int64_t step_budget;

/* About what they take on one CPU, with TCP on loopback. */
picos call_cost(long number) {
    switch (number) {
    case SYS_connect:
        return 9000 * NS;
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_close:
        return 3500 * NS;
    case SYS_socket:
    case SYS_accept4:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_openat:
        return 2000 * NS;
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_epoll_ctl:
    case SYS_madvise:
    case SYS_process_madvise:
    case SYS_timer_settime:
    case SYS_sched_setaffinity:
        return 700 * NS;
    case SYS_read:
    case SYS_write:
    case SYS_sched_yield:
        return 400 * NS;
    default:
        return cost.syscall;
    }
}

void die(const char *why) {
    fprintf(stderr, "the model: %s\n", why);
    _exit(3);
}

static double setting(const char *name, double otherwise) {
    const char *text = getenv(name);
    if (!text) {
        return otherwise;
    }
    char *rest;
    double value = strtod(text, &rest);
    if (*rest || !(value >= 0 && value <= 1e12) || rest == text) {
        fprintf(stderr, "%s is \"%s\"\n", name, text);
        die("a setting must be a number from 0 to 1e12");
    }
    return value;
}

void load_costs(void) {
#define LOAD_COST(name, ns) cost.name = (picos)(setting("SCALE_" #name, ns) * NS);
    COSTS(LOAD_COST)
    double cpus = setting("SCALE_cpus", 1);
    if (cpus < 1 || cpus > MAX_CPUS || cost.tick == 0) {
        die("it has 1 to 192 CPUs, and a tick above 0");
    }
    cpu_count = (int)cpus;
    guesses_kernel_locks = setting("SCALE_kernel", 0) != 0;
    step_budget = (int64_t)setting("SCALE_steps", 5e8);
}
