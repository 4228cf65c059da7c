/* proxy: relays TCP connections to another server, and can speak TLS to its own clients.
 *
 *     proxy UPSTREAM [ADDRESS [CERTIFICATE.pem KEY.pem]]
 *     proxy 127.0.0.1:8080 127.0.0.1:8443 cert.pem key.pem
 *
 * Each direction has a goroutine. When one reaches its end it passes that on, and the other carries
 * on: a client may finish sending and then wait for the answer. When one fails, both stop.
 * A direction that is idle holds no buffer. On SIGTERM, connections have a second to finish. */
#include "server.h"

#include <gort-tls.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

#define SETUP_TIMEOUT (10 * GORT_SECOND) /* for the handshake and the dial together */
#define WRITE_TIMEOUT (60 * GORT_SECOND)

struct settings {
    const char *upstream;
    SSL_CTX *tls; /* NULL for plain TCP */
};

struct stream {
    gort_fd fd;
    gort_tls *tls; /* NULL for plain TCP */
};

struct direction {
    struct stream from, to;
};

static int copy(void *arg) {
    struct stream from = ((struct direction *)arg)->from, to = ((struct direction *)arg)->to;
    gort_reader *input = from.tls ? gort_tls_reader_new(from.tls, 0) : gort_reader_new(from.fd, 0);
    GORT_DEFER_FREE(input);
    gort_writer *output = to.tls ? gort_tls_writer_new(to.tls, 0) : gort_writer_new(to.fd, 0);
    GORT_DEFER_FREE(output);
    int error = input && output ? 0 : -ENOMEM;
    const char *data;
    for (ssize_t got; !error && (got = gort_reader_peek(input, 1, &data, GORT_FOREVER)) != 0;) {
        if (got < 0)
            return (int)got;
        gort_reader_take(input, (size_t)got, &data, GORT_NO_WAIT);
        error = gort_writer_write(output, data, (size_t)got, gort_after(WRITE_TIMEOUT));
    }
    gort_time deadline = gort_after(WRITE_TIMEOUT);
    if (!error && !(error = gort_writer_flush(output, deadline)))
        error = to.tls ? gort_tls_close_write(to.tls, deadline) : gort_close_write(to.fd);
    /* One that has hung up may have answered first. The other direction passes that on. */
    return error == -EPIPE || error == -ECONNRESET || error == -ENOTCONN ? 0 : error;
}

static int relay(struct stream client, struct stream upstream) {
    struct direction up = {client, upstream};
    struct direction down = {upstream, client};
    gort_group *group = gort_group_new(gort_ctx_current(), 0);
    if (!group)
        return -ENOMEM;
    if (gort_group_go(group, copy, &up) < 0 || gort_group_go(group, copy, &down) < 0)
        gort_ctx_cancel(gort_group_ctx(group));
    return gort_group_join(group);
}

static void complain(const char *about, int error, gort_tls *tls) {
    const char *reason = tls ? gort_tls_error(tls) : NULL;
    if (error < 0 && error != -ECANCELED)
        fprintf(stderr, "%s: %s\n", about, reason ? reason : strerror(-error));
}

static void handle(gort_fd fd, gort_ctx *draining, void *arg) {
    (void)draining; /* it cannot tell where one request ends and the next begins */
    const struct settings *settings = arg;
    gort_time deadline = gort_after(SETUP_TIMEOUT);
    struct stream client = {fd, NULL};
    int error = settings->tls ? gort_tls_server(&client.tls, fd, settings->tls) : 0;
    GORT_DEFER_FREE(client.tls);
    if (client.tls)
        error = gort_tls_handshake(client.tls, deadline);
    if (error) {
        complain("handshake", error, client.tls);
        return;
    }

    struct stream upstream = {gort_dial("tcp", settings->upstream, deadline), NULL};
    if (upstream.fd < 0) {
        complain(settings->upstream, (int)upstream.fd, NULL);
        return;
    }
    GORT_DEFER_CLOSE(upstream.fd);
    complain("relay", relay(client, upstream), client.tls);
}

static SSL_CTX *load_identity(const char *certificate, const char *key) {
    SSL_CTX *ctx = SSL_CTX_new(TLS_server_method());
    if (ctx && SSL_CTX_use_certificate_chain_file(ctx, certificate) &&
        SSL_CTX_use_PrivateKey_file(ctx, key, SSL_FILETYPE_PEM) && SSL_CTX_check_private_key(ctx))
        return ctx;
    fprintf(stderr, "cannot use %s and %s:\n", certificate, key);
    ERR_print_errors_fp(stderr); /* no park since the failure, so this is still its thread */
    SSL_CTX_free(ctx);
    return NULL;
}

static int run(int argc, char **argv) {
    if ((argc != 2 && argc != 3 && argc != 5) || argv[1][0] == '-') {
        fputs("usage: proxy UPSTREAM [ADDRESS [CERTIFICATE.pem KEY.pem]]\n"
              "The default address is 127.0.0.1:8000.\n",
              stderr);
        return 2;
    }
    struct settings settings = {argv[1], argc == 5 ? load_identity(argv[3], argv[4]) : NULL};
    if (argc == 5 && !settings.tls)
        return 1;
    int status = serve(argc > 2 ? argv[2] : "127.0.0.1:8000", GORT_SECOND, handle, &settings);
    SSL_CTX_free(settings.tls);
    return status;
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
