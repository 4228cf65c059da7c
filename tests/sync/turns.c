/* Who runs when, around a lock: its next owner is not kept waiting, and its queue shows an
 * overload. One P makes the order certain. */
#include "go.h"

#include <stdatomic.h>

#define LONG_TURN (400 * GORT_MICROSECOND)

static gort_waitgroup wg;
static gort_mutex mutex;
static gort_rwmutex rwmutex;
static gort_sema *sema;

struct kind {
    void (*lock)(void), (*unlock)(void);
};

static void lock_mutex(void) {
    gort_mutex_lock(&mutex);
}
static void unlock_mutex(void) {
    gort_mutex_unlock(&mutex);
}
static void lock_writing(void) {
    gort_rwmutex_lock(&rwmutex);
}
static void unlock_writing(void) {
    gort_rwmutex_unlock(&rwmutex);
}
static void lock_reading(void) {
    gort_rwmutex_rlock(&rwmutex);
}
static void unlock_reading(void) {
    gort_rwmutex_runlock(&rwmutex);
}
static void acquire_unit(void) {
    CHECK_EQ(gort_sema_acquire(sema, 1, GORT_FOREVER), 0);
}
static void release_unit(void) {
    gort_sema_release(sema, 1);
}

static struct kind locking = {lock_mutex, unlock_mutex};
static struct kind writing = {lock_writing, unlock_writing};
static struct kind reading = {lock_reading, unlock_reading};
static struct kind acquiring = {acquire_unit, release_unit};

/* ---- The next owner ---- */

enum { WORKERS = 24, AHEAD = 4 };
static atomic_int turns, asked, turns_when_served;
static atomic_bool stop;
static _Atomic int64_t workers_time, others_time_when_served;

static void work(void *arg) {
    (void)arg;
    for (; !stop; gort_yield()) {
        int64_t start = gort_now().ns;
        burn_cpu(LONG_TURN);
        workers_time += gort_now().ns - start;
        turns++;
    }
}

/* A clock that stands still while a worker runs. The workers are owed as much time as it shows,
 * which is little unless the kernel takes the CPU away in another's turn. */
static int64_t others_time(void) {
    return gort_now().ns - workers_time;
}

static void lock_briefly(void *arg) {
    const struct kind *kind = arg;
    asked++;
    kind->lock();
    turns_when_served = turns;
    others_time_when_served = others_time();
    kind->unlock();
}

static void compute_then_lock(void *kind) {
    for (int i = 0; i < 3; i++) {
        gort_yield();
        burn_cpu(LONG_TURN);
    }
    lock_briefly(kind);
}

/* Waiters whose last turn was long must not each go behind all the workers, or the last would wait
 * for all of that. */
static void check_served_promptly(struct kind *holder, struct kind *ahead, struct kind *last) {
    gort_waitgroup waiters = {{0, 0}};
    holder->lock();
    spawn_many(&waiters, AHEAD, compute_then_lock, ahead);
    WAIT_UNTIL(asked == AHEAD);
    spawn(&waiters, lock_briefly, last);
    spawn_many(&wg, WORKERS, work, NULL);
    WAIT_UNTIL(asked > AHEAD && turns > 2 * WORKERS);
    int before = turns;
    int64_t start = others_time();
    holder->unlock();
    gort_waitgroup_wait(&waiters);
    int64_t owed = (others_time_when_served - start) / LONG_TURN;
    CHECK_LE(turns_when_served - before - owed, 2 * (AHEAD + 1));
    stop = true;
    gort_waitgroup_wait(&wg);
}

TEST(a_mutexs_next_owner_waits_behind_no_workers, "procs=1", "native") {
    check_served_promptly(&locking, &locking, &locking);
}

TEST(nor_do_readers_that_a_writer_waits_for, "procs=1", "native") {
    check_served_promptly(&writing, &reading, &writing);
}

TEST(nor_do_writers, "procs=1", "native") {
    check_served_promptly(&reading, &writing, &writing);
}

TEST(nor_do_a_semaphores_waiters, "procs=1", "native") {
    sema = gort_sema_new(1);
    check_served_promptly(&acquiring, &acquiring, &acquiring);
    gort_sema_free(sema);
}

enum { TURNS_HELD = 20 };
static atomic_int turns_held;

static void hold_in_background(void *arg) {
    const struct kind *kind = arg;
    CHECK_GE(gort_set_priority(GORT_BACKGROUND), 0);
    kind->lock();
    for (; turns_held < TURNS_HELD; gort_yield()) {
        burn_cpu(LONG_TURN);
        turns_held++;
    }
    kind->unlock();
}

/* In the background it has one turn for dozens of the others'. */
static void check_holder_is_hurried(struct kind *holder, struct kind *waiter) {
    turns_held = 0;
    stop = false;
    spawn(&wg, hold_in_background, holder);
    WAIT_UNTIL(turns_held > 0);
    spawn_many(&wg, 2, work, NULL);
    int before = turns;
    int held_before = turns_held;
    int64_t start = gort_now().ns;
    WAIT_UNTIL(turns > before + 2 * TURNS_HELD);
    /* Nobody has been waiting for it. It earns its 1/32 of any time that the kernel took, too. */
    int64_t turns_lost = (gort_now().ns - start) / LONG_TURN - (turns - before);
    CHECK_LE(turns_held - held_before - turns_lost / 32, TURNS_HELD / 2);
    before = turns;
    start = others_time();
    waiter->lock();
    CHECK_LE(turns - before, 2 * (others_time() - start) / LONG_TURN + 4 * TURNS_HELD);
    waiter->unlock();
    stop = true;
    gort_waitgroup_wait(&wg);
}

