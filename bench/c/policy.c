/* policy.c: waits behind locks, limits and background work. These have no twin in Go. */
#include "support.h"
#include "workloads.h"

#include <pthread.h>
#include <unistd.h>

static atomic_bool stop;
static _Atomic int64_t turns;
static gort_waitgroup others;

static void work_for(gort_duration length) {
    for (int64_t end = gort_now().ns + length; gort_now().ns < end;)
        compute(0, 1000);
}

static void work_and_yield(void *length) {
    for (; !stop; gort_yield()) {
        work_for((intptr_t)length);
        turns++;
    }
}

static void loop(void *unused) {
    for ((void)unused; !stop;)
        compute(0, 1000);
}

static void start_others(int64_t count, unsigned priority, gort_fn fn, gort_duration turn) {
    int own = gort_set_priority(priority);
    for (int64_t i = 0; i < count; i++)
        MUST(gort_waitgroup_go(&others, fn, (void *)turn));
    gort_set_priority((unsigned)own);
}

static void stop_others(void) {
    stop = true;
    gort_waitgroup_wait(&others);
    stop = false;
}

static int64_t waits[1 << 16];
static _Atomic int64_t wait_count;

static void add_wait(gort_duration wait) {
    int64_t index = wait_count++;
    if (index >= (int64_t)(sizeof waits / sizeof *waits))
        fail("too many samples");
    waits[index] = wait;
}

/* ---- lock-queue: a light waiter behind 8 heavy ones on a mutex, beside n workers ---- */

static gort_mutex mutex;
static gort_time served_at;

static void work_and_lock(void *length) {
    for (int i = 0; i < 2; i++, gort_yield())
        work_for((intptr_t)length);
    gort_mutex_lock(&mutex);
    served_at = gort_now();
    gort_mutex_unlock(&mutex);
}

double bench_lock_queue(int64_t n) {
    gort_waitgroup waiters = {0};
    gort_mutex_lock(&mutex);
    for (int i = 0; i <= 8; i++) {
        MUST(gort_waitgroup_go(&waiters, work_and_lock, (void *)(i < 8 ? GORT_MILLISECOND : 0)));
        MUST(gort_sleep(5 * GORT_MILLISECOND));
    }
    start_others(n, 0, work_and_yield, GORT_MILLISECOND);
    while (turns < 2 * n)
        MUST(gort_sleep(GORT_MILLISECOND));
    gort_time start = gort_now();
    gort_mutex_unlock(&mutex);
    gort_waitgroup_wait(&waiters);
    stop_others();
    return millis(served_at.ns - start.ns);
}

/* ---- overload: n jobs of 4 ms for each P, offered at twice the rate that can be served, behind a
 * semaphore with 100 ms of patience. The p99 time to the end, of those that are served. ---- */

static gort_sema *slots;

static void serve_if_admitted(void *arrived) {
    if (gort_sema_acquire(slots, 1, gort_after(100 * GORT_MILLISECOND)) == 0) {
        work_for(4 * GORT_MILLISECOND);
        gort_sema_release(slots, 1);
        add_wait(gort_since(GORT_TIME((intptr_t)arrived)));
    }
}

double bench_overload(int64_t n) {
    int64_t procs = gort_maxprocs();
    slots = gort_sema_new((size_t)procs);
    gort_time start = gort_now();
    for (int64_t i = 0; i < n * procs; i++) {
        gort_time due = {start.ns + i * 2 * GORT_MILLISECOND / procs};
        MUST(gort_sleep_until(due));
        MUST(gort_waitgroup_go(&others, serve_if_admitted, (void *)due.ns));
    }
    stop_others();
    gort_sema_free(slots);
    return millis(percentile(waits, wait_count, 99));
}

/* ---- background-wait: the median of n round trips from a plain thread to a goroutine, over a
 * socket, while every P runs background loops ---- */

struct client {
    int socket;
    int64_t count;
};

static void *ask(void *arg) {
    const struct client *client = arg;
    for (int64_t i = 0; i < client->count; i++) {
        usleep(2300);
        char byte = 0;
        gort_time start = gort_now();
        check(write(client->socket, &byte, 1) == 1 && read(client->socket, &byte, 1) == 1, true);
        add_wait(gort_since(start));
    }
    close(client->socket);
    return NULL;
}

double bench_background_wait(int64_t n) {
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, true);
    gort_fd served = MUST(gort_fd_adopt(ends[0]));
    start_others(2 * (int64_t)gort_maxprocs(), GORT_BACKGROUND, loop, 0);
    pthread_t thread;
    struct client client = {ends[1], n};
    check(pthread_create(&thread, NULL, ask, &client) == 0, true);
    echo_back(&served);
    pthread_join(thread, NULL);
    stop_others();
    return (double)percentile(waits, wait_count, 50) / GORT_MICROSECOND;
}

/* ---- background-cost: the part of their throughput that full Ps lose beside background loops,
 * over n ms ---- */

static double turns_in(int64_t milliseconds, int64_t loops) {
    start_others(loops, GORT_BACKGROUND, loop, 0);
    start_others(4 * (int64_t)gort_maxprocs(), 0, work_and_yield, 50 * GORT_MICROSECOND);
    turns = 0;
    gort_time start = gort_now();
    MUST(gort_sleep(milliseconds * GORT_MILLISECOND));
    double rate = (double)turns / millis(gort_since(start));
    stop_others();
    return rate;
}

double bench_background_cost(int64_t n) {
    double alone = turns_in(n, 0);
    return 100 * (1 - turns_in(n, 2 * (int64_t)gort_maxprocs()) / alone);
}

/* ---- announced: the time for 64 goroutines to make n sleeps of 25 us each if they announce them,
 * as a multiple of the time if they do not ---- */

static int64_t call_count;

static void make_calls(void *announces) {
    for (int64_t i = 0; i < call_count; i++) {
        if (announces)
            gort_syscall_enter();
        usleep(25);
        if (announces)
            gort_syscall_exit();
    }
}

static double time_calls(bool announces) {
    gort_time start = gort_now();
    start_others(64, 0, make_calls, announces);
    stop_others();
    return millis(gort_since(start));
}

double bench_announced(int64_t n) {
    call_count = n;
    time_calls(false); /* so that the threads are there for both */
    return time_calls(true) / time_calls(false);
}
