/* scheduling.c: goroutines that start, switch and end. */
#include "workloads.h"

void pong(void *arg) {
    struct pair pair = *(struct pair *)arg;
    for (uint64_t r; GORT_RECV(pair.there, &r) == 0; GORT_SEND(pair.back, &r)) {
        work(&r, pair.work);
    }
}

static void ping(void *arg) {
    struct pair pair = *(struct pair *)arg;
    for (uint64_t r = (uintptr_t)arg;; machine_count(1)) {
        GORT_SEND(pair.there, &r);
        GORT_RECV(pair.back, &r);
    }
}

static void start_pairs(int count, int64_t ns) {
    for (int i = 0; i < count; i++) {
        struct pair pair = {gort_chan_new(8, 0), gort_chan_new(8, 0), ns};
        MUST(gort_go_copy(pong, &pair, sizeof pair) == 0 &&
             gort_go_copy(ping, &pair, sizeof pair) == 0);
    }
}

static void pingpong(void) {
    start_pairs(4 * the.procs, 200);
}

static void long_turns(void) {
    start_pairs(4 * the.procs, 200 * US);
}

static void node(void *depth) {
    if (depth) {
        gort_waitgroup children = {0};
        gort_waitgroup_go(&children, node, (char *)depth - 1);
        gort_waitgroup_go(&children, node, (char *)depth - 1);
        gort_waitgroup_wait(&children);
    } else {
        machine_work(500);
        machine_count(1);
    }
}

static void grow_trees(void *unused) {
    (void)unused;
    for (;;) {
        node((void *)18);
    }
}

static void forkjoin(void) {
    start(1, grow_trees);
}

static void lodge(void *tenant) {
    machine_work(US);
    gort_waitgroup_wait(tenant);
    free(tenant);
    machine_count(1);
}

static struct { ALONE gort_waitgroup group; } housed;

static void keep_house(void *unused) {
    (void)unused;
    size_t rooms = 50000 / (size_t)the.procs;
    gort_waitgroup **tenants = calloc(rooms, sizeof *tenants);
    for (size_t i = 0;; i++) {
        if (tenants[i % rooms]) {
            gort_waitgroup_done(tenants[i % rooms]);
        }
        gort_waitgroup *tenant = tenants[i % rooms] = malloc(128);
        *tenant = (gort_waitgroup){0};
        gort_waitgroup_add(tenant, 1);
        MUST(gort_go(lodge, tenant) == 0);
        if (i == rooms) {
            gort_waitgroup_done(&housed.group);
        }
        if (i % 8 == 0) {
            gort_yield();
        }
    }
}

static void churn(void) {
    gort_waitgroup_add(&housed.group, the.procs);
    start(the.procs, keep_house);
    gort_waitgroup_wait(&housed.group);
}

static void loop(void *unused) {
    (void)unused;
    for (;; machine_count(1)) {
        machine_work(50 * US);
    }
}

static void loops(void) {
    start(3 * the.procs, loop);
}

static void job(void *seed) {
    uint64_t r = (uintptr_t)seed;
    work(&r, 5 * US);
    machine_count(1);
}

static void spawn_for_all(void *unused) {
    (void)unused;
    for (intptr_t started = 0;; started++) {
        while (!machine_has_counted(started - 32 * the.procs)) {
            gort_yield();
        }
        MUST(gort_go(job, (void *)started) == 0);
    }
}

static void spawner(void) {
    start(1, spawn_for_all);
}

const struct workload scheduling_workloads[] = {
    {"pingpong", pingpong, 10, SCALES, "4 pairs a P, 0.2 us a round trip"},
    {"long-turns", long_turns, 40, SCALES, "the same, 200 us a round trip"},
    {"loops", loops, 200, SCALES, "3 endless loops a P"},
    {"churn", churn, 10, SCALES, "50,000 parked; the oldest ends as another starts, 1 us each"},
    {"forkjoin", forkjoin, 10, SHARES, "binary trees of depth 18 in turn, 0.5 us a leaf"},
    {"spawner", spawner, 10, SHARES, "one goroutine starts jobs of 5 us for all"},
    {0},
};
