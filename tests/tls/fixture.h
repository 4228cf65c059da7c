/* fixture.h: certificates made on the spot, and TLS connections over loopback. */
#ifndef TLS_FIXTURE_H
#define TLS_FIXTURE_H

#include "go.h"

#include <gort-tls.h>
#include <openssl/ssl.h>

/* A server with a self-signed certificate for localhost, 127.0.0.1 and two wildcards, and a client
 * that trusts it. Neither sets a verify mode. */
struct identity {
    SSL_CTX *server, *client;
};
struct identity identity_new(void);
/* The same with other alternative names, or none. The Common Name is always common.test. */
struct identity identity_named(const char *alternative_names);
void identity_free(struct identity identity);

struct end {
    gort_fd fd;
    gort_tls *tls;
};
struct pair {
    struct end client, server;
};

/* Connects two ends, with small socket buffers and no handshake yet. */
struct pair pair_new(SSL_CTX *server, SSL_CTX *client, const char *host);
void pair_free(struct pair pair);

/* Makes the close of `fd` reset the connection. */
void abort_on_close(gort_fd fd);

/* Runs both ends' handshakes. Returns the client's result, and stores the server's. */
int pair_handshake(struct pair pair, int *server_result);

/* A pair, with an identity of its own, whose handshake has succeeded. */
struct pair pair_established(void);

/* Writes a short text at one end and checks that it comes out of the other. */
void check_delivery(struct end from, struct end to, const char *text);

#endif
