/* connection.h: the state of one TLS connection.
 *
 * OpenSSL never sees the descriptor. It reads and writes two memory buffers, so none of its calls
 * can wait, and stream.c moves bytes between those buffers and the descriptor between calls. */
#ifndef GORT_TLS_CONNECTION_H
#define GORT_TLS_CONNECTION_H

#include "gort-tls.h"

enum {
    RECORD_PLAINTEXT = 16384,             /* the most that one TLS record carries */
    RECORD_SIZE = RECORD_PLAINTEXT + 512, /* with room for its header and tag, to go in one write */
};

struct gort_tls {
    gort_fd fd; /* never changes */

    /* Guarded by `lock`, which is not held while waiting for the descriptor. */
    gort_mutex lock;
    gort_cond changed; /* `receiving` or `sending` has become false */
    SSL *ssl;
    BIO *input, *output; /* ciphertext; owned by `ssl`. The first's app data is this record */
    int (*own_verify)(int ok, X509_STORE_CTX *store); /* the program's callback, or NULL */
    bool established; /* the handshake is over, and all our part of it has been sent */
    bool receiving;   /* a call is reading the descriptor, and owns `incoming` */
    bool sending;     /* a call is writing the descriptor, and owns `outgoing` */
    size_t unsent_start, unsent_end; /* the part of `outgoing` that has yet to be written */
    int failure;                     /* 0, or the final error */
    int send_failure;                /* the same for output alone: input may still be waiting */
    char reason[160];                /* written once, with the first of those two */

    char incoming[RECORD_SIZE];
    char outgoing[RECORD_SIZE];
};

#endif
