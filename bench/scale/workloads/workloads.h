/* workloads.h: loads that grow with the number of Ps. They use only gort.h and machine.h. */
#ifndef SCALE_WORKLOADS_H
#define SCALE_WORKLOADS_H

#include <gort.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../machine.h"

#define US GORT_MICROSECOND
#define MS GORT_MILLISECOND
#define ALONE _Alignas(128) /* on a struct's first member: it shares its lines with nothing */
#define MUST(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

enum { MOST_PROCS = 1024 };

/* What `predict.py --check` requires of a row. */
enum expectation {
    SHARES,  /* nothing: its goroutines share something by nature */
    SCALES,  /* a third of the ideal speed-up */
    PERFECT, /* these three test the model itself */
    SLOWED,
    COLLAPSES,
};

struct workload {
    const char *name;
    void (*start)(void); /* starts goroutines that go on for ever, and count their operations */
    int window_ms;
    enum expectation expectation;
    const char *about;
};

/* Each file has a list, which ends with an empty entry. */
extern const struct workload check_workloads[], scheduling_workloads[], context_workloads[],
    sleeping_workloads[], socket_workloads[], sharing_workloads[], task_workloads[];

extern struct setting {
    ALONE int procs;
    gort_ctx *root; /* a server's context */
} the;

/* Each gets its number as its argument. */
static inline void start(int count, gort_fn fn) {
    for (intptr_t i = 0; i < count; i++) {
        MUST(gort_go(fn, (void *)i) == 0);
    }
}

static inline int64_t random_below(uint64_t *state, int64_t bound) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*state >> 32) * (uint64_t)bound >> 32);
}

/* Work of this length on average. Equal lengths would fall into step. */
static inline void work(uint64_t *state, int64_t ns) {
    machine_work(ns / 2 + random_below(state, ns));
}

struct pair {
    gort_chan *there, *back; /* of uint64_t */
    int64_t work;
};

/* Takes a struct pair, and answers each message after its work. */
void pong(void *arg);

#endif
