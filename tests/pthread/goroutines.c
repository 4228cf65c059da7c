/* goroutines.c: what is true only under gort-pthread. */
#include "common.h"

#include <gort.h>
#include <semaphore.h>
#include <stdio.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t sem;
static int ends[2];
static bool is_over;
static _Atomic int started;

enum { WAYS = 7, EACH = 40 };

/* It holds a recursive mutex and a read lock meanwhile. Real ones would make it keep its thread. */
static void *wait_in_some_way(void *way) {
    pthread_mutexattr_t attr;
    OK(pthread_mutexattr_init(&attr));
    OK(pthread_mutexattr_settype(&attr, PTHREAD_MUTEX_RECURSIVE));
    pthread_mutex_t recursive;
    OK(pthread_mutex_init(&recursive, &attr));
    OK(pthread_mutex_lock(&recursive));
    pthread_rwlock_t own = PTHREAD_RWLOCK_INITIALIZER;
    OK(pthread_rwlock_rdlock(&own));
    started++;
    switch ((intptr_t)way) {
    case 0:
        OK(pthread_mutex_lock(&gate));
        OK(pthread_mutex_unlock(&gate));
        break;
    case 1:
        OK(pthread_mutex_lock(&mutex));
        while (!is_over) {
            OK(pthread_cond_wait(&cond, &mutex));
        }
        OK(pthread_mutex_unlock(&mutex));
        break;
    case 2:
        OK(pthread_rwlock_wrlock(&rwlock));
        OK(pthread_rwlock_unlock(&rwlock));
        break;
    case 3:
        pthread_barrier_wait(&barrier);
        break;
    case 4:
        OK(sem_wait(&sem));
        OK(sem_post(&sem));
        break;
    case 5:
        CHECK_EQ(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1), 1);
        break;
    default:
        while (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 0) == 0) {
            usleep(100000);
        }
    }
    OK(pthread_rwlock_unlock(&own));
    OK(pthread_mutex_unlock(&recursive));
    return NULL;
}

TEST_PLAIN(a_waiting_thread_is_a_parked_goroutine) {
    OK(pthread_mutex_lock(&gate));
    OK(pthread_rwlock_rdlock(&rwlock));
    OK(pthread_barrier_init(&barrier, NULL, EACH + 1));
    OK(sem_init(&sem, 0, 0));
    OK(pipe(ends));
    pthread_t threads[WAYS * EACH];
    for (intptr_t i = 0; i < WAYS * EACH; i++) {
        threads[i] = start(wait_in_some_way, (void *)(i % WAYS));
    }
    await_value(&started, WAYS * EACH);
    gort_stats stats;
    do {
        usleep(1000);
        gort_read_stats(&stats, sizeof stats);
    } while (stats.goroutines_waiting < WAYS * EACH);
    CHECK_EQ(stats.threads_locked, 0);
    CHECK_EQ(stats.keeps, 0);

    OK(pthread_mutex_unlock(&gate));
    OK(pthread_mutex_lock(&mutex));
    is_over = true;
    OK(pthread_cond_broadcast(&cond));
    OK(pthread_mutex_unlock(&mutex));
    OK(pthread_rwlock_unlock(&rwlock));
    pthread_barrier_wait(&barrier);
    OK(sem_post(&sem));
    OK(close(ends[1]));
    for (int i = 0; i < WAYS * EACH; i++) {
        finish(threads[i]);
    }
}

static void *do_nothing(void *unused) {
    return unused;
}

TEST_PLAIN(gorts_limit_on_threads_is_lifted) {
    in_thread(do_nothing, NULL);
    CHECK_GT(gort_set_max_threads(100), 1000000);
}

TEST_PLAIN(a_limit_on_threads_that_was_chosen_stays) {
    gort_set_max_threads(100);
    in_thread(do_nothing, NULL);
    CHECK_EQ(gort_set_max_threads(100), 100);
}

static void *wait_under_ended_context(void *unused) {
    GORT_WITH_DEADLINE(gort_now());
    CHECK_WAITS(CLOCK_MONOTONIC, usleep(2000), 0);
    CHECK_WAITS(CLOCK_MONOTONIC, poll(NULL, 0, 2), 0);
    OK(pthread_mutex_lock(&mutex));
    CHECK_WAITS(CLOCK_REALTIME, pthread_cond_timedwait(&cond, &mutex, &limit), ETIMEDOUT);
    OK(pthread_mutex_unlock(&mutex));
    CHECK_EQ(gort_sleep(GORT_SECOND), -ECANCELED);
    return unused;
}

TEST_PLAIN(a_context_ends_no_mapped_wait) {
    on_main_and_in_thread(wait_under_ended_context);
}

static pthread_key_t key;

static void count_end(void *unused) {
    (void)unused;
    started++;
}

static void use_key(void *unused) {
    pthread_t self = pthread_self();
    CHECK(pthread_getspecific(key) == unused);
    OK(pthread_setspecific(key, &key));
    usleep(100);
    CHECK(pthread_getspecific(key) == &key);
    CHECK_EQ(pthread_detach(self), EINVAL);
}

TEST_PLAIN(any_goroutine_is_a_thread) {
    OK(pthread_key_create(&key, count_end));
    for (int i = 0; i < CROWD; i++) {
        OK(gort_go(use_key, NULL));
    }
    await_value(&started, CROWD);
}

static void *dump_named(void *file) {
    OK(pthread_setname_np(pthread_self(), "archivist"));
    OK(gort_dump(fileno(file)));
    return NULL;
}

TEST_PLAIN(a_dump_shows_a_threads_name, "native", "procs=2") {
    FILE *file = tmpfile();
    in_thread(dump_named, file);
    char text[4096] = "";
    CHECK_GT(pread(fileno(file), text, sizeof text - 1, 0), 0);
    CHECK_CONTAINS(text, "archivist");
    OK(fclose(file));
}

/* A number gets past the compile error. */
TEST_PLAIN(a_shared_lock_is_refused_at_run_time_too, "procs=1") {
    pthread_mutexattr_t attr;
    OK(pthread_mutexattr_init(&attr));
    OK(pthread_mutexattr_setpshared(&attr, 1));
    CHECK_EQ(pthread_mutex_init(&mutex, &attr), ENOTSUP);
}
