/* metrics.c: gort_stats in Prometheus's text format. */
#include "inspect.h"

#include <inttypes.h>

/* printf's own fractions would follow the program's locale. */
#define SECONDS "%" PRIu64 ".%09" PRIu64
#define AS_SECONDS(ns) (ns) / GORT_SECOND, (ns) % GORT_SECOND

static void describe(struct request *request, const char *name, const char *type,
                     const char *help) {
    gort__inspect_print(request, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put(struct request *request, const char *series, uint64_t value) {
    gort__inspect_print(request, "%s %" PRIu64 "\n", series, value);
}

static void put_gauge(struct request *request, const char *name, const char *help, uint64_t value) {
    describe(request, name, "gauge", help);
    put(request, name, value);
}

static void put_counter(struct request *request, const char *name, const char *help,
                        uint64_t value) {
    describe(request, name, "counter", help);
    put(request, name, value);
}

static void put_goroutines(struct request *request, const gort_stats *stats) {
    describe(request, "gort_goroutines", "gauge", "Goroutines alive, by state.");
    put(request, "gort_goroutines{state=\"running\"}", stats->goroutines_running);
    put(request, "gort_goroutines{state=\"runnable\"}", stats->goroutines_runnable);
    put(request, "gort_goroutines{state=\"syscall\"}", stats->goroutines_in_calls);
    put(request, "gort_goroutines{state=\"waiting\"}", stats->goroutines_waiting);
    put_counter(request, "gort_spawns_total", "Goroutines started.", stats->spawns);
    put_counter(request, "gort_switches_total", "Times that a goroutine was given a P.",
                stats->switches);
    put_counter(request, "gort_steals_total", "Times that a P took work from another.",
                stats->steals);
    put_counter(request, "gort_preemptions_total", "Times that a slice ran out.",
                stats->preemptions);
    put_counter(request, "gort_handoffs_total", "Ps taken from blocked threads.", stats->handoffs);
}

static void put_threads(struct request *request, const gort_stats *stats) {
    put_gauge(request, "gort_maxprocs", "The number of Ps.", (uint64_t)gort_maxprocs());
    describe(request, "gort_threads", "gauge", "The runtime's threads, by what holds them.");
    put(request, "gort_threads{state=\"running\"}", stats->threads_running);
    put(request, "gort_threads{state=\"syscall\"}", stats->threads_in_calls);
    put(request, "gort_threads{state=\"preempted\"}", stats->threads_preempted);
    put(request, "gort_threads{state=\"locked\"}", stats->threads_locked);
    put(request, "gort_threads{state=\"idle\"}", stats->threads_idle);
    put(request, "gort_threads{state=\"runtime\"}", stats->threads_own);
    put_gauge(request, "gort_thread_limit", "The most threads that gort will create.",
              stats->thread_limit);
    describe(request, "gort_thread_limit_seconds_total", "counter",
             "Time that work has waited at that limit.");
    gort__inspect_print(request, "gort_thread_limit_seconds_total " SECONDS "\n",
                        AS_SECONDS(stats->thread_limit_ns));
}

/* A file name may hold anything. */
static void put_keeps(struct request *request, gort_stats *stats) {
    for (char *c = stats->kept_by; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\') {
            *c = '?';
        }
    }
    put_gauge(request, "gort_kept_threads", "Threads that parked goroutines keep unasked.",
              stats->threads_kept);
    put_counter(request, "gort_keeps_total", "Parks that have kept a thread unasked.",
                stats->keeps);
    if (stats->kept_by[0]) {
        describe(request, "gort_kept_by", "gauge", "What keeps most of them, or kept the latest.");
        gort__inspect_print(request, "gort_kept_by{object=\"%s\"} 1\n", stats->kept_by);
    }
}

static void put_waits(struct request *request, const gort_stats *stats) {
    describe(request, "gort_runnable_wait_seconds", "histogram",
             "A sample of waits from runnable to running.");
    uint64_t count = 0;
    for (int i = 0; i < GORT_WAIT_BUCKETS - 1; i++) {
        count += stats->waits[i];
        gort__inspect_print(request,
                            "gort_runnable_wait_seconds_bucket{le=\"" SECONDS "\"} %" PRIu64 "\n",
                            AS_SECONDS((uint64_t)GORT_MICROSECOND << i), count);
    }
    count += stats->waits[GORT_WAIT_BUCKETS - 1];
    put(request, "gort_runnable_wait_seconds_bucket{le=\"+Inf\"}", count);
    gort__inspect_print(request, "gort_runnable_wait_seconds_sum " SECONDS "\n",
                        AS_SECONDS(stats->waits_ns));
    put(request, "gort_runnable_wait_seconds_count", count);
}

void gort__inspect_write_metrics(struct request *request) {
    gort_stats stats;
    gort_read_stats(&stats, sizeof stats);
    put_goroutines(request, &stats);
    put_threads(request, &stats);
    put_keeps(request, &stats);
    put_waits(request, &stats);
    put_gauge(request, "gort_stack_reserved_bytes", "Address space for stacks.",
              stats.stack_reserved);
    put_gauge(request, "gort_stack_resident_bytes", "Memory in stacks.", stats.stack_resident);
}
