/* gort-tls.h: TLS over a gort_fd, on OpenSSL 3. Link with gort-tls.
 *
 * The rules at the top of gort.h hold here too. One reader and one writer may use a connection at
 * the same time.
 *
 * Besides what gort_read and gort_write return, a call may fail with one of these. Each is final:
 * later calls return it again, and gort_tls_error explains it.
 *   -EKEYREJECTED  the peer's certificate did not pass verification
 *   -ECONNRESET    the stream was reset, or ended without TLS's closing message, so data may be
 *                  missing. If a write finds that out, what had arrived can still be read
 *   -ECONNABORTED  the peer stopped answering
 *   -EPROTO        any other TLS failure, such as a damaged record or an alert from the peer
 *
 * After -ETIMEDOUT, -EAGAIN or -ECANCELED the connection is still good. Buffers are allocated as
 * data comes and goes, so any call may give -ENOMEM. That is final only if gort_tls_error says so.
 *
 * Callbacks set on an SSL_CTX may park, which occupies the thread meanwhile. They must not panic,
 * throw, or call gort-tls on the same connection.
 */
#ifndef GORT_TLS_H
#define GORT_TLS_H

#include <gort.h>
#include <openssl/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* One TLS connection. */
typedef struct gort_tls gort_tls;

/* [parks] Prepares the client's end of a connection over `fd`, and sends nothing yet. `host` is a
 * name or an IP address, with no port and no brackets. The server's certificate must be valid for
 * it and must chain to an authority that `ctx` trusts, whatever the verify mode of `ctx`. A NULL
 * `ctx` trusts the system's authorities and needs TLS 1.2 or later.
 * Returns 0, -EINVAL for a missing or malformed host, -EBADF or -ENOMEM; or -EMFILE or -ENFILE if
 * no descriptor is free to load those authorities. */
int gort_tls_client(gort_tls **out, gort_fd fd, SSL_CTX *ctx, const char *host);

/* Prepares the server's end of a connection over `fd`. `ctx` holds the certificate and the key.
 * Returns 0, -EINVAL if `ctx` is NULL, -EBADF or -ENOMEM. */
int gort_tls_server(gort_tls **out, gort_fd fd, SSL_CTX *ctx);

/* Frees `tls`, which no call may be using. It sends nothing and leaves the descriptor open. NULL is
 * ignored. To interrupt calls that are waiting, close the descriptor. */
void gort_tls_free(gort_tls *tls);

/* [parks] [cancels] Completes the handshake, if it is not complete. Reading and writing do this
 * too; call it to give the handshake a deadline of its own. Returns 0, or an error. */
int gort_tls_handshake(gort_tls *tls, gort_time deadline);

/* [parks] [cancels] Waits for input and reads up to `size` bytes of it.
 * Returns the number read, 0 once the peer has sent its closing message, or an error. */
ssize_t gort_tls_read(gort_tls *tls, void *buf, size_t size, gort_time deadline);

/* gort_reader_new for `tls`, which the reader does not own. */
gort_reader *gort_tls_reader_new(gort_tls *tls, size_t limit);

/* [parks] [cancels] Writes all `size` bytes. `*written`, unless `written` is NULL, is set to the
 * number taken, on failure too. After a failure the last 16 KiB of those may still be queued, and
 * the next write sends them first. So to carry on, write the bytes from `*written` onwards, even if
 * there are none.
 * Returns 0, -EPIPE after gort_tls_close_write, or another error. */
int gort_tls_write(gort_tls *tls, const void *buf, size_t size, size_t *written,
                   gort_time deadline);

/* gort_writer_new for `tls`, which the writer does not own. It counts as the connection's one
 * writer, so close it before gort_tls_close_write. */
gort_writer *gort_tls_writer_new(gort_tls *tls, size_t limit);

/* [parks] [cancels] Sends the closing message, which tells the peer that it has had everything.
 * It counts as a write, and implies gort_set_exclusive. Reading still works.
 * Returns 0, or an error. */
int gort_tls_close_write(gort_tls *tls, gort_time deadline);

/* [parks] Returns the reason for a final failure in words, valid until `tls` is freed, or NULL if
 * there has been none. */
const char *gort_tls_error(gort_tls *tls);

/* Returns OpenSSL's object, borrowed, to set options before the handshake or to ask about its
 * outcome. Use it only while no other call is using `tls`, and do no I/O through it. */
SSL *gort_tls_ssl(gort_tls *tls);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#undef GORT__FREE_TLS
#define GORT__FREE_TLS(row) row(GORT__FREE, gort_tls *, gort_tls_free)
GORT__FREE_TLS(GORT__ADAPT)

#endif
