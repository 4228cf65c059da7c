/* sockets.c: clients and servers on loopback TCP, in one process. */
#include "workloads.h"

static struct { ALONE gort_addr addr; } acceptor_at;

static int reset_on_close(int fd, const gort_addr *addr, void *unused) {
    (void)addr, (void)unused; /* so that no port is left in TIME_WAIT */
    return setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static gort_fd listen_here(gort_addr *addr) {
    gort_fd listener = gort_listen_with("tcp4", "127.0.0.1:0", reset_on_close, NULL);
    MUST(listener >= 0 && gort_local_addr(listener, addr) == 0);
    return listener;
}

static gort_fd dial(const gort_addr *addr) {
    char text[64];
    gort_addr_format(addr, text, sizeof text);
    gort_fd fd = gort_dial_with("tcp4", text, reset_on_close, NULL, GORT_FOREVER);
    MUST(fd >= 0);
    return fd;
}

static void serve(void *arg) {
    gort_fd fd = (gort_fd)arg;
    char text[64];
    uint64_t r = (uintptr_t)arg;
    for (ssize_t size; (size = gort_read(fd, text, sizeof text, GORT_FOREVER)) > 0;) {
        work(&r, 2 * US);
        gort_write(fd, text, (size_t)size, NULL, GORT_FOREVER);
    }
    gort_close(fd);
}

static void ask(gort_fd fd) {
    char text[64] = "";
    MUST(gort_write(fd, text, 32, NULL, GORT_FOREVER) == 0);
    MUST(gort_read(fd, text, sizeof text, GORT_FOREVER) == 32);
    machine_count(1);
}

static void keep_asking(void *fd) {
    for (;;) {
        ask((gort_fd)fd);
    }
}

static void ask_now_and_then(void *fd) {
    for (uint64_t r = (uintptr_t)fd;; ask((gort_fd)fd)) {
        gort_sleep(200 * US + random_below(&r, 400 * US));
    }
}

static void connect_pairs(int count, gort_fn client) {
    gort_addr addr;
    gort_fd listener = listen_here(&addr), *fds = calloc((size_t)count, sizeof *fds);
    for (int i = 0; i < count; i++) {
        fds[i] = dial(&addr);
        MUST(gort_go(serve, (void *)gort_accept(listener, GORT_FOREVER)) == 0);
    }
    for (int i = 0; i < count; i++) {
        MUST(gort_go(client, (void *)fds[i]) == 0);
    }
}

static void echo(void) {
    connect_pairs(16 * the.procs, keep_asking);
}

static void echo_light(void) {
    connect_pairs(16 * the.procs, ask_now_and_then);
}

static void reconnect(void *unused) {
    gort_addr addr;
    gort_fd listener = listen_here(&addr);
    (void)unused;
    for (;; machine_count(1)) {
        gort_fd client = dial(&addr), server = gort_accept(listener, GORT_FOREVER);
        MUST(server >= 0);
        gort_close(client);
        gort_close(server);
    }
}

static void connections(void) {
    start(4 * the.procs, reconnect);
}

static void accept_all(void *listener) {
    for (;;) {
        gort_fd fd = gort_accept((gort_fd)listener, GORT_FOREVER);
        MUST(fd >= 0 && gort_go(serve, (void *)fd) == 0);
    }
}

static void visit(void *unused) {
    (void)unused;
    for (;;) {
        gort_fd fd = dial(&acceptor_at.addr);
        for (int i = 0; i < 10; i++) {
            ask(fd);
        }
        gort_close(fd);
    }
}

static void acceptor(void) {
    MUST(gort_go(accept_all, (void *)listen_here(&acceptor_at.addr)) == 0);
    start(8 * the.procs, visit);
}

const struct workload socket_workloads[] = {
    {"echo", echo, 10, SCALES, "16 TCP pairs a P, 2 us a message"},
    {"echo-light", echo_light, 10, SCALES, "the same with 400 us between messages, so 30% load"},
    {"connections", connections, 10, SCALES, "4 a P: dial its own listener, accept, close both"},
    {"acceptor", acceptor, 10, SHARES, "one acceptor; 8 clients a P, 10 messages a connection"},
    {0},
};
