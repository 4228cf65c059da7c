/* checks.c: tests of the model itself. Plain threads each add to a counter after 50 ns. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "workloads.h"

static struct { ALONE _Atomic long counters[2]; } lines[MOST_PROCS];

static void *count_up(void *counter) {
    for (uint64_t r = (uintptr_t)&r;; machine_count(1)) {
        work(&r, 50);
        atomic_fetch_add((_Atomic long *)counter, 1);
    }
    return NULL;
}

static void start_counting(int threads_per_line, int counters_per_line) {
    for (int i = 0; i < the.procs; i++) {
        _Atomic long *counter = &lines[i / threads_per_line].counters[i % counters_per_line];
        MUST(pthread_create(&(pthread_t){0}, NULL, count_up, (void *)counter) == 0);
    }
}

static void apart(void) {
    start_counting(1, 1);
}

static void together(void) {
    start_counting(the.procs, 1);
}

static void in_pairs(void) {
    start_counting(2, 2);
}

/* The range is larger than the model's record of lines, beyond which lies libc's data. */
static void apart_after_unmapping(void) {
    size_t size = (size_t)3 << 40;
    void *range = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    MUST(range != MAP_FAILED && munmap(range, size) == 0);
    apart();
}

const struct workload check_workloads[] = {
    {"check-private", apart, 1, PERFECT, "threads, each with a counter"},
    {"check-unmap", apart_after_unmapping, 1, PERFECT, "the same after unmapping 3 TiB"},
    {"check-false", in_pairs, 1, SLOWED, "two threads' counters on each line"},
    {"check-shared", together, 1, COLLAPSES, "threads with one counter"},
    {0},
};
