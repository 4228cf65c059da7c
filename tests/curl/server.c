#include "server.h"

#include <gort-tls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PERIOD = 251, CHUNK = 32 * PERIOD };

struct connection {
    struct server *server;
    gort_fd fd;
    gort_tls *tls;
};

static bool put(const struct connection *conn, const void *bytes, size_t size) {
    return (conn->tls ? gort_tls_write(conn->tls, bytes, size, NULL, GORT_FOREVER)
                      : gort_write(conn->fd, bytes, size, NULL, GORT_FOREVER)) == 0;
}

static bool put_head(const struct connection *conn, const char *status, size_t size) {
    char head[128];
    snprintf(head, sizeof head, "HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n", status, size);
    return put(conn, head, strlen(head));
}

static bool put_pattern(const struct connection *conn, size_t size) {
    unsigned char chunk[CHUNK];
    for (size_t i = 0; i < CHUNK; i++) {
        chunk[i] = (unsigned char)(i % PERIOD);
    }
    bool ok = put_head(conn, "200 OK", size);
    for (size_t sent = 0; ok && sent < size; sent += CHUNK) {
        ok = put(conn, chunk, size - sent < CHUNK ? size - sent : CHUNK);
    }
    return ok;
}

static bool take_line(gort_reader *reader, char line[128]) {
    const char *piece;
    ssize_t size = gort_reader_until(reader, '\n', &piece, GORT_FOREVER);
    return size > 2 && snprintf(line, 128, "%.*s", (int)size, piece) > 0;
}

static bool answer(const struct connection *conn, gort_reader *reader) {
    char request[128];
    char header[128];
    size_t size = 0;
    if (!take_line(reader, request)) {
        return false;
    }
    while (take_line(reader, header)) {
        size = strncmp(header, "Content-Length:", 15) == 0 ? strtoul(header + 15, NULL, 10) : size;
    }
    const char *bytes = strstr(request, " /bytes/");
    if (bytes || strstr(request, " /endless ")) {
        return put_pattern(conn, bytes ? strtoul(bytes + 8, NULL, 10) : (size_t)1 << 50);
    }
    if (strstr(request, " /echo ")) {
        return gort_reader_take(reader, size, &bytes, GORT_FOREVER) == (ssize_t)size &&
               put_head(conn, "200 OK", size) && put(conn, bytes, size);
    }
    if (strstr(request, " /gate ")) {
        conn->server->at_gate++;
        return gort_chan_recv(conn->server->gate, NULL) == -EPIPE && put_pattern(conn, 1);
    }
    if (strstr(request, " /last ")) {
        put_head(conn, "200 OK\r\nConnection: close", 0);
        gort_chan_recv(conn->server->gate, NULL);
        return false;
    }
    if (strstr(request, " /moved ")) {
        return put_head(conn, "302 Found\r\nLocation: /bytes/3", 0);
    }
    put_head(conn, "200 OK", 10);
    return false;
}

static int converse(void *arg) {
    struct connection *conn = arg;
    SSL_CTX *tls = conn->server->tls;
    CHECK(!tls || gort_tls_server(&conn->tls, conn->fd, tls) == 0);
    gort_reader *reader =
        tls ? gort_tls_reader_new(conn->tls, 0) : gort_reader_new(conn->fd, 16 << 20);
    while (answer(conn, reader)) {
    }
    gort_reader_free(reader);
    gort_tls_free(conn->tls);
    gort_close(conn->fd);
    conn->server->open--;
    return 0;
}

static int accept_all(void *arg) {
    struct server *server = arg;
    const gort_attr attr = {.arg_size = sizeof(struct connection)};
    for (gort_fd fd; (fd = gort_accept(server->listener, GORT_FOREVER)) != -ECANCELED;) {
        CHECK_GE(fd, 0);
        server->accepted++;
        server->open++;
        struct connection conn = {server, fd, NULL};
        CHECK_EQ(gort_group_go_with(server->group, &attr, converse, &conn, GORT_FOREVER), 0);
    }
    return 0;
}

void server_start(struct server *server) {
    gort_addr bound;
    server->listener = gort_listen("tcp", "127.0.0.1:0");
    CHECK_EQ(gort_local_addr(server->listener, &bound), 0);
    CHECK_GT(gort_addr_format(&bound, server->address, sizeof server->address), 0);
    server->gate = gort_chan_new(0, 0);
    server->group = gort_group_new(NULL, 0);
    CHECK_EQ(gort_group_go(server->group, accept_all, server), 0);
}

void server_stop(struct server *server) {
    gort_ctx_cancel(gort_group_ctx(server->group));
    CHECK_EQ(gort_group_join(server->group), 0);
    CHECK_EQ(gort_close(server->listener), 0);
    gort_chan_release(server->gate);
}
