/* locks.c: mutexes, read-write locks and spin locks. */
#include "common.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int counter;
static _Atomic int stage;
enum { ROUNDS = 200 };

static void init_mutex(int type, int robustness) {
    pthread_mutexattr_t attr;
    OK(pthread_mutexattr_init(&attr));
    OK(pthread_mutexattr_settype(&attr, type));
    OK(pthread_mutexattr_setrobust(&attr, robustness));
    OK(pthread_mutex_init(&mutex, &attr));
    OK(pthread_mutexattr_destroy(&attr));
}

/* It loses counts unless the caller excludes the others. */
static void count_slowly(int round) {
    int seen = counter;
    if (round % 8 == 0) {
        sched_yield();
    }
    counter = seen + 1;
}

static void *count_under_mutex(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        OK(i % 2 ? pthread_mutex_lock(&mutex) : pthread_mutex_timedlock(&mutex, &far_future));
        count_slowly(i);
        OK(pthread_mutex_unlock(&mutex));
    }
    return unused;
}

TEST_PLAIN(every_type_of_mutex_excludes) {
    int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK};
    for (int i = 0; i < 3; i++) {
        counter = 0;
        init_mutex(types[i], PTHREAD_MUTEX_STALLED);
        in_crowd(count_under_mutex, NULL);
        CHECK_EQ(counter, CROWD * ROUNDS);
        OK(pthread_mutex_destroy(&mutex));
    }
}

static void *find_it_taken(void *lock) {
    CHECK_EQ(pthread_mutex_trylock(lock), EBUSY);
    CHECK_WAITS(CLOCK_REALTIME, pthread_mutex_timedlock(lock, &limit), ETIMEDOUT);
    CHECK_EQ(pthread_mutex_timedlock(lock, &(struct timespec){-1, 0}), ETIMEDOUT);
    CHECK_EQ(pthread_mutex_timedlock(lock, &malformed), EINVAL);
#ifdef __GLIBC__
    CHECK_WAITS(CLOCK_MONOTONIC, pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &limit), ETIMEDOUT);
#endif
    return NULL;
}

TEST_PLAIN(a_wait_for_a_mutex_can_give_up) {
    OK(pthread_mutex_timedlock(&mutex, &(struct timespec){0}));
    find_it_taken(&mutex);
    in_thread(find_it_taken, &mutex);
    OK(pthread_mutex_unlock(&mutex));
}

static void *unlock_as_stranger(void *lock) {
    CHECK_EQ(pthread_mutex_unlock(lock), EPERM);
    return find_it_taken(lock);
}

static void *recurse(void *lock) {
    OK(pthread_mutex_lock(lock));
    OK(pthread_mutex_trylock(lock));
    OK(pthread_mutex_timedlock(lock, &far_future));
    for (int depth = 3; depth > 0; depth--) {
        in_thread(unlock_as_stranger, lock);
        OK(pthread_mutex_unlock(lock));
    }
    CHECK_EQ(pthread_mutex_unlock(lock), EPERM);
    return NULL;
}

TEST_PLAIN(a_recursive_mutex_counts_its_owners_locks) {
    init_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
    recurse(&mutex);
    in_thread(recurse, &mutex);
#ifdef PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP
    static pthread_mutex_t ready = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    in_thread(recurse, &ready);
#endif
}

static void *make_errors(void *lock) {
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    CHECK_EQ(pthread_mutex_unlock(lock), EPERM);
    CHECK_EQ(pthread_cond_wait(&cond, lock), EPERM);
    OK(pthread_mutex_lock(lock));
    in_thread(unlock_as_stranger, lock);
    CHECK_EQ(pthread_mutex_lock(lock), EDEADLK);
    CHECK_EQ(pthread_mutex_trylock(lock), EBUSY);
    CHECK_WAITS(CLOCK_REALTIME, pthread_cond_timedwait(&cond, lock, &limit), ETIMEDOUT);
    OK(pthread_mutex_unlock(lock));
    return NULL;
}

TEST_PLAIN(an_error_checking_mutex_checks) {
    init_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED);
    make_errors(&mutex);
    in_thread(make_errors, &mutex);
#ifdef PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP
    static pthread_mutex_t ready = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    in_thread(make_errors, &ready);
#endif
}

static void *end_holding_mutex(void *expected) {
    CHECK_EQ(pthread_mutex_lock(&mutex), (intptr_t)expected);
    return NULL;
}

/* qemu-user has no robust futexes, so musl and glibc there refuse the attribute. */
TEST_PLAIN(a_robust_mutex_reports_that_its_owner_ended, "native") {
    init_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    in_thread(end_holding_mutex, NULL);
    in_thread(end_holding_mutex, (void *)EOWNERDEAD);
    CHECK_EQ(pthread_mutex_trylock(&mutex), EOWNERDEAD);
    OK(pthread_mutex_consistent(&mutex));
    CHECK_EQ(pthread_mutex_consistent(&mutex), EINVAL);
    OK(pthread_mutex_unlock(&mutex));

    in_thread(end_holding_mutex, NULL);
    CHECK_EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
    OK(pthread_mutex_unlock(&mutex));
    CHECK_EQ(pthread_mutex_lock(&mutex), ENOTRECOVERABLE);
}

