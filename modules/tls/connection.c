/* connection.c: making, configuring and freeing connections. */
#include "buffers.h"
#include "trust.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

/* Goroutines go on running while a process exits, so OpenSSL must not free its globals then. Only
 * the first call to OpenSSL in the process can ask for that. */
__attribute__((constructor(101))) static void keep_openssl_through_exit(void) {
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

static int connection_new(gort_tls **out, gort_fd fd, SSL_CTX *ctx) {
    if (gort_read(fd, NULL, 0, GORT_NO_WAIT) < 0) /* gort_fd_os would change how it is closed */
        return -EBADF;
    gort_tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return -ENOMEM;
    tls->fd = fd;
    tls->ssl = SSL_new(ctx);
    tls->input = gort_reader_new(fd, 0);
    if (!tls->ssl || !tls->input || !gort__tls_attach_buffers(tls)) {
        gort_tls_free(tls);
        ERR_clear_error();
        return -ENOMEM;
    }
    /* A second handshake would need the reader to write, which could wait behind a stuck writer. */
    SSL_set_options(tls->ssl, SSL_OP_NO_RENEGOTIATION);
    /* That mode runs calls on stacks of OpenSSL's own. */
    SSL_clear_mode(tls->ssl, SSL_MODE_ASYNC);
    *out = tls;
    return 0;
}

static bool is_ip_address(const char *host) {
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

/* Copies a host name without its final dot, which neither certificates nor the server name
 * extension carry. OpenSSL would take an empty name as "check nothing", and a leading dot as "any
 * subdomain". */
static bool copy_host_name(char name[TLSEXT_MAXLEN_host_name + 1], const char *host) {
    size_t length = strlen(host);
    length -= length > 0 && host[length - 1] == '.';
    if (length == 0 || length > TLSEXT_MAXLEN_host_name || host[0] == '.' || strstr(host, "..") ||
        strpbrk(host, ":/[]* \t\r\n"))
        return false;
    memcpy(name, host, length);
    name[length] = '\0';
    return true;
}

static bool expect_host(SSL *ssl, const char *host) {
    SSL_set_verify(ssl, SSL_get_verify_mode(ssl) | SSL_VERIFY_PEER, SSL_get_verify_callback(ssl));
    if (is_ip_address(host)) /* the server name extension may carry only names */
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host);
    /* RFC 9525 allows a wildcard only as a whole label. */
    SSL_set_hostflags(ssl, X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(ssl)) |
                               X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host);
}

int gort_tls_client(gort_tls **out, gort_fd fd, SSL_CTX *ctx, const char *host) {
    *out = NULL;
    char name[TLSEXT_MAXLEN_host_name + 1];
    if (host && !is_ip_address(host))
        host = copy_host_name(name, host) ? name : NULL;
    if (!host)
        return -EINVAL;
    gort_tls *tls = NULL;
    int error = ctx ? 0 : gort__tls_default_client_ctx(&ctx);
    error = error ? error : connection_new(&tls, fd, ctx);
    if (error)
        return error;
    if (!expect_host(tls->ssl, host)) {
        gort_tls_free(tls);
        ERR_clear_error();
        return -ENOMEM;
    }
    SSL_set_connect_state(tls->ssl);
    *out = tls;
    return 0;
}

int gort_tls_server(gort_tls **out, gort_fd fd, SSL_CTX *ctx) {
    *out = NULL;
    int error = ctx ? connection_new(out, fd, ctx) : -EINVAL;
    if (!error)
        SSL_set_accept_state((*out)->ssl);
    return error;
}

void gort_tls_free(gort_tls *tls) {
    if (!tls)
        return;
    SSL_free(tls->ssl);
    gort_reader_free(tls->input);
    gort__tls_output_clear(&tls->queued);
    gort__tls_output_clear(&tls->outgoing);
    free(tls);
}

const char *gort_tls_error(gort_tls *tls) {
    gort_mutex_lock(&tls->lock);
    GORT_DEFER_UNLOCK(&tls->lock);
    return tls->reason[0] ? tls->reason : NULL;
}

SSL *gort_tls_ssl(gort_tls *tls) {
    return tls->ssl;
}
