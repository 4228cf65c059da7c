#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "table.h"

/* Each keeps libcurl's wake-up descriptors open, and a few connections. */
enum { MOST_IDLE = 100, DESCRIPTORS_EACH = 4 };

static _Atomic long session_count;

static struct {
    gort_mutex lock;
    size_t count;
    struct session *sessions[MOST_IDLE]; /* oldest first */
} idle;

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
    if (i == SESSION_SOCKETS) {
        return -1;
    }
    int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    session->sockets[i] = (struct pollfd){.fd = fd, .events = (short)events};
    session->socket_count += i == session->socket_count;
    return 0;
}

static struct session *session_new(void) {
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
    return session;
}

void gort__session_free(struct session *session) {
    gort_lock_thread(); /* closing a connection may call back */
    curl_multi_cleanup(session->multi);
    gort_unlock_thread();
    free(session);
    session_count--;
}

/* Only a hint: it is libcurl that decides whether a connection suits a transfer. */
static uint64_t origin_of(CURL *easy) {
    char *url = NULL;
    if (curl_easy_getinfo(easy, CURLINFO_EFFECTIVE_URL, &url) != CURLE_OK || !url) {
        return 0;
    }
    const char *scheme_end = strstr(url, "://");
    const char *end = scheme_end ? scheme_end + 3 : url;
    end += strcspn(end, "/?#");
    uint64_t hash = 0;
    for (const char *c = url; c < end; c++) {
        hash = hash * 257 + (unsigned char)*c;
    }
    return hash;
}

static struct session *take_locked(size_t i) {
    struct session *session = idle.sessions[i];
    memmove((void *)&idle.sessions[i], (void *)&idle.sessions[i + 1],
            (--idle.count - i) * sizeof session);
    return session;
}

struct session *gort__session_borrow(CURL *easy) {
    uint64_t origin = origin_of(easy);
    struct session *session = NULL;
    gort_mutex_lock(&idle.lock);
    for (size_t i = idle.count; i > 0 && !session; i--) {
        session = idle.sessions[i - 1]->origin == origin ? take_locked(i - 1) : NULL;
    }
    gort_mutex_unlock(&idle.lock);
    session = session ? session : session_new();
    if (session) {
        session->origin = origin;
    }
    return session;
}

void gort__session_give_back(struct session *session) {
    gort_mutex_lock(&idle.lock);
    struct session *oldest = idle.count == MOST_IDLE ? take_locked(0) : NULL;
    idle.sessions[idle.count++] = session;
    gort_mutex_unlock(&idle.lock);
    if (oldest) {
        gort__session_free(oldest);
    }
}

void gort_curl_close_idle(void) {
    for (size_t i = 0; i < MOST_IDLE; i++) {
        gort_mutex_lock(&idle.lock);
        struct session *oldest = idle.count > 0 ? take_locked(0) : NULL;
        gort_mutex_unlock(&idle.lock);
        if (!oldest) {
            return;
        }
        gort__session_free(oldest);
    }
}
