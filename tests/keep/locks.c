/* A goroutine keeps its thread while it holds a pthread lock that knows its owner. */
#include "keeps.h"

#include <stdio.h>
#include <threads.h>
#include <time.h>

static pthread_mutex_t *make_mutex(pthread_mutex_t *mutex, int type, int protocol, int robustness) {
    pthread_mutexattr_t attributes;
    CHECK_EQ(pthread_mutexattr_init(&attributes), 0);
    CHECK_EQ(pthread_mutexattr_settype(&attributes, type), 0);
    CHECK_EQ(pthread_mutexattr_setprotocol(&attributes, protocol), 0);
    CHECK_EQ(pthread_mutexattr_setrobust(&attributes, robustness), 0);
    CHECK_EQ(pthread_mutex_init(mutex, &attributes), 0);
    return mutex;
}

static pthread_mutex_t *make_of_type(pthread_mutex_t *mutex, int type) {
    return make_mutex(mutex, type, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
}

static const struct timespec never = {.tv_sec = INT32_MAX};
static const struct timespec long_ago;

#define CHECK_KEEPS_BETWEEN(take, release) \
    do {                                   \
        CHECK_EQ(take, 0);                 \
        CHECK(a_yield_keeps());            \
        CHECK_EQ(release, 0);              \
        CHECK(!a_yield_keeps());           \
    } while (0)

static void check_mutex_keeps(pthread_mutex_t *mutex) {
    CHECK_KEEPS_BETWEEN(pthread_mutex_lock(mutex), pthread_mutex_unlock(mutex));
    CHECK_KEEPS_BETWEEN(pthread_mutex_trylock(mutex), pthread_mutex_unlock(mutex));
    CHECK_KEEPS_BETWEEN(pthread_mutex_timedlock(mutex, &never), pthread_mutex_unlock(mutex));
    CHECK_EQ(pthread_mutex_destroy(mutex), 0);
}

TEST(recursive_and_checking_mutexes_keep_the_thread, "procs=2") {
    pthread_mutex_t mutex;
    check_mutex_keeps(make_of_type(&mutex, PTHREAD_MUTEX_RECURSIVE));
    check_mutex_keeps(make_of_type(&mutex, PTHREAD_MUTEX_ERRORCHECK));
    CHECK_STR(stats_now().kept_by, "a pthread lock");
}

TEST(robust_and_inheriting_mutexes_keep_the_thread, "procs=2", "native") {
    pthread_mutex_t mutex;
    check_mutex_keeps(
        make_mutex(&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST));
    check_mutex_keeps(
        make_mutex(&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED));
}

TEST(read_write_locks_keep_the_thread, "procs=2") {
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    CHECK_KEEPS_BETWEEN(pthread_rwlock_rdlock(&lock), pthread_rwlock_unlock(&lock));
    CHECK_KEEPS_BETWEEN(pthread_rwlock_wrlock(&lock), pthread_rwlock_unlock(&lock));
    CHECK_KEEPS_BETWEEN(pthread_rwlock_tryrdlock(&lock), pthread_rwlock_unlock(&lock));
    CHECK_KEEPS_BETWEEN(pthread_rwlock_trywrlock(&lock), pthread_rwlock_unlock(&lock));
    CHECK_KEEPS_BETWEEN(pthread_rwlock_timedrdlock(&lock, &never), pthread_rwlock_unlock(&lock));
    CHECK_KEEPS_BETWEEN(pthread_rwlock_timedwrlock(&lock, &never), pthread_rwlock_unlock(&lock));
}

TEST(locked_streams_and_c11_mutexes_keep_the_thread, "procs=2") {
    CHECK_KEEPS_BETWEEN((flockfile(stdin), 0), (funlockfile(stdin), 0));
    CHECK_KEEPS_BETWEEN(ftrylockfile(stdin), (funlockfile(stdin), 0));
    mtx_t mutex;
    CHECK_EQ(mtx_init(&mutex, mtx_timed | mtx_recursive), thrd_success);
    CHECK_KEEPS_BETWEEN(mtx_lock(&mutex), mtx_unlock(&mutex));
    CHECK_KEEPS_BETWEEN(mtx_trylock(&mutex), mtx_unlock(&mutex));
    CHECK_KEEPS_BETWEEN(mtx_timedlock(&mutex, &never), mtx_unlock(&mutex));
    mtx_destroy(&mutex);
}

/* A sanitizer would report the calls that are meant to fail. */
TEST(only_locks_that_are_held_count, "procs=2", "native") {
    pthread_mutex_t checking;
    pthread_mutex_t recursive;
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    make_of_type(&checking, PTHREAD_MUTEX_ERRORCHECK);
    make_of_type(&recursive, PTHREAD_MUTEX_RECURSIVE);
    CHECK_EQ(pthread_mutex_lock(&recursive), 0);
    CHECK_EQ(pthread_mutex_lock(&recursive), 0);
    CHECK_EQ(pthread_mutex_unlock(&checking), EPERM);
    CHECK_EQ(pthread_mutex_unlock(&recursive), 0);
    gort_unlock_thread();
    CHECK(a_yield_keeps());
    CHECK_EQ(pthread_mutex_lock(&checking), 0);
    CHECK_EQ(pthread_mutex_unlock(&recursive), 0);
    CHECK_EQ(pthread_mutex_lock(&checking), EDEADLK);
    CHECK_EQ(pthread_cond_timedwait(&cond, &checking, &long_ago), ETIMEDOUT);
    CHECK(a_yield_keeps());
    CHECK_EQ(pthread_mutex_unlock(&checking), 0);
    CHECK(!a_yield_keeps());
}

static void hold_across_parks(void *mutex) {
    static int holders;
    for (int i = 0; i < 10; i++) {
        CHECK_EQ(pthread_mutex_lock(mutex), 0);
        CHECK_EQ(++holders, 1);
        nap(NULL);
        holders--;
        CHECK_EQ(pthread_mutex_unlock(mutex), 0);
        gort_yield();
    }
}

TEST(a_recursive_mutex_has_one_holder) {
    pthread_mutex_t mutex;
    run_many(6, hold_across_parks, make_of_type(&mutex, PTHREAD_MUTEX_RECURSIVE));
}

static void lock_and_end(void *mutex) {
    CHECK_EQ(pthread_mutex_lock(mutex), 0);
}

static void check_not_kept(void *unused) {
    (void)unused;
    CHECK(!a_yield_keeps());
}

TEST(a_holder_that_ends_is_a_dead_owner, "native") {
    pthread_mutex_t mutex;
    make_mutex(&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
    gort_lock_thread(); /* so that the holder's is not the main thread, which cannot end */
    for (int round = 0; round < 10; round++) {
        run_many(1, lock_and_end, &mutex);
        CHECK_EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
        CHECK_EQ(pthread_mutex_consistent(&mutex), 0);
        CHECK(a_yield_keeps());
        CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
        run_many(1, check_not_kept, NULL);
    }
}

static void wait_under_plain_mutex(void *crowd) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    CHECK_EQ(pthread_mutex_lock(&mutex), 0);
    join_crowd(crowd);
    CHECK_EQ(pthread_mutex_unlock(&mutex), 0);
}

TEST(a_crowd_holding_plain_mutexes_takes_no_threads, "heavy") {
    check_crowd_keeps_none(100000, wait_under_plain_mutex);
}

static ssize_t write_and_note(void *kept, const char *bytes, size_t size) {
    (void)bytes;
    note_if_kept(kept);
    return (ssize_t)size;
}

TEST(a_streams_own_function_keeps_the_thread, "procs=2") {
    bool kept = false;
    FILE *stream = fopencookie(&kept, "w", (cookie_io_functions_t){.write = write_and_note});
    CHECK(stream != NULL);
    CHECK(fputs("row", stream) >= 0 && fflush(stream) == 0);
    CHECK(kept);
    CHECK_EQ(fclose(stream), 0);
    CHECK(!a_yield_keeps());
}
