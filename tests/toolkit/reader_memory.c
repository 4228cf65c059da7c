/* A reader has a buffer only for input that has come, and looks at each byte once. */
#include "../io/net.h"
#include "idle.h"

#include <stdlib.h>

enum { LARGE = 2 << 20, MANY = 32, SMALL_CHANGE = 2 << 10 };

static char large[LARGE];

static void write_large_line(gort_fd fd, const char *after) {
    memset(large, 'x', sizeof large);
    large[LARGE - 1] = '\n';
    struct iovec parts[] = {{large, LARGE}, {(void *)after, strlen(after)}};
    CHECK_EQ(gort_writev(fd, parts, 2, NULL, GORT_FOREVER), 0);
}

/* A TCP socket knows when it is drained, and waits without an attempt. A pipe does not. */
static void check_waiting_readers(struct pair (*new_pair)(void), const char *after) {
    static struct line_counter counters[MANY];
    struct pair pairs[MANY];
    memset(counters, 0, sizeof counters);
    int64_t before = heap_in_use();
    for (int i = 0; i < MANY; i++) {
        pairs[i] = new_pair();
        start_counting(&counters[i], gort_reader_new(pairs[i].near, LARGE));
        if (i == 0) {
            write_large_line(pairs[i].far, after);
        } else {
            write_text(pairs[i].far, "short\n");
        }
        WAIT_UNTIL(counters[i].lines == 1);
    }
    WAIT_UNTIL(heap_in_use() - before < (int64_t)MANY * SMALL_CHANGE);
    for (int i = 0; i < MANY; i++) {
        write_text(pairs[i].far, "\n");
        WAIT_UNTIL(counters[i].lines == 2);
        CHECK_EQ(gort_close(pairs[i].far), 0);
        finish_counting(&counters[i]);
        CHECK_EQ(gort_close(pairs[i].near), 0);
    }
}

TEST(a_waiting_reader_keeps_only_the_bytes_that_it_holds, "native", "procs=1,2") {
    check_waiting_readers(tcp_pair, "");
    check_waiting_readers(tcp_pair, "the start of another");
    check_waiting_readers(pipe_pair, "");
    check_waiting_readers(pipe_pair, "the start of another");
}

static void write_large_line_to(void *fd) {
    write_large_line(*(gort_fd *)fd, "");
}

TEST(a_reader_that_never_waits_again_shrinks_too, "native", "procs=1") {
    struct pair pair = pipe_pair();
    gort_reader *r = gort_reader_new(pair.near, LARGE);
    gort_waitgroup wg = {0};
    spawn(&wg, write_large_line_to, &pair.far);
    const char *piece;
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), LARGE);
    gort_waitgroup_wait(&wg);
    int64_t at_most = heap_in_use();
    write_text(pair.far, "short\n");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), 6);
    CHECK_STR(piece, "short\n");
    CHECK_GT(at_most - heap_in_use(), LARGE - (128 << 10));
    gort_reader_free(r);
    close_pair(pair);
}

TEST(a_waiting_reader_is_packed, "native", "GORT_DEBUG=slice=200us") {
    need_guard_markers();
    static struct line_counter counter;
    struct pair pair = tcp_pair();
    start_counting(&counter, gort_reader_new(pair.near, 0));
    for (int i = 1; i <= 2; i++) {
        WAIT_UNTIL(!is_resident(counter.local));
        write_text(pair.far, "one\nhalf");
        WAIT_UNTIL(counter.lines == i);
    }
    write_text(pair.far, "\n");
    CHECK_EQ(gort_close(pair.far), 0);
    finish_counting(&counter);
    CHECK_EQ(gort_close(pair.near), 0);
}

/* Gives one large line, and then notes how much memory there is whenever it is called. */
struct source {
    size_t sent;
    int64_t heap;
};

static ssize_t read_large_line(void *source, void *buf, size_t size, gort_time deadline) {
    struct source *s = source;
    (void)deadline;
    s->heap = heap_in_use();
    size = size < LARGE - s->sent ? size : LARGE - s->sent;
    memset(buf, 'x', size);
    s->sent += size;
    return size > 0 ? (ssize_t)size : -ETIMEDOUT;
}

static int await_large_line(void *source, gort_time deadline) {
    struct source *s = source;
    (void)deadline;
    s->heap = heap_in_use();
    return s->sent < LARGE ? 0 : -ETIMEDOUT;
}

static int64_t heap_of_source_that_waits(gort_wait_fn wait) {
    struct source source = {0};
    int64_t before = heap_in_use();
    gort_reader *r = gort_reader_new_with(read_large_line, &source, LARGE);
    gort_reader_set_wait(r, wait);
    const char *piece;
    CHECK_EQ(gort_reader_take(r, LARGE, &piece, GORT_FOREVER), LARGE);
    CHECK_EQ(gort_reader_take(r, 1, &piece, GORT_FOREVER), -ETIMEDOUT);
    CHECK_LT(heap_in_use() - before, SMALL_CHANGE);
    gort_reader_free(r);
    return source.heap - before;
}

/* With no runtime, no thread can start meanwhile and take some memory. */
TEST_PLAIN(another_source_needs_a_buffer_only_if_it_waits_in_its_read, "native", "procs=1") {
    CHECK_LT(heap_of_source_that_waits(await_large_line), SMALL_CHANGE);
    CHECK_LT(heap_of_source_that_waits(NULL), (64 << 10) + SMALL_CHANGE);
}

/* A byte that has been searched is changed behind the reader's back, through a piece. */
TEST(a_failed_search_is_not_repeated, "procs=1") {
    struct pair pair = pipe_pair();
    gort_reader *r = gort_reader_new(pair.near, 0);
    const char *piece;
    write_text(pair.far, "ab:cd");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_reader_peek(r, 1, &piece, GORT_NO_WAIT), 5);
    ((char *)piece)[3] = '\n';
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_NO_WAIT), -EAGAIN);

    CHECK_EQ(gort_reader_take(r, 1, &piece, GORT_NO_WAIT), 1);
    write_text(pair.far, "\ne:f");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_NO_WAIT), 5);
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_reader_until(r, ':', &piece, GORT_NO_WAIT),
             2); /* another delimiter starts anew */
    gort_reader_free(r);
    close_pair(pair);
}
