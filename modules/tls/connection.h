/* connection.h: the state of one TLS connection.
 *
 * OpenSSL never sees the descriptor. It reads and writes memory (buffers.h), so none of its calls
 * can wait, and stream.c moves bytes between that and the descriptor between calls. */
#ifndef GORT_TLS_CONNECTION_H
#define GORT_TLS_CONNECTION_H

#include "gort-tls.h"

enum { RECORD_PLAINTEXT = 16384 }; /* the most that one TLS record carries */

struct output {
    char *bytes; /* from malloc, or NULL if there are none */
    size_t size;
};

struct gort_tls {
    gort_fd fd; /* never changes */

    /* Guarded by `lock`, which is not held while waiting for the descriptor. */
    gort_mutex lock;
    gort_cond changed; /* `receiving` or `sending` has become false */
    SSL *ssl;
    int (*own_verify)(int ok, X509_STORE_CTX *store); /* the program's callback, or NULL */
    bool established;   /* the handshake is over, and all our part of it has been sent */
    bool receiving;     /* a call is reading the descriptor, and owns `input`. None is unread */
    bool sending;       /* a call is writing the descriptor, and owns the bytes of `outgoing` */
    bool input_ended;   /* the descriptor has given its last byte */
    bool lacked_memory; /* for `queued`, so some output is lost */

    gort_reader *input; /* of the descriptor */
    const char *unread; /* what OpenSSL has yet to read of its latest piece */
    size_t unread_size;
    struct output queued;   /* by OpenSSL, to go after `outgoing` */
    struct output outgoing; /* being written */
    size_t sent;            /* of `outgoing` */

    int failure;      /* 0, or the final error */
    int send_failure; /* the same for output alone: input may still be waiting */
    char reason[160]; /* written once, with the first of those two */
};

/* [parks] [cancels] Waits until gort_tls_read would not. Returns 0, or an error. */
int gort__tls_await_input(gort_tls *tls, gort_time deadline);

#endif
