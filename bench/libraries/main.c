/* Measures calls into other libraries, one workload per process, as ../c/main.c does the rest. */
#include "libraries.h"

static const struct workload workloads[] = {
    {"cancel", bench_cancel, 200, "us"},
    {"cancellable", bench_cancellable, 2000000, "ns/call"},
    {"cancellable-thread", bench_cancellable_thread, 200000, "ns/call"},
    {"thread-stack", bench_thread_stack, 1000000, "ns/call"},
    {"fetch", bench_fetch, 2000, "ms"},
    {"serve", bench_serve, 8080, "-"},
};

static int run(int argc, char **argv) {
    return run_workload(workloads, sizeof workloads / sizeof *workloads, argc, argv);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
