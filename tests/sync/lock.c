/* The mutex and the read-write mutex. */
#include "go.h"

#include <stdatomic.h>

enum { ROUNDS = 500 };

static gort_waitgroup wg;
static gort_mutex mutex;
static gort_rwmutex rwmutex;
static int guarded;
static atomic_bool stop;

/* Sometimes parks between the read and the write, now and then for long enough to starve
 * waiters. */
static void slow_increment(int round) {
    int before = guarded;
    if (round % 250 == 100) {
        gort_sleep(BRIEFLY);
    } else if (round % 16 == 0) {
        gort_yield();
    }
    guarded = before + 1;
}

static void increment_under_mutex(void *arg) {
    (void)arg;
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 3 != 0 || !gort_mutex_trylock(&mutex)) {
            gort_mutex_lock(&mutex);
        }
        slow_increment(i);
        gort_mutex_unlock(&mutex);
    }
}

static void *increment_on_thread(void *arg) {
    increment_under_mutex(arg);
    return NULL;
}

TEST_PLAIN(a_mutex_excludes_goroutines_and_threads) {
    spawn_many(&wg, 8, increment_under_mutex, NULL);
    pthread_t thread = thread_start(increment_on_thread, NULL);
    increment_under_mutex(NULL);
    thread_join(thread);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(guarded, 10 * ROUNDS);
    CHECK(gort_mutex_trylock(&mutex));
}

static void unlock_mutex(void *lock) {
    gort_mutex_unlock(lock);
}

TEST(a_mutex_has_no_owner_and_no_recursion) {
    CHECK(gort_mutex_trylock(&mutex));
    CHECK(!gort_mutex_trylock(&mutex));
    spawn(&wg, unlock_mutex, &mutex);
    gort_mutex_lock(&mutex);
    CHECK(!gort_mutex_trylock(&mutex));
    gort_waitgroup_wait(&wg);
}

TEST(a_lock_with_a_deadline_gives_up_and_leaves_the_mutex_usable) {
    CHECK_EQ(gort_mutex_lock_until(&mutex, GORT_TIME(1)),
             0); /* being free wins over the deadline */
    CHECK_EQ(gort_mutex_lock_until(&mutex, GORT_NO_WAIT), -EAGAIN);
    gort_time deadline = gort_after(BRIEFLY);
    CHECK_EQ(gort_mutex_lock_until(&mutex, deadline), -ETIMEDOUT);
    CHECK_GE(gort_since(deadline), 0);
    spawn(&wg, unlock_mutex, &mutex);
    CHECK_EQ(gort_mutex_lock_until(&mutex, gort_after(AN_HOUR)), 0);
    gort_waitgroup_wait(&wg);
    gort_mutex_unlock(&mutex);
    CHECK(gort_mutex_trylock(&mutex));
}

TEST_PLAIN(a_lock_with_a_deadline_is_cancelled_with_its_context) {
    gort_mutex_lock(&mutex);
    GORT_WITH_DEADLINE(gort_after(BRIEFLY));
    CHECK_EQ(gort_mutex_lock_until(&mutex, GORT_FOREVER), -ECANCELED);
    gort_mutex_unlock(&mutex);
    CHECK_EQ(gort_mutex_lock_until(&mutex, GORT_FOREVER), -ECANCELED); /* though it is free */
    CHECK_EQ(gort_mutex_lock_until(&mutex, GORT_NO_WAIT), 0);
}

static void increment_impatiently(void *arg) {
    (void)arg;
    for (int i = 0; i < ROUNDS; i++) {
        gort_duration patience = i % 40 * 50 * GORT_MICROSECOND;
        for (int error; (error = gort_mutex_lock_until(&mutex, gort_after(patience)));) {
            CHECK_EQ(error, -ETIMEDOUT);
            patience += GORT_MICROSECOND;
        }
        slow_increment(i);
        gort_mutex_unlock(&mutex);
    }
}

/* A wake-up that was spent on one who gave up would leave the patient ones parked for ever. */
TEST(waiters_that_give_up_strand_nobody) {
    spawn_many(&wg, 4, increment_impatiently, NULL);
    spawn_many(&wg, 4, increment_under_mutex, NULL);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(guarded, 8 * ROUNDS);
    CHECK(gort_mutex_trylock(&mutex));
}

/* Parks only while it holds the lock, so on one P nobody else ever finds the lock free. */
static void keep_retaking(void *arg) {
    (void)arg;
    while (!stop) {
        gort_mutex_lock(&mutex);
        guarded++;
        gort_sleep(100 * GORT_MICROSECOND);
        gort_mutex_unlock(&mutex);
    }
}

static void check_gets_turns_beside_a_retaker(void) {
    spawn(&wg, keep_retaking, NULL);
    for (int turns = 0; turns < 10;) {
        let_others_park();
        gort_mutex_lock(&mutex);
        turns += guarded > 0;
        guarded = 0;
        gort_mutex_unlock(&mutex);
    }
    stop = true;
    gort_waitgroup_wait(&wg);
    CHECK(gort_mutex_trylock(&mutex));
}

