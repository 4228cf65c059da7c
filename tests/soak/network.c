/* network.c: sockets, all on loopback. */
#include "soak.h"

#include <sys/socket.h>
#include <unistd.h>

enum { CHUNK = 8192 };

struct server server_open(const char *network) {
    struct server server = {.listener = gort_listen(network, "127.0.0.1:0")};
    gort_addr address;
    CHECK_GE(server.listener, 0);
    CHECK_EQ(gort_local_addr(server.listener, &address), 0);
    CHECK_GT(gort_addr_format(&address, server.address, sizeof server.address), 0);
    return server;
}

/* Retries after a deadline now and then, so that timers race with readiness. */
static ssize_t read_some(gort_fd fd, void *buffer, size_t size, struct test_random *random) {
    ssize_t count;
    do {
        count = gort_read(fd, buffer, size,
                          one_in(random, 4) ? gort_after(a_moment(random)) : GORT_FOREVER);
    } while (count == -ETIMEDOUT);
    return count;
}

/* ---- Streams ---- */

struct stream {
    gort_fd fd;
    size_t size;
    uint64_t key;
};

static unsigned char byte_at(const struct stream *stream, size_t offset) {
    return (unsigned char)(stream->key + offset + offset / 251);
}

static void accept_and_echo(void *shared, struct test_random *random) {
    gort_fd fd = gort_accept(((struct server *)shared)->listener, GORT_FOREVER);
    CHECK_GE(fd, 0);
    GORT_DEFER_CLOSE(fd);
    char buffer[CHUNK];
    ssize_t count;
    while ((count = read_some(fd, buffer, sizeof buffer, random)) > 0) {
        CHECK_EQ(gort_write(fd, buffer, (size_t)count, NULL, GORT_FOREVER), 0);
    }
    CHECK_EQ(count, -ECONNRESET);
}

static void write_stream(void *shared, struct test_random *random) {
    const struct stream *stream = shared;
    unsigned char buffer[CHUNK];
    for (size_t offset = 0; offset < stream->size; maybe_pause(random)) {
        size_t count = 0;
        for (size_t most = (size_t)between(random, 1, CHUNK);
             count < most && offset < stream->size;) {
            buffer[count++] = byte_at(stream, offset++);
        }
        CHECK_EQ(gort_write(stream->fd, buffer, count, NULL, GORT_FOREVER), 0);
    }
}

static void set_option(gort_fd fd, int option, const void *value, socklen_t size) {
    CHECK_EQ(setsockopt(gort_fd_os(fd), SOL_SOCKET, option, value, size), 0);
}

/* Ends with a reset, so that a long run does not use up the ports in TIME_WAIT. */
static void dial_and_compare(void *shared, struct test_random *random) {
    struct stream stream = {gort_dial("tcp", ((struct server *)shared)->address, GORT_FOREVER),
                            (size_t)1 << between(random, 0, 18), test_random_next(random)};
    CHECK_GE(stream.fd, 0);
    set_option(stream.fd, SO_SNDBUF, &(int){CHUNK}, sizeof(int));
    set_option(stream.fd, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    gort_waitgroup wg = {{0}};
    start_members(&wg, 1, random, write_stream, &stream);
    unsigned char buffer[CHUNK];
    for (size_t offset = 0; offset < stream.size;) {
        ssize_t count = read_some(stream.fd, buffer, (size_t)between(random, 1, CHUNK), random);
        CHECK_GT(count, 0);
        for (ssize_t i = 0; i < count; i++) {
            CHECK_EQ(buffer[i], byte_at(&stream, offset++));
        }
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_close(stream.fd), 0);
}

void echo_streams(struct test_random *random) {
    struct server server = server_open("tcp");
    gort_waitgroup wg = {{0}};
    int count = between(random, 1, 4);
    start_members(&wg, count, random, accept_and_echo, &server);
    start_members(&wg, count - 1, random, dial_and_compare, &server);
    dial_and_compare(&server, random);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_close(server.listener), 0);
}

/* ---- Reads that something else ends ---- */

struct reader {
    gort_fd fd;
    gort_ctx *ctx;
    ssize_t result;
};

static void read_one_byte(void *arg) {
    struct reader *reader = arg;
    gort_ctx_swap(reader->ctx);
    reader->result = gort_read(reader->fd, &(char){0}, 1, GORT_FOREVER);
    gort_ctx_swap(NULL);
}

void interrupt_reads(struct test_random *random) {
    int ends[2];
    CHECK_EQ(one_in(random, 2) ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct reader reader = {gort_fd_adopt(ends[0]), gort_ctx_new(NULL, GORT_FOREVER), 0};
    CHECK(reader.fd >= 0 && reader.ctx != NULL);
    gort_waitgroup wg = {{0}};
    spawn(&wg, read_one_byte, &reader);
    gort_sleep(a_moment(random) / 8);

    ssize_t expected = one_in(random, 3) ? -EBADF : one_in(random, 2) ? -ECANCELED : 1;
    if (expected == -EBADF) {
        CHECK_EQ(gort_close(reader.fd), 0);
    } else if (expected == -ECANCELED) {
        gort_ctx_cancel(reader.ctx);
    } else {
        CHECK_EQ(gort_os_fd_wait(ends[1], GORT_WRITABLE, GORT_FOREVER), GORT_WRITABLE);
        CHECK_EQ(write(ends[1], "x", 1), 1);
    }
    gort_waitgroup_wait(&wg);
    CHECK_EQ(reader.result, expected);
    CHECK_EQ(gort_close(reader.fd), expected == -EBADF ? -EBADF : 0);
    CHECK_EQ(close(ends[1]), 0);
    gort_ctx_release(reader.ctx);
}

/* ---- Datagrams: one at a time, so that none is dropped ---- */

static void answer_datagrams(void *shared, struct test_random *random) {
    gort_fd fd = ((struct server *)shared)->listener;
    uint64_t value = 0;
    gort_addr from;
    ssize_t count;
    while ((count = gort_recvfrom(fd, &value, sizeof value, &from, GORT_FOREVER)) > 0) {
        value = scramble(value);
        maybe_pause(random);
        CHECK_EQ(gort_sendto(fd, &value, sizeof value, &from, GORT_FOREVER), 0);
    }
    CHECK_EQ(count, -EBADF);
}

void exchange_datagrams(struct test_random *random) {
    struct server server = server_open("udp");
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 3), random, answer_datagrams, &server);
    gort_fd fd = gort_dial("udp", server.address, GORT_FOREVER);
    CHECK_GE(fd, 0);
    for (int i = between(random, 1, 50); i > 0; i--) {
        uint64_t value = test_random_next(random);
        uint64_t answer = 0;
        CHECK_EQ(gort_write(fd, &value, sizeof value, NULL, GORT_FOREVER), 0);
        CHECK_EQ(read_some(fd, &answer, sizeof answer, random), sizeof answer);
        CHECK_EQ(answer, scramble(value));
    }
    CHECK_EQ(gort_close(fd), 0);
    CHECK_EQ(gort_close(server.listener), 0);
    gort_waitgroup_wait(&wg);
}
