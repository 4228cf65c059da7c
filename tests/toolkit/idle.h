/* idle.h: looking at the memory of goroutines that wait for input. */
#ifndef TEST_IDLE_H
#define TEST_IDLE_H

#include "../stack/stacks.h"

#include <malloc.h>

/* What malloc has handed out. That includes small blocks that threads keep for reuse, and about
 * 3 KiB from whenever a thread first calls it. */
static inline int64_t heap_in_use(void) {
#if defined __GLIBC__ && __GLIBC_MINOR__ >= 33
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
#else
    test_skip("only glibc 2.33 and later tell how much of the heap is in use");
#endif
}

struct line_counter {
    gort_reader *reader;
    _Atomic(const void *) local;
    atomic_int lines;
};

static inline void count_lines(void *counter) {
    struct line_counter *self = counter;
    const char *line;
    self->local = &line;
    ssize_t size;
    while ((size = gort_reader_until(self->reader, '\n', &line, GORT_FOREVER)) > 0) {
        CHECK_EQ(line[size - 1], '\n');
        self->lines++;
    }
    CHECK_EQ(size, 0);
    self->lines = -1;
}

/* Starts a private goroutine that counts the lines, and sets `lines` to -1 at their end. */
static inline void start_counting(struct line_counter *counter, gort_reader *reader) {
    CHECK(reader != NULL);
    counter->reader = reader;
    CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_PRIVATE_STACK}, count_lines, counter), 0);
    WAIT_UNTIL(counter->local);
}

static inline void finish_counting(struct line_counter *counter) {
    WAIT_UNTIL(counter->lines < 0);
    gort_reader_free(counter->reader);
}

#endif