TEST(retaking_a_mutex_cannot_starve_a_goroutine) {
    check_gets_turns_beside_a_retaker();
}

TEST_PLAIN(retaking_a_mutex_cannot_starve_a_thread) {
    check_gets_turns_beside_a_retaker();
}

static void lock_and_unlock(void *lock) {
    gort_mutex_lock(lock);
    gort_mutex_unlock(lock);
}

/* More mutexes than the table of waiters has buckets. */
TEST(waiters_on_different_mutexes_are_kept_apart) {
    static gort_mutex locks[600];
    static gort_waitgroup waiters[COUNT_OF(locks)];
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        gort_mutex_lock(&locks[i]);
        spawn_many(&waiters[i], 2, lock_and_unlock, &locks[i]);
    }
    let_others_park();
    for (size_t step = 0; step < COUNT_OF(locks); step++) {
        size_t i = step * 7 % COUNT_OF(locks);
        CHECK_EQ(gort_waitgroup_wait_until(&waiters[i], GORT_NO_WAIT), -EAGAIN);
        gort_mutex_unlock(&locks[i]);
        gort_waitgroup_wait(&waiters[i]);
    }
}

static atomic_int readers_inside;

static void read_with_all_the_others(void *count) {
    gort_rwmutex_rlock(&rwmutex);
    readers_inside++;
    WAIT_UNTIL(readers_inside == *(int *)count);
    gort_rwmutex_runlock(&rwmutex);
}

TEST(readers_wait_for_a_writer_and_then_share) {
    int count = 20;
    gort_rwmutex_lock(&rwmutex);
    spawn_many(&wg, count, read_with_all_the_others, &count);
    let_others_park();
    CHECK_EQ(readers_inside, 0);
    gort_rwmutex_unlock(&rwmutex);
    gort_waitgroup_wait(&wg);
}

static void write_once(void *arg) {
    (void)arg;
    gort_rwmutex_lock(&rwmutex);
    gort_rwmutex_unlock(&rwmutex);
}

static bool may_read(void) {
    bool taken = gort_rwmutex_tryrlock(&rwmutex);
    if (taken) {
        gort_rwmutex_runlock(&rwmutex);
    }
    return taken;
}

TEST(a_read_write_lock_is_tried_without_waiting) {
    CHECK(gort_rwmutex_trylock(&rwmutex));
    CHECK(!gort_rwmutex_trylock(&rwmutex));
    CHECK(!may_read());
    gort_rwmutex_unlock(&rwmutex);

    CHECK(gort_rwmutex_tryrlock(&rwmutex));
    CHECK(!gort_rwmutex_trylock(&rwmutex));
    CHECK(may_read());
    spawn(&wg, write_once, NULL);
    WAIT_UNTIL(!may_read()); /* a waiting writer holds back new readers */
    gort_rwmutex_runlock(&rwmutex);
    gort_waitgroup_wait(&wg);
    CHECK(gort_rwmutex_trylock(&rwmutex));
}

static void read_and_write(void *arg) {
    (void)arg;
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 3 != 0 || !gort_rwmutex_tryrlock(&rwmutex)) {
            gort_rwmutex_rlock(&rwmutex);
        }
        int seen = guarded;
        readers_inside++;
        gort_yield();
        readers_inside--;
        CHECK_EQ(guarded, seen);
        gort_rwmutex_runlock(&rwmutex);
        if (i % 4 == 0) {
            if (i % 3 != 0 || !gort_rwmutex_trylock(&rwmutex)) {
                gort_rwmutex_lock(&rwmutex);
            }
            slow_increment(i);
            CHECK_EQ(readers_inside, 0);
            gort_rwmutex_unlock(&rwmutex);
        }
    }
}

TEST_PLAIN(a_writer_excludes_everyone) {
    spawn_many(&wg, 7, read_and_write, NULL);
    read_and_write(NULL);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(guarded, 8 * ROUNDS / 4);
}

static void keep_reading(void *arg) {
    (void)arg;
    while (!stop) {
        gort_rwmutex_rlock(&rwmutex);
        gort_sleep(100 * GORT_MICROSECOND);
        gort_rwmutex_runlock(&rwmutex);
    }
}

static void keep_writing(void *arg) {
    (void)arg;
    while (!stop) {
        gort_rwmutex_lock(&rwmutex);
        gort_sleep(100 * GORT_MICROSECOND);
        gort_rwmutex_unlock(&rwmutex);
    }
}

static void check_gets_turns_beside(gort_fn hog, void (*lock)(gort_rwmutex *),
                                    void (*unlock)(gort_rwmutex *)) {
    spawn_many(&wg, 8, hog, NULL);
    for (int i = 0; i < 10; i++) {
        let_others_park();
        lock(&rwmutex);
        unlock(&rwmutex);
    }
    stop = true;
    gort_waitgroup_wait(&wg);
}

TEST(readers_cannot_starve_a_writer) {
    check_gets_turns_beside(keep_reading, gort_rwmutex_lock, gort_rwmutex_unlock);
}

TEST(writers_cannot_starve_a_reader) {
    check_gets_turns_beside(keep_writing, gort_rwmutex_rlock, gort_rwmutex_runlock);
}
