/* cli.h: the command line, output and checks shared by the C and C++ benchmark programs.
 * They match go/main.go. Nothing here uses gort, so the peers link it too. */
#ifndef BENCH_CLI_H
#define BENCH_CLI_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

struct workload {
    const char *name;
    double (*run)(int64_t n); /* lower is better */
    int64_t default_n;
    const char *unit;
};

/* Runs the workload that "WORKLOAD [N]" names and reports it. Returns the exit status. */
int run_workload(const struct workload *workloads, size_t count, int argc, char **argv);

/* Prints "NAME VALUE UNIT". */
void report(const char *name, double value, const char *unit);

/* Returns the number in text, or 0 unless it is a whole number from 1 to INT_MAX. */
int64_t parse_positive(const char *text);

/* The number of threads that a peer may run at once: $BENCH_THREADS, or 1. */
int peer_threads(void);

/* Prints the message and exits with 1. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Fails on a wrong result. */
void check(uint64_t got, uint64_t want);

/* Fails unless a skynet tree can have this many leaves. */
void check_power_of_ten(int64_t leaves);

/* n divided among the workers, rounded up. */
static inline int64_t share(int64_t n, int64_t workers) {
    return (n + workers - 1) / workers;
}

/* 0 + 1 + ... + (n - 1), modulo 2^64. */
static inline uint64_t sum_below(int64_t n) {
    uint64_t count = (uint64_t)n;
    return count % 2 == 0 ? count / 2 * (count - 1) : count * (count / 2);
}

/* The monotonic clock. */
int64_t now_ns(void);

static inline struct timespec to_timespec(int64_t ns) {
    struct timespec time = {ns / 1000000000, ns % 1000000000};
    return time;
}

/* Sorts the samples and returns the given percentile, by nearest rank. */
int64_t percentile(int64_t *samples, int64_t n, int percent);

static inline double ns_per(int64_t ns, int64_t n) {
    return (double)ns / (double)n;
}

static inline double micros(int64_t ns) {
    return (double)ns / 1e3;
}

static inline double millis(int64_t ns) {
    return (double)ns / 1e6;
}

#ifdef __cplusplus
}
#endif
#endif
