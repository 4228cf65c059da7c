/* net.h: connections on loopback, and calls that are left waiting. */
#ifndef TEST_NET_H
#define TEST_NET_H

#include "go.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct listener {
    gort_fd fd;
    char address[128];
};

struct pair {
    gort_fd near, far;
};

static inline gort_fd opened(gort_fd fd) {
    CHECK_GE(fd, 0);
    return fd;
}

static inline struct listener listen_at(const char *network, const char *address) {
    struct listener listener = {.fd = opened(gort_listen(network, address))};
    gort_addr bound;
    CHECK_EQ(gort_local_addr(listener.fd, &bound), 0);
    CHECK_GT(gort_addr_format(&bound, listener.address, sizeof listener.address), 0);
    return listener;
}

static inline struct listener listen_on_loopback(void) {
    return listen_at("tcp", "127.0.0.1:0");
}

static inline const char *port_of(const struct listener *listener) {
    return strrchr(listener->address, ':');
}

static inline struct pair connect_to(const struct listener *listener, const char *network,
                                     const char *address) {
    gort_fd near = opened(gort_dial(network, address, GORT_FOREVER));
    return (struct pair){near, opened(gort_accept(listener->fd, GORT_FOREVER))};
}

static inline struct pair tcp_pair(void) {
    struct listener listener = listen_on_loopback();
    struct pair pair = connect_to(&listener, "tcp", listener.address);
    CHECK_EQ(gort_close(listener.fd), 0);
    return pair;
}

static inline struct pair unix_pair(int type) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, type, 0, ends), 0);
    return (struct pair){opened(gort_fd_adopt(ends[0])), opened(gort_fd_adopt(ends[1]))};
}

/* `near` is the end to read. */
static inline struct pair pipe_pair(void) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    return (struct pair){opened(gort_fd_adopt(ends[0])), opened(gort_fd_adopt(ends[1]))};
}

static inline void close_pair(struct pair pair) {
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(gort_close(pair.far), 0);
}

static inline void reset(gort_fd fd) {
    struct linger none = {.l_onoff = 1, .l_linger = 0};
    CHECK_EQ(setsockopt(gort_fd_os(fd), SOL_SOCKET, SO_LINGER, &none, sizeof none), 0);
    CHECK_EQ(gort_close(fd), 0);
}

static inline void write_text(gort_fd fd, const char *text) {
    CHECK_EQ(gort_write(fd, text, strlen(text), NULL, GORT_FOREVER), 0);
}

static inline void read_exactly(gort_fd fd, void *buffer, size_t size) {
    for (size_t filled = 0; filled < size;) {
        ssize_t got = gort_read(fd, (char *)buffer + filled, size - filled, GORT_FOREVER);
        CHECK_GT(got, 0);
        filled += (size_t)got;
    }
}

static inline void expect_text(gort_fd fd, const char *text) {
    char buffer[64] = {0};
    read_exactly(fd, buffer, strlen(text));
    CHECK_STR(buffer, text);
}

static inline ssize_t read_byte(gort_fd fd, gort_time deadline) {
    char byte;
    return gort_read(fd, &byte, 1, deadline);
}

/* Writes until no more fits. */
static inline void fill(gort_fd fd) {
    static const char zeros[1 << 16];
    int result;
    while ((result = gort_write(fd, zeros, sizeof zeros, NULL, GORT_NO_WAIT)) == 0) {
    }
    CHECK_EQ(result, -EAGAIN);
}

/* An address at which connecting neither succeeds nor fails, as its queue is full. */
static inline struct listener unanswering_listener(void) {
    struct listener listener = listen_on_loopback();
    CHECK_EQ(listen(gort_fd_os(listener.fd), 0), 0);
    opened(gort_dial("tcp", listener.address, GORT_FOREVER));
    CHECK_EQ(gort_fd_wait(listener.fd, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    return listener;
}

/* A leak checker needs descriptors at the exit. */
static inline void allow_more_descriptors(void) {
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}), 0);
}

/* Leaves no descriptor free. Returns one that can be closed to make room. */
static inline int use_up_descriptors(void) {
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}), 0);
    CHECK_EQ(atexit(allow_more_descriptors), 0);
    int last = -1;
    for (int tries = 0; tries < 3; tries++) { /* the monitor may have one open for a moment */
        for (int fd; (fd = dup(STDERR_FILENO)) >= 0;) {
            last = fd;
        }
        let_others_park();
    }
    return last;
}

/* Puts the caller under a context that is about to end. */
static inline void be_cancelled_soon(void) {
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(BRIEFLY));
    CHECK(ctx != NULL);
    gort_ctx_release(gort_ctx_swap(ctx));
}

static inline void leave_context(void) {
    gort_ctx_release(gort_ctx_swap(NULL));
}

#endif
