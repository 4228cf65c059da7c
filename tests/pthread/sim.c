/* sim.c: a threaded program's source, searched by gort-sim. */
#include "common.h"

#include <gort-sim.h>
#include <semaphore.h>
#include <sys/time.h>

static int search(gort_fn test, void *arg, gort_sim_result *result) {
    gort_sim_options options = {.runs = 100, .flags = GORT_SIM_TWICE};
    return gort_sim_run(&options, test, arg, result);
}

struct shared {
    pthread_mutex_t mutex;
    pthread_cond_t cond;
    pthread_rwlock_t rwlock;
    pthread_barrier_t barrier;
    pthread_once_t once;
    pthread_key_t key;
    sem_t sem;
    int counts[3];
    bool is_faulty;
};

static void count_slowly(int *counter) {
    int seen = *counter;
    sched_yield();
    *counter = seen + 1;
}

static void nap(void) {
    sleep(1);
}

static void *use_everything(void *arg) {
    struct shared *s = arg;
    OK(pthread_once(&s->once, nap));
    OK(pthread_setspecific(s->key, &s));
    OK(s->is_faulty ? pthread_rwlock_rdlock(&s->rwlock) : pthread_rwlock_wrlock(&s->rwlock));
    count_slowly(&s->counts[0]);
    OK(pthread_rwlock_unlock(&s->rwlock));
    pthread_barrier_wait(&s->barrier);
    OK(sem_wait(&s->sem));
    count_slowly(&s->counts[1]);
    OK(sem_post(&s->sem));
    OK(pthread_mutex_lock(&s->mutex));
    count_slowly(&s->counts[2]);
    OK(pthread_cond_broadcast(&s->cond));
    while (s->counts[2] < CROWD) {
        OK(pthread_cond_wait(&s->cond, &s->mutex));
    }
    OK(pthread_mutex_unlock(&s->mutex));
    CHECK(pthread_getspecific(s->key) == &s);
    return NULL;
}

static void run_crowd(void *is_faulty) {
    struct shared s = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                       PTHREAD_RWLOCK_INITIALIZER, .once = PTHREAD_ONCE_INIT,
                       .is_faulty = is_faulty};
    OK(pthread_barrier_init(&s.barrier, NULL, CROWD));
    OK(pthread_key_create(&s.key, NULL));
    OK(sem_init(&s.sem, 0, 1));
    in_crowd(use_everything, &s);
    OK(pthread_key_delete(s.key));
    if (s.counts[0] + s.counts[1] + s.counts[2] != 3 * CROWD) {
        gort_panic("a count was lost");
    }
}

TEST_PLAIN(a_right_program_passes_and_replays) {
    OK(search(run_crowd, NULL, NULL));
}

TEST_PLAIN(a_write_under_a_read_lock_is_found) {
    gort_sim_result result;
    CHECK_EQ(search(run_crowd, &result, &result), GORT_SIM_PANIC);
    CHECK_STR(result.message, "a count was lost");
}

static void *lock_both(void *arg) {
    pthread_mutex_t **pair = arg;
    OK(pthread_mutex_lock(pair[0]));
    OK(pthread_mutex_lock(pair[1]));
    OK(pthread_mutex_unlock(pair[1]));
    OK(pthread_mutex_unlock(pair[0]));
    return NULL;
}

static void lock_in_both_orders(void *unused) {
    (void)unused;
    pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t b = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t *ring[] = {&a, &b, &a};
    pthread_t other = start(lock_both, ring);
    lock_both(ring + 1);
    finish(other);
}

TEST_PLAIN(a_deadlock_is_found) {
    CHECK_EQ(search(lock_in_both_orders, NULL, NULL), GORT_SIM_DEADLOCK);
}

static void wait_two_hours(void *unused) {
    (void)unused;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    time_t before = time(NULL);
    struct timeval now;
    OK(gettimeofday(&now, NULL));
    OK(pthread_mutex_lock(&mutex));
    struct timespec limit = {now.tv_sec + 3600, now.tv_usec * 1000};
    CHECK_EQ(pthread_cond_timedwait(&cond, &mutex, &limit), ETIMEDOUT);
    CHECK(has_passed(CLOCK_REALTIME, limit));
    OK(sleep(3600));
    CHECK_GE(time(NULL) - before, 7200);
    CHECK_LE(time(NULL) - before, 7201);
}

TEST_PLAIN(the_programs_clocks_are_virtual) {
    OK(search(wait_two_hours, NULL, NULL));
}
