#include "support.h"

#include <time.h>

void produce(void *arg) {
    const struct producer producer = *(const struct producer *)arg;
    for (int64_t i = 0; i < producer.count; i++)
        put(producer.out, (uint64_t)i);
}

void echo_back(void *arg) {
    gort_fd conn = *(const gort_fd *)arg;
    char buffer[64];
    for (;;) {
        ssize_t got = gort_read(conn, buffer, sizeof buffer, GORT_FOREVER);
        if (got <= 0 || gort_write(conn, buffer, (size_t)got, NULL, GORT_FOREVER) < 0)
            break;
    }
    gort_close(conn);
}

uint64_t compute(uint64_t x, int64_t steps) {
    for (int64_t i = 0; i < steps; i++) {
        x = lcg(x);
        __asm__ volatile("" : "+r"(x)); /* keeps the compiler from merging or dropping steps */
    }
    return x;
}

/* The steps are one map x -> mul * x + add, found by repeated squaring. */
uint64_t sum_after_steps(int64_t count, int64_t steps) {
    uint64_t mul = 1;
    uint64_t add = 0;
    for (uint64_t m = LCG_MUL, a = LCG_ADD; steps > 0; steps /= 2) {
        if (steps % 2 == 1) {
            mul *= m;
            add = add * m + a;
        }
        a = a * m + a;
        m *= m;
    }
    return mul * sum_below(count) + add * (uint64_t)count;
}

gort_duration cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * GORT_SECOND + used.tv_nsec;
}

static void wait_at_gate(void *arg) {
    struct crowd *crowd = arg;
    gort_waitgroup_done(&crowd->started);
    if (gort_chan_recv(crowd->gate, NULL) == -EPIPE)
        crowd->woken++;
    gort_waitgroup_done(&crowd->finished);
}

void crowd_park(struct crowd *crowd, int64_t size, uint64_t flags) {
    const gort_attr attr = {.flags = flags};
    crowd->gate = make_chan(0);
    crowd->size = (uint64_t)size;
    gort_waitgroup_add(&crowd->started, (int)size);
    gort_waitgroup_add(&crowd->finished, (int)size);
    for (int64_t i = 0; i < size; i++)
        MUST(gort_go_with(&attr, wait_at_gate, crowd));
    gort_waitgroup_wait(&crowd->started);
}

void crowd_wake(struct crowd *crowd) {
    check(crowd->woken, 0);
    MUST(gort_chan_close(crowd->gate));
    gort_waitgroup_wait(&crowd->finished);
    check(crowd->woken, crowd->size);
    gort_chan_release(crowd->gate);
}

static void hog(void *arg) {
    struct hogs *hogs = arg;
    gort_waitgroup_done(&hogs->started);
    while (!hogs->stop) {
    }
}

void hogs_start(struct hogs *hogs, int count) {
    gort_waitgroup_add(&hogs->started, count);
    for (int i = 0; i < count; i++)
        MUST(gort_waitgroup_go(&hogs->stopped, hog, hogs));
    gort_waitgroup_wait(&hogs->started);
}

void hogs_stop(struct hogs *hogs) {
    hogs->stop = true;
    gort_waitgroup_wait(&hogs->stopped);
}
