/* trust.h: which certificates a client accepts. */
#ifndef GORT_TLS_TRUST_H
#define GORT_TLS_TRUST_H

#include "connection.h"

/* [parks] Lends the SSL_CTX that trusts the system's authorities. Returns 0, -EMFILE, -ENFILE or
 * -ENOMEM. */
int gort__tls_default_client_ctx(SSL_CTX **out);

/* Just before a client's handshake: adds our check of the name to the program's own callback. */
void gort__tls_check_names(gort_tls *tls);

#endif
