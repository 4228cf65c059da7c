/* session.h: the multi handle that holds an easy handle's connections and cached names.
 *
 * Each easy handle has its own, as under curl_easy_perform. libcurl takes whatever it finds in one
 * as approved, so a shared one would let a handle bypass its own rules about addresses, and would
 * pass on its CURLOPT_RESOLVE entries to others. */
#ifndef GORT_CURL_SESSION_H
#define GORT_CURL_SESSION_H

#include <gort-curl.h>
#include <poll.h>

struct session {
    CURLM *multi;
    struct pollfd *sockets; /* what libcurl waits for */
    size_t socket_count;

    /* For idle_sessions.c. */
    CURL *easy; /* never followed, as it may have been freed */
    curl_off_t mark;
    uint64_t goroutine;
    struct session *next_in_bucket, *older, *newer;
};

/* Returns NULL if memory is short. */
struct session *gort__session_new(void);
/* NULL is ignored. */
void gort__session_free(struct session *session);

#endif
