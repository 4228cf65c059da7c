/* gauges.c: memory, threads and descriptors, read while nothing runs.
 *
 * The first reading is the baseline, since by then caches are warm and debug information has been
 * read. Some of what the runtime keeps follows the highest load so far, such as a record and two
 * mappings for each thread, so the margins allow for a later peak but not for a steady leak. */
#include "soak.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/sysinfo.h>

enum { KIB = 1024, MEMORY_MARGIN = 16 * KIB * KIB, HEAP_MARGIN = KIB * KIB, MAPPING_MARGIN = 1000 };
/* The main thread, the watchdog, the creator, the monitor, the watcher and one spare. */
enum { THREADS_AT_REST = 6 };
/* The watchdog's pipe, and the poller's epoll, eventfd and shards. */
#define DESCRIPTORS_AT_REST (4 + (get_nprocs() > 16 ? (get_nprocs() + 7) / 8 : 0))

#define SETTLING_TIME (20 * GORT_SECOND)

struct reading {
    int64_t goroutines, threads, descriptors, memory, heap, mappings;
};

static int64_t descriptors_at_start;

void gauges_start(void) {
#ifdef __GLIBC__
    /* Or else each of its arenas keeps ever more after large blocks have been freed. */
    mallopt(M_TRIM_THRESHOLD, 128 * KIB);
#endif
    descriptors_at_start = test_descriptor_count();
}

/* Also has libc return what it has kept of the free heap, which is no leak of gort's. */
static int64_t heap_in_use(void) {
#if defined __GLIBC__ && __GLIBC_MINOR__ >= 33
    malloc_trim(0);
    return (int64_t)mallinfo2().uordblks;
#else
    return 0;
#endif
}

static struct reading read_gauges(void) {
    int64_t heap = heap_in_use();
    return (struct reading){
        .goroutines = (int64_t)stats_now().goroutines - (gort_id() != 0),
        .threads = test_thread_count(),
        .descriptors = test_descriptor_count() - descriptors_at_start,
        .memory = test_resident_bytes() + test_page_table_bytes(),
        .heap = heap,
        .mappings = test_mapping_count(),
    };
}

static bool is_within(const struct reading *now, const struct reading *limit) {
    return now->goroutines == 0 && now->threads <= THREADS_AT_REST &&
           now->descriptors <= DESCRIPTORS_AT_REST && now->memory <= limit->memory &&
           now->heap <= limit->heap && now->mappings <= limit->mappings;
}

void check_gauges_are_flat(gort_duration elapsed) {
    static struct reading limit = {.memory = INT64_MAX, .heap = INT64_MAX, .mappings = INT64_MAX};
    watch(DRIVER, "settling");
    gort_time deadline = gort_after(SETTLING_TIME);
    struct reading now;
    do {
        CHECK_EQ(gort_sleep(GORT_SECOND), 0);
        now = read_gauges();
    } while (!is_within(&now, &limit) && gort_since(deadline) < 0);

    printf("%5" PRId64 " s: %" PRId64 " goroutines, %" PRId64 " threads, %" PRId64
           " descriptors, %" PRId64 " KiB of memory, %" PRId64 " KiB of heap, %" PRId64
           " mappings\n",
           elapsed / GORT_SECOND, now.goroutines, now.threads, now.descriptors, now.memory / KIB,
           now.heap / KIB, now.mappings);
    CHECK(is_within(&now, &limit));
    if (limit.memory == INT64_MAX) {
        limit.memory = now.memory + MEMORY_MARGIN;
        limit.heap = now.heap + HEAP_MARGIN;
        limit.mappings = now.mappings + MAPPING_MARGIN;
    }
}

void check_all_is_given_back(void) {
    CHECK_EQ(test_descriptor_count(), descriptors_at_start);
    gort_time deadline = gort_after(SETTLING_TIME);
    while (test_thread_count() > 1) { /* the kernel counts a joined thread for a moment longer */
        CHECK_LT(gort_since(deadline), 0);
    }
}