static pthread_spinlock_t spin;

static void *count_under_spin_lock(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        OK(pthread_spin_lock(&spin));
        CHECK_EQ(pthread_spin_trylock(&spin), EBUSY);
        count_slowly(i == 0 ? 0 : 1);
        OK(pthread_spin_unlock(&spin));
    }
    return unused;
}

TEST_PLAIN(a_spin_lock_excludes) {
    OK(pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    in_crowd(count_under_spin_lock, NULL);
    CHECK_EQ(counter, CROWD * ROUNDS);
}

/* ---- Read-write locks ---- */

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void *read_and_write(void *lock) {
    for (int i = 0; i < ROUNDS; i++) {
        OK(pthread_rwlock_rdlock(lock));
        int seen = counter;
        if (i % 8 == 0) {
            sched_yield();
        }
        CHECK_EQ(counter, seen);
        OK(pthread_rwlock_unlock(lock));
        OK(pthread_rwlock_wrlock(lock));
        count_slowly(i);
        OK(pthread_rwlock_unlock(lock));
    }
    return NULL;
}

TEST_PLAIN(a_writer_excludes_everyone) {
    in_crowd(read_and_write, &rwlock);
    CHECK_EQ(counter, CROWD * ROUNDS);
}

static void *find_no_writing(void *lock) {
    CHECK_EQ(pthread_rwlock_trywrlock(lock), EBUSY);
    CHECK_WAITS(CLOCK_REALTIME, pthread_rwlock_timedwrlock(lock, &limit), ETIMEDOUT);
    CHECK_EQ(pthread_rwlock_timedwrlock(lock, &malformed), EINVAL);
    return NULL;
}

static void *find_no_reading(void *lock) {
    CHECK_EQ(pthread_rwlock_tryrdlock(lock), EBUSY);
    CHECK_WAITS(CLOCK_REALTIME, pthread_rwlock_timedrdlock(lock, &limit), ETIMEDOUT);
    return NULL;
}

TEST_PLAIN(a_wait_for_a_read_write_lock_can_give_up) {
    OK(pthread_rwlock_trywrlock(&rwlock));
    in_thread(find_no_writing, &rwlock);
    in_thread(find_no_reading, &rwlock);
#ifdef __GLIBC__
    CHECK_EQ(pthread_rwlock_rdlock(&rwlock), EDEADLK);
    CHECK_EQ(pthread_rwlock_wrlock(&rwlock), EDEADLK);
#endif
    OK(pthread_rwlock_unlock(&rwlock));
    OK(pthread_rwlock_tryrdlock(&rwlock));
    in_thread(find_no_writing, &rwlock);
    OK(pthread_rwlock_unlock(&rwlock));
}

static void *write_once(void *lock) {
    stage = 1;
    OK(pthread_rwlock_wrlock(lock));
    OK(pthread_rwlock_unlock(lock));
    return NULL;
}

static void *read_twice(void *unused) {
    stage = 0;
    OK(pthread_rwlock_rdlock(&rwlock));
    pthread_t writer = start(write_once, &rwlock);
    await_value(&stage, 1);
    usleep(2000);
    OK(pthread_rwlock_rdlock(&rwlock));
    OK(pthread_rwlock_unlock(&rwlock));
    OK(pthread_rwlock_unlock(&rwlock));
    finish(writer);
    return unused;
}

TEST_PLAIN(a_reader_may_lock_again_while_a_writer_waits) {
    on_main_and_in_thread(read_twice);
}

#ifdef __GLIBC__
static void *read_once(void *lock) {
    OK(pthread_rwlock_rdlock(lock));
    OK(pthread_rwlock_unlock(lock));
    return NULL;
}

static void *be_held_back(void *lock) {
    while (pthread_rwlock_tryrdlock(lock) == 0) {
        OK(pthread_rwlock_unlock(lock));
        usleep(100);
    }
    return find_no_reading(lock);
}
#endif

TEST_PLAIN(a_lock_can_prefer_writers) {
#ifdef __GLIBC__
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    OK(pthread_rwlock_rdlock(&lock));
    pthread_t brief_writer = start(find_no_writing, &lock);
    usleep(500);
    in_thread(read_once, &lock); /* it gets in when that writer gives up */
    finish(brief_writer);

    pthread_t writer = start(write_once, &lock);
    in_thread(be_held_back, &lock);
    OK(pthread_rwlock_unlock(&lock));
    finish(writer);
    in_crowd(read_and_write, &lock);
    CHECK_EQ(counter, CROWD * ROUNDS);
#else
    test_skip("only glibc has that kind");
#endif
}
