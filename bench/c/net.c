/* net.c: TCP on loopback. The twin of ../go/net.go. */
#include "support.h"
#include "workloads.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- echo ---- */

enum { CONNECTIONS = 100, MESSAGE_SIZE = 64 };

struct client {
    gort_fd conn;
    int64_t first, rounds;
};

static void read_full(gort_fd conn, char *buffer, size_t size) {
    for (size_t filled = 0; filled < size;) {
        int64_t got = MUST(gort_read(conn, buffer + filled, size - filled, GORT_FOREVER));
        if (got == 0)
            fail("echo: the connection ended early");
        filled += (size_t)got;
    }
}

static void make_round_trips(void *arg) {
    const struct client *client = arg;
    char out[MESSAGE_SIZE] = {0};
    char in[MESSAGE_SIZE];
    for (int64_t stamp = client->first; stamp < client->first + client->rounds; stamp++) {
        memcpy(out, &stamp, sizeof stamp);
        MUST(gort_write(client->conn, out, sizeof out, NULL, GORT_FOREVER));
        read_full(client->conn, in, sizeof in);
        check(memcmp(in, out, sizeof in) == 0, true);
    }
}

double bench_echo(int64_t n) {
    int64_t each = share(n, CONNECTIONS);
    gort_fd listener = MUST(gort_listen("tcp", "127.0.0.1:0"));
    gort_addr bound;
    char address[64];
    MUST(gort_local_addr(listener, &bound));
    MUST(gort_addr_format(&bound, address, sizeof address));
    struct client clients[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++) {
        clients[i] = (struct client){MUST(gort_dial("tcp", address, GORT_FOREVER)), i * each, each};
        gort_fd server = MUST(gort_accept(listener, GORT_FOREVER));
        MUST(gort_go_copy(echo_back, &server, sizeof server));
    }

    gort_waitgroup wg = {0};
    gort_time start = gort_now();
    for (int i = 0; i < CONNECTIONS; i++)
        MUST(gort_waitgroup_go(&wg, make_round_trips, &clients[i]));
    gort_waitgroup_wait(&wg);
    gort_duration elapsed = gort_since(start);
    for (int i = 0; i < CONNECTIONS; i++)
        gort_close(clients[i].conn);
    gort_close(listener);
    return ns_per(elapsed, CONNECTIONS * each);
}

/* ---- httpd ---- */

static const char empty_line[] = "\r\n\r\n";
static const char reply[] =
    "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world\n";

static void answer_requests(gort_fd conn) {
    char buffer[4096];
    for (size_t used = 0; used < sizeof buffer;) {
        ssize_t got = gort_read(conn, buffer + used, sizeof buffer - used, GORT_FOREVER);
        if (got <= 0)
            return;
        const char *pending = buffer;
        const char *end = buffer + used + got;
        for (;;) {
            const char *blank =
                memmem(pending, (size_t)(end - pending), empty_line, sizeof empty_line - 1);
            if (!blank)
                break;
            if (gort_write(conn, reply, sizeof reply - 1, NULL, GORT_FOREVER) < 0)
                return;
            pending = blank + sizeof empty_line - 1;
        }
        used = (size_t)(end - pending);
        memmove(buffer, pending, used);
    }
}

static void respond(void *arg) {
    gort_fd conn = *(const gort_fd *)arg;
    answer_requests(conn);
    gort_close(conn);
}

void bench_httpd(int64_t port) {
    char address[64];
    snprintf(address, sizeof address, "127.0.0.1:%" PRId64, port);
    gort_fd listener = MUST(gort_listen("tcp", address));
    for (;;) {
        gort_fd conn = MUST(gort_accept(listener, GORT_FOREVER));
        MUST(gort_go_copy(respond, &conn, sizeof conn));
    }
}
