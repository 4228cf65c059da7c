/* sharing.c: goroutines that all use one channel, lock, semaphore or wait group. */
#include "workloads.h"

static struct {
    ALONE gort_chan *jobs;
    gort_sema *sema;
} shared;

static void produce(void *first) {
    for (uint64_t n = (uintptr_t)first;; n++) {
        GORT_SEND(shared.jobs, &n);
    }
}

static void consume(void *seed) {
    for (uint64_t r = (uintptr_t)seed; GORT_RECV(shared.jobs, &r) == 0; machine_count(1)) {
        work(&r, 10 * US);
    }
}

static void workchan(void) {
    shared.jobs = gort_chan_new(8, 256);
    start(1, produce);
    start(the.procs, consume);
}

static struct { ALONE gort_rwmutex lock; } table;

static struct {
    ALONE gort_mutex lock;
    long value;
} guarded;

static struct { ALONE gort_waitgroup group; } in_flight;

static void read_table(void *seed) {
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        gort_rwmutex_rlock(&table.lock);
        machine_work(100);
        gort_rwmutex_runlock(&table.lock);
        work(&r, 2 * US);
    }
}

static void write_table(void *unused) {
    (void)unused;
    for (;; gort_sleep(MS)) {
        gort_rwmutex_lock(&table.lock);
        machine_work(US);
        gort_rwmutex_unlock(&table.lock);
    }
}

static void rwmutex(void) {
    start(1, write_table);
    start(the.procs, read_table);
}

static void update(void *seed) {
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        gort_mutex_lock(&guarded.lock);
        guarded.value++;
        machine_work(20);
        gort_mutex_unlock(&guarded.lock);
        work(&r, 10 * US);
    }
}

static void mutex(void) {
    start(2 * the.procs, update);
}

static void use_unit(void *seed) {
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        MUST(gort_sema_acquire(shared.sema, 1, GORT_FOREVER) == 0);
        work(&r, 5 * US);
        gort_yield();
        gort_sema_release(shared.sema, 1);
    }
}

static void sema_with(int units) {
    shared.sema = gort_sema_new((size_t)units);
    start(4 * the.procs, use_unit);
}

static void sema(void) {
    sema_with(8 * the.procs);
}

static void sema_full(void) {
    sema_with(2 * the.procs);
}

static void come_and_go(void *seed) {
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        gort_waitgroup_add(&in_flight.group, 1);
        work(&r, 5 * US);
        gort_waitgroup_done(&in_flight.group);
    }
}

static void waitgroup(void) {
    start(the.procs, come_and_go);
}

const struct workload sharing_workloads[] = {
    {"rwmutex", rwmutex, 10, SCALES, "a reader a P, 0.1 us inside and 2 outside; a writer each ms"},
    {"mutex", mutex, 10, SHARES, "2 a P, 20 ns inside and 10 us outside"},
    {"workchan", workchan, 10, SHARES, "one channel of 256, a consumer a P, 10 us a job"},
    {"sema", sema, 10, SHARES, "4 a P hold a unit for 5 us and a yield; there are enough"},
    {"sema-full", sema_full, 10, SHARES, "the same with 2 units a P"},
    {"waitgroup", waitgroup, 10, SHARES, "one a P: add, 5 us, done"},
    {0},
};
