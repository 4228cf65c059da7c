/* session.h: a multi handle, which holds connections, and which one transfer at a time borrows.
 *
 * One handle for all, driven by one goroutine, would also let transfers share an HTTP/2 connection
 * at the same time. But every callback and every TLS handshake would run in that goroutine: one
 * that waited would stall all the others, and none could use a second core. */
#ifndef GORT_CURL_SESSION_H
#define GORT_CURL_SESSION_H

#include <gort-curl.h>
#include <poll.h>

/* libcurl 7 watches at most 5 for a transfer. */
enum { SESSION_SOCKETS = 16 };

struct session {
    CURLM *multi;
    uint64_t origin; /* a hash of the scheme, host and port that it was last used for */
    size_t socket_count;
    struct pollfd sockets[SESSION_SOCKETS]; /* what libcurl waits for */
};

/* Prefers the one that was last used for the same server. Returns NULL if memory is short. */
struct session *gort__session_borrow(CURL *easy);
void gort__session_give_back(struct session *session);
void gort__session_free(struct session *session);

#endif
