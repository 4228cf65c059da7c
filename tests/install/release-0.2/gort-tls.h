/* gort-tls.h as released in 0.2.0, without its comments. It never changes. */
/* clang-format off */
#ifndef GORT_TLS_H
#define GORT_TLS_H
#include <gort.h>
#include <openssl/types.h>
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
typedef struct gort_tls gort_tls;
int gort_tls_client(gort_tls **out, gort_fd fd, SSL_CTX *ctx, const char *host);
int gort_tls_server(gort_tls **out, gort_fd fd, SSL_CTX *ctx);
void gort_tls_free(gort_tls *tls);
int gort_tls_handshake(gort_tls *tls, gort_time deadline);
ssize_t gort_tls_read(gort_tls *tls, void *buf, size_t size, gort_time deadline);
gort_reader *gort_tls_reader_new(gort_tls *tls, size_t limit);
int gort_tls_write(gort_tls *tls, const void *buf, size_t size, size_t *written,
                   gort_time deadline);
int gort_tls_close_write(gort_tls *tls, gort_time deadline);
const char *gort_tls_error(gort_tls *tls);
SSL *gort_tls_ssl(gort_tls *tls);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