TEST(a_background_holder_is_hurried_only_once_it_is_waited_for, "procs=1", "native") {
    sema = gort_sema_new(1);
    check_holder_is_hurried(&locking, &locking);
    check_holder_is_hurried(&reading, &writing);
    check_holder_is_hurried(&writing, &reading);
    check_holder_is_hurried(&acquiring, &acquiring);
    gort_sema_free(sema);
}

static void lock_twice(void *retaken) {
    asked++;
    gort_mutex_lock(&mutex);
    gort_mutex_unlock(&mutex);
    *(bool *)retaken = gort_mutex_trylock(&mutex);
    if (*(bool *)retaken) {
        gort_mutex_unlock(&mutex);
    }
}

/* If it were handed from each old waiter to the next, it would never be free again. */
TEST(a_mutex_is_handed_only_to_a_waiter_that_has_lost, "procs=1") {
    bool retaken[3];
    gort_mutex_lock(&mutex);
    for (int i = 0; i < 3; i++) {
        spawn(&wg, lock_twice, &retaken[i]);
        WAIT_UNTIL(asked > i);
    }
    do {
        gort_sleep(BRIEFLY);
        gort_mutex_unlock(&mutex);
    } while (gort_mutex_trylock(&mutex));
    gort_waitgroup_wait(&wg);
    CHECK(retaken[0] && retaken[1] && retaken[2]);
}

static int acquire_as_member(void *arg) {
    (void)arg;
    asked++;
    return gort_sema_acquire(sema, 1, GORT_FOREVER);
}

/* No waiter has to run before the next can be served. */
TEST(a_release_serves_every_waiter_that_it_is_enough_for, "procs=1") {
    sema = gort_sema_new(AHEAD);
    CHECK_EQ(gort_sema_acquire(sema, AHEAD, GORT_NO_WAIT), 0);
    gort_group *group = gort_group_new(NULL, 0);
    for (int i = 0; i < AHEAD; i++) {
        CHECK_EQ(gort_group_go(group, acquire_as_member, NULL), 0);
    }
    WAIT_UNTIL(asked == AHEAD);
    gort_sema_release(sema, AHEAD);
    gort_ctx_cancel(gort_group_ctx(group));
    CHECK_EQ(gort_group_join(group), 0);
    gort_sema_free(sema);
}

/* ---- Overload ---- */

enum { JOBS = 100, JOBS_WITHIN_PATIENCE = 5 };
#define PATIENCE (JOBS_WITHIN_PATIENCE * LONG_TURN)
static atomic_int refused;

static void do_job(int error, void (*unlock)(void)) {
    refused += error != 0;
    if (error == 0) {
        burn_cpu(LONG_TURN);
        unlock();
    }
}

static void job_under_mutex(void *arg) {
    (void)arg;
    do_job(gort_mutex_lock_until(&mutex, gort_after(PATIENCE)), unlock_mutex);
}

static void job_under_semaphore(void *arg) {
    (void)arg;
    do_job(gort_sema_acquire(sema, 1, gort_after(PATIENCE)), release_unit);
}

static void job_under_context(void *arg) {
    (void)arg;
    GORT_WITH_DEADLINE(gort_after(PATIENCE));
    do_job(gort_sema_acquire(sema, 1, GORT_FOREVER), release_unit);
}

/* If each found the lock free, however long it had waited to start, none would be refused. */
static void check_sheds(gort_fn job) {
    refused = 0;
    run_many(JOBS, job, NULL);
    CHECK_GE(refused, JOBS / 2);
    CHECK_LT(refused, JOBS);
}

TEST(a_mutex_with_a_deadline_sheds_an_overload, "procs=1", "native") {
    check_sheds(job_under_mutex);
}

TEST(so_does_a_semaphore_with_a_unit_for_each_p_or_more, "procs=1", "native") {
    for (size_t units = 1; units <= 16; units *= 4) {
        sema = gort_sema_new(units);
        check_sheds(job_under_semaphore);
        check_sheds(job_under_context);
        gort_sema_free(sema);
    }
}

static void count_turns(void *arg) {
    (void)arg;
    for (; !stop; gort_yield()) {
        turns++;
    }
}

TEST(a_hold_that_is_a_small_part_of_the_work_does_not_yield, "procs=1", "native") {
    spawn(&wg, count_turns, NULL);
    int yields = 0;
    for (int i = 0; i < JOBS; i++) {
        burn_cpu(LONG_TURN / 2);
        gort_yield();
        int before = turns;
        CHECK_EQ(gort_mutex_lock_until(&mutex, gort_after(AN_HOUR)), 0);
        yields += turns != before;
        burn_cpu(LONG_TURN / 20);
        gort_mutex_unlock(&mutex);
    }
    CHECK_LT(yields, JOBS / 2); /* a hold looks long if the kernel interrupts it */
    stop = true;
    gort_waitgroup_wait(&wg);
}
