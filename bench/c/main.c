/* Measures gort, one workload per process:
 *
 *     bench-gort WORKLOAD [N]
 *     bench-gort httpd PORT
 *
 * The command line, the output and the exit status are those of ../go/main.go. */
#include "support.h"
#include "workloads.h"

static const struct workload workloads[] = {
    {"yield", bench_yield, 5000000, "ns/yield"},
    {"spawn", bench_spawn, 1000000, "ns/goroutine"},
    {"skynet", bench_skynet, 1000000, "ms"},
    {"fib", bench_fib, 27, "ms"},
    {"pingpong", bench_pingpong, 2000000, "ns/roundtrip"},
    {"ring", bench_ring, 5000000, "ns/hop"},
    {"mpmc", bench_mpmc, 10000000, "ns/msg"},
    {"select", bench_select, 2000000, "ns/msg"},
    {"sieve", bench_sieve, 3000, "ms"},
    {"mutex", bench_mutex, 50000000, "ns/op"},
    {"timers", bench_timers, 100000, "cpu-ns/sleep"},
    {"sleep-late", bench_sleep_late, 2000, "us"},
    {"hog-latency", bench_hog_latency, 100, "us"},
    {"syscall", bench_syscall, 3000000, "ns/call"},
    {"blocking", bench_blocking, 200, "ms"},
    {"echo", bench_echo, 100000, "ns/roundtrip"},
    {"parked", bench_parked, 1000000, "bytes/goroutine"},
    {"cpu", bench_cpu, 10000000, "ms"},
    {"hello", bench_hello, 1, "-"},
    {"pool-1us", bench_pool_1us, 150000, "ns/job"},
    {"pool-10us", bench_pool_10us, 20000, "ns/job"},
    {"pool-100us", bench_pool_100us, 2000, "ns/job"},
    {"request", bench_request, 300000, "ns/request"},
    {"rpc", bench_rpc, 500000, "ns/call"},
    /* These have no twin in Go. */
    {"pingpong-deep", bench_pingpong_deep, 500000, "ns/roundtrip"},
    {"pingpong-kept", bench_pingpong_kept, 20000, "ns/roundtrip"},
    {"blocking-unannounced", bench_blocking_unannounced, 200, "ms"},
    {"parked-private", bench_parked_private, 1000000, "bytes/goroutine"},
    {"lock-queue", bench_lock_queue, 100, "ms"},
    {"overload", bench_overload, 750, "ms"},
    {"background-wait", bench_background_wait, 300, "us"},
    {"background-cost", bench_background_cost, 500, "%"},
    {"announced", bench_announced, 1000, "times"},
    {"stop-world", bench_stop_world, 10000, "us"},
    {"scan-stacks", bench_scan_stacks, 10000, "us"},
    {"dump", bench_dump, 1000000, "ms"},
    {"idle", bench_idle, 10000, "cpu-us/s"},
};

static int run(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "httpd") == 0 && parse_positive(argv[2]) > 0)
        bench_httpd(parse_positive(argv[2]));
    return run_workload(workloads, sizeof workloads / sizeof *workloads, argc, argv);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
