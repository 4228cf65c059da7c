/* metrics.c: gort_stats in Prometheus's text format. */
#include "inspect.h"

#include <inttypes.h>
#include <stdio.h>

/* printf's own fractions would follow the program's locale. */
#define SECONDS "%" PRIu64 ".%09" PRIu64
#define AS_SECONDS(ns) (ns) / GORT_SECOND, (ns) % GORT_SECOND

static void describe(int fd, const char *name, const char *type, const char *help) {
    dprintf(fd, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put(int fd, const char *series, uint64_t value) {
    dprintf(fd, "%s %" PRIu64 "\n", series, value);
}

static void put_gauge(int fd, const char *name, const char *help, uint64_t value) {
    describe(fd, name, "gauge", help);
    put(fd, name, value);
}

static void put_counter(int fd, const char *name, const char *help, uint64_t value) {
    describe(fd, name, "counter", help);
    put(fd, name, value);
}

static void put_goroutines(int fd, const gort_stats *stats) {
    describe(fd, "gort_goroutines", "gauge", "Goroutines alive, by state.");
    put(fd, "gort_goroutines{state=\"running\"}", stats->goroutines_running);
    put(fd, "gort_goroutines{state=\"runnable\"}", stats->goroutines_runnable);
    put(fd, "gort_goroutines{state=\"syscall\"}", stats->goroutines_in_calls);
    put(fd, "gort_goroutines{state=\"waiting\"}", stats->goroutines_waiting);
    put_counter(fd, "gort_spawns_total", "Goroutines started.", stats->spawns);
    put_counter(fd, "gort_switches_total", "Times that a goroutine was given a P.",
                stats->switches);
    put_counter(fd, "gort_steals_total", "Times that a P took work from another.", stats->steals);
    put_counter(fd, "gort_preemptions_total", "Times that a slice ran out.", stats->preemptions);
    put_counter(fd, "gort_handoffs_total", "Ps taken from blocked threads.", stats->handoffs);
}

static void put_threads(int fd, const gort_stats *stats) {
    put_gauge(fd, "gort_maxprocs", "The number of Ps.", (uint64_t)gort_maxprocs());
    describe(fd, "gort_threads", "gauge", "The runtime's threads, by what holds them.");
    put(fd, "gort_threads{state=\"running\"}", stats->threads_running);
    put(fd, "gort_threads{state=\"syscall\"}", stats->threads_in_calls);
    put(fd, "gort_threads{state=\"preempted\"}", stats->threads_preempted);
    put(fd, "gort_threads{state=\"locked\"}", stats->threads_locked);
    put(fd, "gort_threads{state=\"idle\"}", stats->threads_idle);
    put(fd, "gort_threads{state=\"runtime\"}", stats->threads_own);
    put_gauge(fd, "gort_thread_limit", "The most threads that gort will create.",
              stats->thread_limit);
    describe(fd, "gort_thread_limit_seconds_total", "counter",
             "Time that work has waited at that limit.");
    dprintf(fd, "gort_thread_limit_seconds_total " SECONDS "\n",
            AS_SECONDS(stats->thread_limit_ns));
}

/* A file name may hold anything. */
static void put_keeps(int fd, gort_stats *stats) {
    for (char *c = stats->kept_by; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\') {
            *c = '?';
        }
    }
    put_gauge(fd, "gort_kept_threads", "Threads that parked goroutines keep unasked.",
              stats->threads_kept);
    put_counter(fd, "gort_keeps_total", "Parks that have kept a thread unasked.", stats->keeps);
    if (stats->kept_by[0]) {
        describe(fd, "gort_kept_by", "gauge", "What keeps most of them, or kept the latest.");
        dprintf(fd, "gort_kept_by{object=\"%s\"} 1\n", stats->kept_by);
    }
}

static void put_waits(int fd, const gort_stats *stats) {
    describe(fd, "gort_runnable_wait_seconds", "histogram",
             "A sample of waits from runnable to running.");
    uint64_t count = 0;
    for (int i = 0; i < GORT_WAIT_BUCKETS - 1; i++) {
        count += stats->waits[i];
        dprintf(fd, "gort_runnable_wait_seconds_bucket{le=\"" SECONDS "\"} %" PRIu64 "\n",
                AS_SECONDS((uint64_t)GORT_MICROSECOND << i), count);
    }
    count += stats->waits[GORT_WAIT_BUCKETS - 1];
    put(fd, "gort_runnable_wait_seconds_bucket{le=\"+Inf\"}", count);
    dprintf(fd, "gort_runnable_wait_seconds_sum " SECONDS "\n", AS_SECONDS(stats->waits_ns));
    put(fd, "gort_runnable_wait_seconds_count", count);
}

void gort__inspect_write_metrics(int fd) {
    gort_stats stats;
    gort_read_stats(&stats, sizeof stats);
    put_goroutines(fd, &stats);
    put_threads(fd, &stats);
    put_keeps(fd, &stats);
    put_waits(fd, &stats);
    put_gauge(fd, "gort_stack_reserved_bytes", "Address space for stacks.", stats.stack_reserved);
    put_gauge(fd, "gort_stack_resident_bytes", "Memory in stacks.", stats.stack_resident);
}
