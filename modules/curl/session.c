#include "session.h"

#include <stdlib.h>

#include "table.h"

/* Each keeps libcurl's wake-up descriptors open, and a few connections. */
enum { DESCRIPTORS_EACH = 4 };
/* As many idle ones as curl_easy_perform keeps. The total also bounds those that libcurl 8 is still
 * closing, every one of which each wait would have to watch. */
enum { MOST_IDLE_CONNECTIONS = 5, MOST_CONNECTIONS = 16 };

static _Atomic long session_count;

static bool make_room(struct session *session) {
    struct pollfd *sockets =
        realloc(session->sockets, (session->socket_count + 1) * sizeof *sockets);
    session->sockets = sockets ? sockets : session->sockets;
    return sockets != NULL;
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *unused) {
    (void)easy, (void)unused;
    struct session *session = arg;
    size_t i = 0;
    while (i < session->socket_count && session->sockets[i].fd != fd) {
        i++;
    }
    if (what == CURL_POLL_REMOVE) {
        if (i < session->socket_count) {
            session->sockets[i] = session->sockets[--session->socket_count];
        }
        return 0;
    }
    if (i == session->socket_count && !make_room(session)) {
        return -1;
    }
    int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    session->sockets[i] = (struct pollfd){.fd = fd, .events = (short)events};
    session->socket_count += i == session->socket_count;
    return 0;
}

struct session *gort__session_new(void) {
    gort__table_reserve(DESCRIPTORS_EACH * ++session_count);
    CURLM *multi = curl_multi_init();
    struct session *session = multi ? malloc(sizeof *session) : NULL;
    if (!session) {
        curl_multi_cleanup(multi);
        session_count--;
        return NULL;
    }
    *session = (struct session){.multi = multi};
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, session);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MOST_IDLE_CONNECTIONS);
    curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)MOST_CONNECTIONS);
    return session;
}

void gort__session_free(struct session *session) {
    if (!session) {
        return;
    }
    gort_lock_thread(); /* closing a connection may call back */
    curl_multi_cleanup(session->multi);
    gort_unlock_thread();
    free(session->sockets);
    free(session);
    session_count--;
}
