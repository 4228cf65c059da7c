/* buffers.h: the ciphertext between OpenSSL and the descriptor, which takes memory only while there
 * is some. All of this is under the connection's lock. */
#ifndef GORT_TLS_BUFFERS_H
#define GORT_TLS_BUFFERS_H

#include "connection.h"

/* Gives `tls->ssl` a BIO that reads `unread` and writes `queued`. Its data is `tls`.
 * Returns false if memory is short. */
bool gort__tls_attach_buffers(gort_tls *tls);

/* Frees the memory, and leaves it empty. */
void gort__tls_output_clear(struct output *output);

/* Frees OpenSSL's own buffers, unless they hold something. */
void gort__tls_release_idle_buffers(gort_tls *tls);

#endif
