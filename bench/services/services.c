/* Measures gort_writer, one workload per process. go/services.go defines the first two.
 *
 * The rest have one request at a time on each connection, and differ only in how the server
 * replies: `lone` has one connection, and `many` has 50. */
#include "support.h"

#include <stdlib.h>

enum { CONNECTIONS = 50, DEPTH = 16, LOGGERS = 100 };

static const char request[] = "GET /plaintext HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n";
static const char reply[] =
    "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world\n";
enum { REQUEST_SIZE = sizeof request - 1, REPLY_SIZE = sizeof reply - 1 };

/* ---- Requests ---- */

static struct {
    bool uses_writer;
    size_t depth;
    int64_t rounds;
    char address[64];
} plan;

static void answer(gort_fd conn, gort_ctx *draining, void *unused) {
    (void)draining, (void)unused;
    gort_reader *input = gort_reader_new(conn, 0);
    gort_writer *output = gort_writer_new(conn, 0);
    check(input && output, true);
    const char *line;
    for (ssize_t size; (size = MUST(gort_reader_until(input, '\n', &line, GORT_FOREVER))) > 0;) {
        if (size == 2)
            MUST(plan.uses_writer ? gort_writer_write(output, reply, REPLY_SIZE, GORT_FOREVER)
                                  : gort_write(conn, reply, REPLY_SIZE, NULL, GORT_FOREVER));
    }
    MUST(gort_writer_close(output, GORT_FOREVER));
    gort_reader_free(input);
}

static void ask(void *unused) {
    (void)unused;
    char requests[DEPTH * REQUEST_SIZE], replies[DEPTH * REPLY_SIZE];
    for (size_t i = 0; i < DEPTH; i++)
        memcpy(requests + i * REQUEST_SIZE, request, REQUEST_SIZE);
    gort_fd fd = MUST(gort_dial("tcp", plan.address, GORT_FOREVER));
    GORT_DEFER_CLOSE(fd);
    size_t wanted = plan.depth * REPLY_SIZE;
    for (int64_t round = 0; round < plan.rounds; round++) {
        MUST(gort_write(fd, requests, plan.depth * REQUEST_SIZE, NULL, GORT_FOREVER));
        for (size_t filled = 0, got; filled < wanted; filled += got) {
            got = (size_t)MUST(gort_read(fd, replies + filled, wanted - filled, GORT_FOREVER));
            check(got > 0, true);
        }
        check(memcmp(replies + wanted - REPLY_SIZE, reply, REPLY_SIZE) == 0, true);
    }
}

static double exchange(int64_t n, int connections, int depth, bool uses_writer) {
    plan.uses_writer = uses_writer;
    plan.depth = (size_t)depth;
    plan.rounds = share(n, (int64_t)connections * depth);
    gort_fd listener = MUST(gort_listen("tcp", "127.0.0.1:0"));
    gort_addr bound;
    MUST(gort_local_addr(listener, &bound));
    MUST(gort_addr_format(&bound, plan.address, sizeof plan.address));
    gort_server *server;
    MUST(gort_server_start(&server, listener, 0, NULL, answer, NULL));

    gort_waitgroup clients = {0};
    gort_time start = gort_now();
    for (int i = 0; i < connections; i++)
        MUST(gort_waitgroup_go(&clients, ask, NULL));
    gort_waitgroup_wait(&clients);
    gort_duration elapsed = gort_since(start);
    MUST(gort_server_stop(server, GORT_FOREVER));
    return ns_per(elapsed, plan.rounds * connections * depth);
}

static double bench_pipelined(int64_t n) {
    return exchange(n, CONNECTIONS, DEPTH, true);
}

static double bench_lone_writer(int64_t n) {
    return exchange(n, 1, 1, true);
}

static double bench_lone_write(int64_t n) {
    return exchange(n, 1, 1, false);
}

static double bench_many_writer(int64_t n) {
    return exchange(n, CONNECTIONS, 1, true);
}

static double bench_many_write(int64_t n) {
    return exchange(n, CONNECTIONS, 1, false);
}

/* ---- Logging ---- */

static gort_writer *log_output;
static int lines_each;

static void log_lines(void *unused) {
    (void)unused;
    static _Atomic int next_worker;
    for (int worker = next_worker++, i = 0; i < lines_each; i++)
        MUST(gort_writer_printf(log_output, GORT_FOREVER, "worker %d served request %d for %s\n",
                                worker, i, "/plaintext"));
}

static double bench_log(int64_t n) {
    gort_process *counter;
    gort_fd in, out;
    gort_command command = {.argv = (const char *[]){"wc", "-l", NULL}};
    MUST(gort_process_start(&counter, &command, &in, &out, NULL, GORT_FOREVER));
    GORT_DEFER_FREE(counter);
    log_output = gort_writer_new(in, 0);
    check(log_output != NULL, true);
    lines_each = (int)share(n, LOGGERS);

    gort_waitgroup loggers = {0};
    gort_time start = gort_now();
    for (int i = 0; i < LOGGERS; i++)
        MUST(gort_waitgroup_go(&loggers, log_lines, NULL));
    gort_waitgroup_wait(&loggers);
    MUST(gort_writer_close(log_output, GORT_FOREVER));
    gort_duration elapsed = gort_since(start);

    MUST(gort_close(in));
    char count[32] = "";
    MUST(gort_read(out, count, sizeof count - 1, GORT_FOREVER));
    check(strtoull(count, NULL, 10), (uint64_t)lines_each * LOGGERS);
    return ns_per(elapsed, (int64_t)lines_each * LOGGERS);
}

static const struct workload workloads[] = {
    {"pipelined", bench_pipelined, 400000, "ns/request"},
    {"log", bench_log, 400000, "ns/line"},
    {"lone-writer", bench_lone_writer, 20000, "ns/request"},
    {"lone-write", bench_lone_write, 20000, "ns/request"},
    {"many-writer", bench_many_writer, 30000, "ns/request"},
    {"many-write", bench_many_write, 30000, "ns/request"},
};

static int run(int argc, char **argv) {
    return run_workload(workloads, sizeof workloads / sizeof *workloads, argc, argv);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
