/* A user's program, valid as C11 and as C++17. It uses each kind of macro in the header. */
#define _XOPEN_SOURCE 700 /* NOLINT: read-write locks are not ISO C */
#include <gort.h>

#include <pthread.h>
#include <stdio.h>

static gort_waitgroup senders;
static gort_mutex lock;
static int next_value = 20;

/* Only gort's link flags make this keep a thread. */
static void park_under_lock(void *unused) {
    static pthread_rwlock_t owned = PTHREAD_RWLOCK_INITIALIZER;
    (void)unused;
    pthread_rwlock_wrlock(&owned);
    gort_yield();
    pthread_rwlock_unlock(&owned);
}

static void send_next(void *arg) {
    gort_chan *values = (gort_chan *)arg;
    GORT_DEFER_DONE(&senders);
    GORT_DEFER_RELEASE(values);
    gort_mutex_lock(&lock);
    GORT_DEFER_UNLOCK(&lock);
    GORT_SEND(values, &next_value);
    next_value += 2;
}

int main(void) {
    gort_chan *values = gort_chan_new(sizeof(int), 0);
    if (!values)
        return 1;
    GORT_DEFER_RELEASE(values);
    gort_waitgroup_add(&senders, 2);
    for (int i = 0; i < 2; i++) {
        if (gort_go(send_next, gort_chan_retain(values)) != 0)
            return 1;
    }

    int first = 0;
    int second = 0;
    gort_case cases[] = {GORT_CASE_SEND(NULL, &first), GORT_CASE_RECV(values, &second)};
    if (GORT_RECV(values, &first) != 0 || gort_select(cases, 2, GORT_FOREVER) != 1)
        return 1;
    if (gort_waitgroup_go(&senders, park_under_lock, NULL) != 0)
        return 1;
    gort_waitgroup_wait(&senders);
    gort_stats stats;
    gort_read_stats(&stats, sizeof stats);
    if (stats.keeps != 1)
        return 1;

    errno = first + second;
    printf("gort %d.%d.%d says %d\n", GORT_VERSION_MAJOR, GORT_VERSION_MINOR, GORT_VERSION_PATCH,
           errno);
    return 0;
}
