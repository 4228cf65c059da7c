/* The buffered reader, on real descriptors. tests/fuzz/reader.c compares it with a model. */
#include "../io/net.h"

#include <stdlib.h>

static gort_reader *reader_of(gort_fd fd, size_t limit) {
    gort_reader *r = gort_reader_new(fd, limit);
    CHECK(r != NULL);
    return r;
}

static void expect_line(gort_reader *r, const char *line) {
    const char *piece;
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), strlen(line));
    CHECK_STR(piece, line);
}

static void expect_bytes(gort_reader *r, size_t size, const char *bytes) {
    const char *piece;
    CHECK_EQ(gort_reader_take(r, size, &piece, GORT_FOREVER), strlen(bytes));
    CHECK_STR(piece, bytes);
}

TEST(pieces_come_in_order_up_to_the_end) {
    struct pair pair = tcp_pair();
    gort_reader *r = reader_of(pair.near, 0);
    write_text(pair.far, "one\n\n12345two\nlast");
    expect_line(r, "one\n");
    expect_line(r, "\n");
    const char *piece;
    CHECK_GE(gort_reader_peek(r, 3, &piece, GORT_FOREVER), 3);
    CHECK_EQ(memcmp(piece, "123", 3), 0);
    expect_bytes(r, 0, "");
    expect_bytes(r, 5, "12345");
    expect_line(r, "two\n");
    CHECK_EQ(gort_close_write(pair.far), 0);
    expect_line(r, "last");
    expect_line(r, "");
    expect_bytes(r, 5, "");
    gort_reader_free(r);
    close_pair(pair);
}

/* What does not fit in a read's buffer would be lost, not left for the next read. */
TEST(no_part_of_a_datagram_is_lost) {
    static char lines[60000];
    for (size_t i = 0; i < sizeof lines; i++) {
        lines[i] = "abc\n"[i % 4];
    }
    const size_t sizes[] = {5, 4095, 4097, 3, 9001, sizeof lines - 17201};
    for (size_t limit = 4; limit < 100000; limit *= 11) {
        struct pair pair = unix_pair(limit == 4 ? SOCK_SEQPACKET : SOCK_DGRAM);
        gort_reader *r = reader_of(pair.near, limit);
        size_t sent = 0;
        for (size_t i = 0; i < COUNT_OF(sizes); sent += sizes[i++]) {
            CHECK_EQ(gort_write(pair.far, lines + sent, sizes[i], NULL, GORT_FOREVER), 0);
        }
        const char *piece;
        for (; sent > 0; sent -= 4) {
            CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_NO_WAIT), 4);
            CHECK_STR(piece, "abc\n");
            if (sent == 20000) { /* a failed call cuts the buffer down to what it holds */
                be_cancelled_soon();
                WAIT_UNTIL(gort_ctx_error(gort_ctx_current()) != 0);
                CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -ECANCELED);
                leave_context();
            }
        }
        CHECK_EQ(gort_reader_until(r, '\n', &piece, gort_after(BRIEFLY)), -ETIMEDOUT);
        gort_reader_free(r);
        close_pair(pair);
    }
}

TEST(a_wait_that_fails_keeps_what_it_had_read) {
    struct pair pair = pipe_pair();
    gort_reader *r = reader_of(pair.near, 0);
    const char *piece;
    write_text(pair.far, "a");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, gort_after(BRIEFLY)), -ETIMEDOUT);
    write_text(pair.far, "b");
    CHECK_EQ(gort_reader_take(r, 3, &piece, GORT_NO_WAIT), -EAGAIN);
    write_text(pair.far, "c");
    be_cancelled_soon();
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -ECANCELED);
    leave_context();
    write_text(pair.far, "\nrest");
    expect_line(r, "abc\n");
    close_pair(pair);
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -EBADF);
    expect_bytes(r, 4, "rest");
    gort_reader_free(r);
}

TEST(an_ended_context_wins_over_a_line_that_is_held) {
    struct pair pair = pipe_pair();
    gort_reader *r = reader_of(pair.near, 0);
    write_text(pair.far, "1\n2\n3\n");
    expect_line(r, "1\n");
    be_cancelled_soon();
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
    const char *piece;
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_NO_WAIT), 2);
    leave_context();
    expect_line(r, "3\n");
    gort_reader_free(r);
    close_pair(pair);
}

TEST(a_line_over_the_limit_is_refused_and_can_still_be_read) {
    struct pair pair = pipe_pair();
    gort_reader *r = reader_of(pair.near, 4);
    const char *piece;
    write_text(pair.far, "123\n1234\nabcd");
    expect_line(r, "123\n");
    for (int again = 0; again < 2; again++) {
        CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -EMSGSIZE);
    }
    CHECK_EQ(gort_reader_take(r, 5, &piece, GORT_FOREVER), -EMSGSIZE);
    expect_bytes(r, 4, "1234");
    expect_line(r, "\n");
    CHECK_EQ(gort_close(pair.far), 0);
    expect_line(r, "abcd");
    gort_reader_free(r);
    CHECK_EQ(gort_close(pair.near), 0);
}

enum { DEFAULT_LIMIT = 64 << 10 };

static void write_two_long_lines(void *fd) {
    static char text[2 * DEFAULT_LIMIT + 1];
    memset(text, 'x', sizeof text);
    text[DEFAULT_LIMIT - 1] = text[sizeof text - 1] = '\n';
    CHECK_EQ(gort_write(*(gort_fd *)fd, text, sizeof text, NULL, GORT_FOREVER), 0);
}

TEST(the_default_limit_is_64_kib) {
    struct pair pair = pipe_pair();
    gort_reader *r = reader_of(pair.near, 0);
    gort_waitgroup wg = {0};
    spawn(&wg, write_two_long_lines, &pair.far);
    const char *piece;
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), DEFAULT_LIMIT);
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -EMSGSIZE);
    gort_waitgroup_wait(&wg);
    gort_reader_free(r);
    close_pair(pair);
}

static ssize_t endless_lines(void *reads, void *buf, size_t size, gort_time deadline) {
    (void)deadline;
    ++*(int *)reads;
    memset(buf, '\n', size);
    return (ssize_t)size;
}

/* 4, 8, 16 and 32 KiB, and then 64 KiB at a time, even if the limit is far higher. */
TEST(reads_grow_while_the_input_keeps_up, "procs=1") {
    int reads = 0;
    gort_reader *r = gort_reader_new_with(endless_lines, &reads, SIZE_MAX);
    const char *piece;
    for (int kib = 0; kib < 60 + 10 * 64; kib++) {
        CHECK_EQ(gort_reader_take(r, 1024, &piece, GORT_FOREVER), 1024);
    }
    CHECK_EQ(reads, 4 + 10);
    gort_reader_free(r);
    gort_reader_free(NULL);
    CHECK(gort_reader_new_with(NULL, NULL, 0) == NULL);
}
