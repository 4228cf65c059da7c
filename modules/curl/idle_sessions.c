/* idle_sessions.c: idle sessions, found by the address of their easy handle.
 *
 * libcurl has no place in a handle for a third party's data, and does not tell when one is freed.
 * So gort-curl.h leads curl_easy_cleanup and curl_easy_reset through here. Code that does not
 * include it can still free a handle unseen, and the next one may get its address. Hence a session
 * also bears a mark, the time that its last transfer took, which no new handle reports. */
#include "idle_sessions.h"

#include <pthread.h>
#include <unistd.h>

#undef curl_easy_cleanup
#undef curl_easy_reset

/* A session holds up to three descriptors for one connection, so a program with more handles than
 * this is about to run out, or has freed them unseen. */
enum { DESCRIPTORS_FOR_EACH = 4 };

enum { BUCKET_BITS = 12 };

/* The lock is a thread's, since the two calls that are led here must not park. */
static struct {
    pthread_mutex_t lock;
    long count;
    struct session *oldest, *newest;
    struct session *buckets[1 << BUCKET_BITS];
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct session **bucket_of(const CURL *easy) {
    return &idle.buckets[(uintptr_t)easy * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static struct session *remove_locked(const CURL *easy) {
    struct session **place = bucket_of(easy);
    while (*place && (*place)->easy != easy) {
        place = &(*place)->next_in_bucket;
    }
    struct session *session = *place;
    if (session) {
        *place = session->next_in_bucket;
        *(session->older ? &session->older->newer : &idle.oldest) = session->newer;
        *(session->newer ? &session->newer->older : &idle.newest) = session->older;
        idle.count--;
    }
    return session;
}

static struct session *remove_own(const CURL *easy) {
    pthread_mutex_lock(&idle.lock);
    struct session *session = remove_locked(easy);
    pthread_mutex_unlock(&idle.lock);
    return session;
}

static struct session *remove_oldest(void) {
    pthread_mutex_lock(&idle.lock);
    struct session *session = idle.oldest ? remove_locked(idle.oldest->easy) : NULL;
    pthread_mutex_unlock(&idle.lock);
    return session;
}

/* Returns how many are idle. */
static long add(struct session *session) {
    pthread_mutex_lock(&idle.lock);
    struct session **bucket = bucket_of(session->easy);
    session->next_in_bucket = *bucket;
    *bucket = session;
    session->older = idle.newest;
    session->newer = NULL;
    *(idle.newest ? &idle.newest->newer : &idle.oldest) = session;
    idle.newest = session;
    long count = ++idle.count;
    pthread_mutex_unlock(&idle.lock);
    return count;
}

static curl_off_t mark_of(CURL *easy) {
    curl_off_t microseconds = 0;
    curl_easy_getinfo(easy, CURLINFO_TOTAL_TIME_T, &microseconds);
    return microseconds;
}

/* A handle that has been reset has no mark, and is known only to the goroutine that did that. */
static struct session *take_own(CURL *easy) {
    struct session *session = remove_own(easy);
    if (session && (session->mark != mark_of(easy) ||
                    (session->mark == 0 && session->goroutine != gort_id()))) {
        gort__session_free(session);
        return NULL;
    }
    return session;
}

struct session *gort__idle_session_take(CURL *easy) {
    struct session *session = take_own(easy);
    return session ? session : gort__session_new();
}

void gort__idle_session_put(CURL *easy, struct session *session) {
    session->easy = easy;
    session->mark = mark_of(easy);
    session->goroutine = gort_id();
    if (add(session) > sysconf(_SC_OPEN_MAX) / DESCRIPTORS_FOR_EACH) {
        gort__session_free(remove_oldest());
    }
}

void gort_curl_cleanup(CURL *easy) {
    gort__session_free(remove_own(easy));
    curl_easy_cleanup(easy);
}

void gort_curl_reset(CURL *easy) {
    struct session *session = take_own(easy);
    curl_easy_reset(easy);
    if (session) {
        gort__idle_session_put(easy, session);
    }
}

void gort_curl_close_idle(void) {
    pthread_mutex_lock(&idle.lock);
    long count = idle.count;
    pthread_mutex_unlock(&idle.lock);
    while (count-- > 0) {
        gort__session_free(remove_oldest());
    }
}
