/* A server for runner/connections.py, as go/main.go is. It gives one small reply to each request,
 * which ends with an empty line as in HTTP. N is the port. $BENCH_PEM has a certificate and its
 * key. */
#include "connections.h"

#include <gort-tls.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

static void answer_all(gort_reader *input, gort_writer *output) {
    if (!input || !output)
        fail("no memory for a connection");
    const char *line;
    for (ssize_t size; (size = gort_reader_until(input, '\n', &line, GORT_FOREVER)) > 0;)
        if (size == 2 && gort_writer_write(output, REPLY, sizeof REPLY - 1, GORT_FOREVER) < 0)
            break;
    (void)gort_writer_close(output, GORT_FOREVER);
    gort_reader_free(input);
}

static void handle_plain(gort_fd conn, gort_ctx *draining, void *arg) {
    (void)draining, (void)arg;
    answer_all(gort_reader_new(conn, 0), gort_writer_new(conn, 0));
}

static void handle_tls(gort_fd conn, gort_ctx *draining, void *ssl_ctx) {
    (void)draining;
    gort_tls *tls;
    MUST(gort_tls_server(&tls, conn, ssl_ctx));
    answer_all(gort_tls_reader_new(tls, 0), gort_tls_writer_new(tls, 0));
    gort_tls_free(tls);
}

/* Go always chooses this cipher where the processor has AES. The key exchange is fixed in both,
 * since machines differ in their preferences, and OpenSSL keeps the keys with the connection. */
static SSL_CTX *load_identity(void) {
    const char *path = getenv("BENCH_PEM");
    SSL_CTX *ctx = SSL_CTX_new(TLS_server_method());
    if (!path || !ctx || !SSL_CTX_use_certificate_chain_file(ctx, path) ||
        !SSL_CTX_use_PrivateKey_file(ctx, path, SSL_FILETYPE_PEM) ||
        !SSL_CTX_set_ciphersuites(ctx, "TLS_AES_128_GCM_SHA256") ||
        !SSL_CTX_set1_groups_list(ctx, "X25519"))
        fail("cannot load a certificate and a key from $BENCH_PEM");
    return ctx;
}

static double serve(int64_t port, uint64_t flags, gort_handler_fn handle, void *arg) {
    char address[32];
    (void)snprintf(address, sizeof address, "127.0.0.1:%d", (int)port);
    gort_server *server;
    MUST(gort_server_start(&server, gort_listen("tcp", address), 0, &(gort_attr){.flags = flags},
                           handle, arg));
    MUST(gort_sleep(3600 * GORT_SECOND));
    return gort_server_stop(server, GORT_NO_WAIT);
}

static double plain_packed(int64_t port) {
    return serve(port, GORT_PRIVATE_STACK, handle_plain, NULL);
}

static double tls(int64_t port) {
    return serve(port, 0, handle_tls, load_identity());
}

static double tls_packed(int64_t port) {
    return serve(port, GORT_PRIVATE_STACK, handle_tls, load_identity());
}

static const struct workload workloads[] = {
    {"plain-packed", plain_packed, 8080, "-"},
    {"tls", tls, 8443, "-"},
    {"tls-packed", tls_packed, 8443, "-"},
    {"requests", bench_requests, 1000, "ns/request"},
};

static int run(int argc, char **argv) {
    return run_workload(workloads, sizeof workloads / sizeof *workloads, argc, argv);
}

int main(int argc, char **argv) {
    gort_main(run, argc, argv);
}
