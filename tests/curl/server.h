/* server.h: an HTTP server on loopback, in this process. What it does depends on the path:
 *     /bytes/N     answers with N bytes, of which the one at i is i % 251
 *     /echo        answers with the body of the request
 *     /gate        answers once `gate` is closed
 *     /endless     sends for ever
 *     /cut         hangs up in the middle of its answer
 *     /last        answers with "Connection: close", and closes once `gate` is closed
 *     /moved       redirects to /bytes/3 */
#ifndef TEST_CURL_SERVER_H
#define TEST_CURL_SERVER_H

#include "go.h"

#include <openssl/types.h>

struct server {
    SSL_CTX *tls; /* set it before the start, for HTTPS */
    char address[64];
    gort_chan *gate;
    _Atomic int accepted, open, at_gate;
    gort_fd listener;
    gort_group *group;
};

void server_start(struct server *server);
void server_stop(struct server *server);

#endif
