/* The load for a TLS server at $BENCH_PORT: N small requests on each connection, one at a time.
 *
 * A client that did as much as the server would measure itself. So this one encrypts its requests
 * before the clock starts, and decrypts and checks the replies after it has stopped. */
#include "connections.h"

#include <fcntl.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

enum { CONNECTIONS = 100, MOST_RECORD = 256 };

static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";

struct client {
    gort_fd fd;
    SSL *ssl;
    int64_t count;
    char *requests; /* records of one size, which belong to the BIO that `ssl` writes */
    size_t request_size;
    char *replies;
    size_t replies_size;
};

static void expect_reply(SSL *ssl) {
    char got[sizeof REPLY] = "";
    if (SSL_read(ssl, got, sizeof got - 1) <= 0 || strcmp(got, REPLY) != 0)
        fail("a wrong reply");
}

static void encrypt_request(SSL *ssl) {
    if (SSL_write(ssl, request, sizeof request - 1) <= 0)
        fail("cannot send a request");
}

/* The first exchange blocks, and takes the handshake and the tickets out of the way. */
static void prepare(struct client *c, SSL_CTX *ctx, const char *address) {
    c->fd = MUST(gort_dial("tcp", address, GORT_FOREVER));
    int os_fd = gort_fd_os(c->fd), flags = fcntl(os_fd, F_GETFL);
    c->ssl = SSL_new(ctx);
    c->replies = calloc((size_t)c->count, MOST_RECORD);
    if (!c->ssl || !c->replies || fcntl(os_fd, F_SETFL, flags & ~O_NONBLOCK) < 0 ||
        !SSL_set_fd(c->ssl, os_fd) || SSL_connect(c->ssl) <= 0)
        fail("cannot make a TLS connection");
    encrypt_request(c->ssl);
    expect_reply(c->ssl);
    (void)fcntl(os_fd, F_SETFL, flags);

    SSL_set_bio(c->ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    for (int64_t i = 0; i < c->count; i++)
        encrypt_request(c->ssl);
    c->request_size = (size_t)(BIO_get_mem_data(SSL_get_wbio(c->ssl), &c->requests) / c->count);
}

/* A reply is one write, so on loopback it is one read. */
static int exchange_all(void *client) {
    struct client *c = client;
    for (size_t i = 0; i < (size_t)c->count; i++) {
        MUST(gort_write(c->fd, c->requests + i * c->request_size, c->request_size, NULL,
                        GORT_FOREVER));
        c->replies_size +=
            (size_t)MUST(gort_read(c->fd, c->replies + c->replies_size, MOST_RECORD, GORT_FOREVER));
    }
    return 0;
}

static void check_and_free(struct client *c) {
    (void)BIO_write(SSL_get_rbio(c->ssl), c->replies, (int)c->replies_size);
    for (int64_t i = 0; i < c->count; i++)
        expect_reply(c->ssl);
    SSL_free(c->ssl);
    free(c->replies);
    gort_close(c->fd);
}

double bench_requests(int64_t count) {
    const char *port = getenv("BENCH_PORT");
    SSL_CTX *ctx = SSL_CTX_new(TLS_client_method());
    gort_group *group = gort_group_new(NULL, 0);
    if (!port || !ctx || !group)
        fail("BENCH_PORT is not set, or memory is short");
    char address[32];
    (void)snprintf(address, sizeof address, "127.0.0.1:%s", port);
    static struct client clients[CONNECTIONS];
    for (struct client *c = clients; c < clients + CONNECTIONS; c++) {
        c->count = count;
        prepare(c, ctx, address);
    }

    int64_t start = now_ns();
    for (struct client *c = clients; c < clients + CONNECTIONS; c++)
        MUST(gort_group_go(group, exchange_all, c));
    MUST(gort_group_join(group));
    int64_t elapsed = now_ns() - start;

    for (struct client *c = clients; c < clients + CONNECTIONS; c++)
        check_and_free(c);
    SSL_CTX_free(ctx);
    return ns_per(elapsed, count * CONNECTIONS);
}
