/* services.c: writers, readers and servers, and what a close delivers. All on loopback. */
#include "soak.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- A server that answers each number with its scramble ---- */

/* Returns the line's length, or what the reader gave instead. */
static ssize_t read_number(gort_reader *input, uint64_t *number, gort_time deadline) {
    const char *line = NULL;
    ssize_t size = gort_reader_until(input, '\n', &line, deadline);
    *number = size > 0 ? strtoull(line, NULL, 10) : 0;
    return size;
}

static bool await_request(gort_reader *input, gort_ctx *draining) {
    GORT_WITH_CONTEXT(draining);
    const char *next = NULL;
    return gort_reader_peek(input, 1, &next, GORT_FOREVER) > 0;
}

static void answer_numbers(gort_fd conn, gort_ctx *draining, void *unused) {
    (void)unused;
    gort_reader *input = gort_reader_new(conn, 0);
    GORT_DEFER_FREE(input);
    gort_writer *output = gort_writer_new(conn, 256);
    GORT_DEFER_FREE(output);
    CHECK(input && output);
    for (uint64_t number = 0; await_request(input, draining);) {
        CHECK_GT(read_number(input, &number, GORT_FOREVER), 0);
        CHECK_EQ(gort_writer_printf(output, GORT_FOREVER, "%" PRIu64 "\n", scramble(number)), 0);
    }
}

/* Sends requests in bursts, and flushes none of them. */
static void ask_numbers(gort_fd fd, struct test_random *random) {
    gort_reader *input = gort_reader_new(fd, 0);
    GORT_DEFER_FREE(input);
    gort_writer *output = gort_writer_new(fd, 0);
    CHECK(input && output);
    for (int bursts = between(random, 1, 20); bursts > 0; bursts--) {
        uint64_t first = test_random_next(random);
        uint64_t count = (uint64_t)1 << between(random, 0, 6);
        for (uint64_t i = 0; i < count; i++) {
            CHECK_EQ(gort_writer_printf(output, GORT_FOREVER, "%" PRIu64 "\n", first + i), 0);
            maybe_pause(random);
        }
        for (uint64_t i = 0, answer = 0; i < count; i++) {
            CHECK_GT(read_number(input, &answer, GORT_FOREVER), 0);
            CHECK_EQ(answer, scramble(first + i));
        }
    }
    CHECK_EQ(gort_writer_close(output, GORT_FOREVER), 0);
}

/* So that a long run does not use up the ports in TIME_WAIT. */
static void close_with_a_reset(gort_fd fd) {
    struct linger none = {.l_onoff = 1};
    CHECK_EQ(setsockopt(gort_fd_os(fd), SOL_SOCKET, SO_LINGER, &none, sizeof none), 0);
    CHECK_EQ(gort_close(fd), 0);
}

static gort_fd dial(const struct server *server) {
    gort_fd fd = gort_dial("tcp", server->address, GORT_FOREVER);
    CHECK_GE(fd, 0);
    return fd;
}

static void be_a_client(void *server, struct test_random *random) {
    gort_fd fd = dial(server);
    ask_numbers(fd, random);
    close_with_a_reset(fd);
}

/* There are often more clients than the server's limit. The last is idle when the server stops. */
void serve_lines(struct test_random *random) {
    struct server place = server_open("tcp");
    gort_attr attr = {.flags = one_in(random, 2) ? GORT_PRIVATE_STACK : 0};
    size_t limit = (size_t)between(random, 0, 3);
    gort_server *server = NULL;
    CHECK_EQ(gort_server_start(&server, place.listener, limit, &attr, answer_numbers, NULL), 0);
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 0, 5), random, be_a_client, &place);
    gort_waitgroup_wait(&wg);

    gort_fd last = dial(&place);
    ask_numbers(last, random);
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
    CHECK_EQ(gort_read(last, &(char){0}, 1, GORT_FOREVER), 0);
    close_with_a_reset(last);
}

/* ---- One writer among many, to a reader that is sometimes slow ---- */

