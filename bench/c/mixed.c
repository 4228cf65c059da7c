/* mixed.c: communication and computation together. The twin of ../go/mixed.go. */
#include "support.h"
#include "workloads.h"

/* ---- pool ---- */

struct pool {
    gort_chan *jobs, *results;
    int64_t steps;
};

static void work(void *arg) {
    const struct pool pool = *(const struct pool *)arg;
    uint64_t job = 0;
    while (gort_chan_recv(pool.jobs, &job) == 0)
        put(pool.results, compute(job, pool.steps));
}

static double run_pool(int64_t n, int64_t steps) {
    enum { WORKERS = 8 };
    struct pool pool = {make_chan(0), make_chan(0), steps};
    struct producer producer = {pool.jobs, n};
    gort_time start = gort_now();
    for (int i = 0; i < WORKERS; i++)
        MUST(gort_go_copy(work, &pool, sizeof pool));
    MUST(gort_go_copy(produce, &producer, sizeof producer));
    uint64_t sum = collect(pool.results, n);
    gort_duration elapsed = gort_since(start);
    MUST(gort_chan_close(pool.jobs));
    check(sum, sum_after_steps(n, steps));
    return ns_per(elapsed, n);
}

double bench_pool_1us(int64_t n) {
    return run_pool(n, 1000);
}

double bench_pool_10us(int64_t n) {
    return run_pool(n, 10000);
}

double bench_pool_100us(int64_t n) {
    return run_pool(n, 100000);
}

/* ---- request ---- */

enum { CLIENTS = 64, SERVERS = 4, STEPS_PER_REQUEST = 200 };

struct request {
    uint64_t value;
    gort_chan *reply;
};

struct caller {
    gort_chan *requests, *sums;
    int64_t first, count;
};

static void serve(void *requests) {
    struct request request;
    while (gort_chan_recv(requests, &request) == 0)
        put(request.reply, compute(request.value, STEPS_PER_REQUEST));
}

static void make_calls(void *arg) {
    const struct caller *caller = arg;
    gort_chan *reply = make_chan(1);
    uint64_t sum = 0;
    for (int64_t i = 0; i < caller->count; i++) {
        struct request request = {(uint64_t)(caller->first + i), reply};
        uint64_t value = 0;
        gort_time deadline = gort_after(10 * GORT_SECOND);
        MUST(gort_chan_send_until(caller->requests, &request, deadline));
        MUST(gort_chan_recv_until(reply, &value, deadline));
        sum += value;
    }
    gort_chan_release(reply);
    put(caller->sums, sum);
}

struct service {
    int64_t clients;
    size_t queue;
    int64_t steps; /* that `server` takes for each request */
    gort_fn server, client;
};

static double run_service(const struct service *service, int64_t n) {
    int64_t each = share(n, service->clients);
    gort_chan *requests = gort_chan_new(sizeof(struct request), service->queue);
    if (!requests)
        fail("no memory for a channel");
    gort_chan *sums = make_chan((size_t)service->clients);
    gort_time start = gort_now();
    for (int i = 0; i < SERVERS; i++)
        MUST(gort_go(service->server, requests));
    for (int64_t i = 0; i < service->clients; i++) {
        struct caller caller = {requests, sums, i * each, each};
        MUST(gort_go_copy(service->client, &caller, sizeof caller));
    }
    uint64_t sum = collect(sums, service->clients);
    gort_duration elapsed = gort_since(start);
    MUST(gort_chan_close(requests));
    check(sum, sum_after_steps(service->clients * each, service->steps));
    return ns_per(elapsed, service->clients * each);
}

double bench_request(int64_t n) {
    static const struct service service = {CLIENTS, 0, STEPS_PER_REQUEST, serve, make_calls};
    return run_service(&service, n);
}

/* ---- rpc ---- */

enum { RPC_CLIENTS = 1000, RPC_QUEUE = 128 };

static void answer(void *requests) {
    struct request request;
    while (gort_chan_recv(requests, &request) == 0)
        put(request.reply, request.value);
}

static void call_with_new_channels(void *arg) {
    const struct caller *caller = arg;
    uint64_t sum = 0;
    for (int64_t i = 0; i < caller->count; i++) {
        struct request request = {(uint64_t)(caller->first + i), make_chan(1)};
        uint64_t value = 0;
        MUST(gort_chan_send(caller->requests, &request));
        MUST(gort_chan_recv_until(request.reply, &value, gort_after(10 * GORT_SECOND)));
        gort_chan_release(request.reply);
        sum += value;
    }
    put(caller->sums, sum);
}

double bench_rpc(int64_t n) {
    static const struct service service = {RPC_CLIENTS, RPC_QUEUE, 0, answer,
                                           call_with_new_channels};
    return run_service(&service, n);
}
