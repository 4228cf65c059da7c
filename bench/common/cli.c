#include "cli.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int usage(const struct workload *workloads, size_t count, const char *program) {
    fprintf(stderr, "usage: %s WORKLOAD [N]\nworkloads and default N:\n", program);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %-20s %" PRId64 "\n", workloads[i].name, workloads[i].default_n);
    return 2;
}

int run_workload(const struct workload *workloads, size_t count, int argc, char **argv) {
    if (argc < 2 || argc > 3)
        return usage(workloads, count, argv[0]);
    for (const struct workload *w = workloads; w < workloads + count; w++) {
        int64_t n = argc == 3 ? parse_positive(argv[2]) : w->default_n;
        if (n > 0 && strcmp(w->name, argv[1]) == 0) {
            report(w->name, w->run(n), w->unit);
            return 0;
        }
    }
    return usage(workloads, count, argv[0]);
}

void report(const char *name, double value, const char *unit) {
    double hundredths = (double)(int64_t)(value * 100 + (value < 0 ? -0.5 : 0.5));
    printf("%s %.15g %s\n", name, hundredths / 100, unit);
}

int64_t parse_positive(const char *text) {
    char *end = NULL;
    errno = 0;
    long long n = strtoll(text, &end, 10);
    return errno == 0 && *end == '\0' && n > 0 && n <= INT_MAX ? n : 0;
}

int peer_threads(void) {
    const char *text = getenv("BENCH_THREADS");
    int64_t threads = text ? parse_positive(text) : 1;
    if (threads < 1 || threads > 1024)
        fail("BENCH_THREADS must be from 1 to 1024");
    return (int)threads;
}

void fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("bench: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    _Exit(1); /* several threads may fail at once, and exit() must be called only once */
}

void check(uint64_t got, uint64_t want) {
    if (got != want)
        fail("wrong result: got %" PRIu64 ", want %" PRIu64, got, want);
}

void check_power_of_ten(int64_t leaves) {
    for (; leaves > 1; leaves /= 10) {
        if (leaves % 10 != 0)
            fail("skynet: N must be a power of 10");
    }
}

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int compare_samples(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t percentile(int64_t *samples, int64_t n, int percent) {
    qsort(samples, (size_t)n, sizeof *samples, compare_samples);
    return samples[share(n * percent, 100) - 1];
}