struct journal {
    gort_writer *output;
    gort_fd source;
    _Atomic uint64_t balance;
};

/* A write that gives up must have taken nothing. */
static void write_entries(void *shared, struct test_random *random) {
    struct journal *journal = shared;
    for (int i = 1 << between(random, 0, 9); i > 0; i--) {
        uint64_t number = test_random_next(random);
        gort_time deadline = one_in(random, 4) ? gort_after(a_moment(random) / 8) : GORT_FOREVER;
        int result = gort_writer_printf(journal->output, deadline, "%" PRIu64 "\n", number);
        CHECK(result == 0 || result == -ETIMEDOUT);
        journal->balance += result == 0 ? scramble(number) : 0;
        if (one_in(random, 64)) {
            CHECK_EQ(gort_writer_flush(journal->output, GORT_FOREVER), 0);
        }
        maybe_pause(random);
    }
}

/* A read that times out within a line must lose none of it. */
static void read_entries(void *shared, struct test_random *random) {
    struct journal *journal = shared;
    gort_reader *input = gort_reader_new(journal->source, 0);
    GORT_DEFER_FREE(input);
    CHECK(input != NULL);
    for (ssize_t size = 1; size != 0; maybe_pause(random)) {
        uint64_t number = 0;
        size = read_number(input, &number,
                           one_in(random, 4) ? gort_after(a_moment(random) / 8) : GORT_FOREVER);
        CHECK(size >= 0 || size == -ETIMEDOUT);
        journal->balance -= size > 0 ? scramble(number) : 0;
    }
}

void share_a_writer(struct test_random *random) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    CHECK_EQ(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)), 0);
    gort_fd sink = gort_fd_adopt(ends[1]);
    struct journal journal = {gort_writer_new(sink, (size_t)32 << between(random, 0, 11)),
                              gort_fd_adopt(ends[0]), 0};
    CHECK(sink >= 0 && journal.source >= 0 && journal.output);
    gort_waitgroup readers = {{0}};
    gort_waitgroup writers = {{0}};
    start_members(&readers, 1, random, read_entries, &journal);
    start_members(&writers, between(random, 0, 8), random, write_entries, &journal);
    write_entries(&journal, random);
    gort_waitgroup_wait(&writers);
    CHECK_EQ(gort_writer_close(journal.output, GORT_FOREVER), 0);
    CHECK_EQ(gort_close(sink), 0);
    gort_waitgroup_wait(&readers);
    CHECK_EQ(journal.balance, 0);
    CHECK_EQ(gort_close(journal.source), 0);
}

/* ---- A close that a bare close(2) would turn into a reset, losing the output ---- */

enum { BLOCK = 4096 };

struct answer {
    gort_fd listener;
    int blocks;
};

static void answer_without_reading(void *shared, struct test_random *random) {
    static const char block[BLOCK];
    const struct answer *answer = shared;
    gort_fd fd = gort_accept(answer->listener, GORT_FOREVER);
    CHECK_EQ(gort_fd_wait(fd, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    for (int i = 0; i < answer->blocks; i++) {
        CHECK_EQ(gort_write(fd, block, sizeof block, NULL, GORT_FOREVER), 0);
    }
    maybe_pause(random);
    CHECK_EQ(gort_close(fd), 0);
}

void close_with_input_unread(struct test_random *random) {
    struct server server = server_open("tcp");
    struct answer answer = {server.listener, 1 << between(random, 0, 8)};
    gort_waitgroup wg = {{0}};
    start_members(&wg, 1, random, answer_without_reading, &answer);
    gort_fd fd = dial(&server);
    CHECK_EQ(gort_write(fd, "unread", 6, NULL, GORT_FOREVER), 0);
    gort_sleep(a_moment(random));
    char buffer[BLOCK];
    for (ssize_t left = (ssize_t)answer.blocks * BLOCK, count = 0; left > 0; left -= count) {
        count = gort_read(fd, buffer, sizeof buffer, GORT_FOREVER);
        CHECK_GT(count, 0);
    }
    close_with_a_reset(fd);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_close(server.listener), 0);
}
