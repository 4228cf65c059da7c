/* What a correct program asks of libc, and what it does to be debugged. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include "bug.h"
#include "sim.h"

/* ---- Locks ---- */

struct locks {
    pthread_mutex_t plain, recursive;
    pthread_rwlock_t rw;
    pthread_spinlock_t spin;
    mtx_t c11;
    pthread_once_t once;
    int counts[6];
};

static void count_slowly(int *count) {
    int seen = *count;
    gort_sleep(GORT_SECOND);
    *count = seen + 1;
}

static void use_every_lock(void *arg) {
    struct locks *l = arg;
    pthread_once(&l->once, gort_yield);
    pthread_mutex_lock(&l->plain);
    count_slowly(&l->counts[0]);
    pthread_mutex_unlock(&l->plain);

    while (pthread_mutex_trylock(&l->recursive) != 0) {
        gort_sleep(GORT_SECOND);
    }
    pthread_mutex_lock(&l->recursive);
    pthread_mutex_unlock(&l->recursive);
    count_slowly(&l->counts[1]);
    pthread_mutex_unlock(&l->recursive);

    pthread_rwlock_wrlock(&l->rw);
    count_slowly(&l->counts[2]);
    pthread_rwlock_unlock(&l->rw);
    pthread_rwlock_rdlock(&l->rw);
    int seen = l->counts[2];
    gort_sleep(GORT_SECOND);
    CHECK_EQ(l->counts[2], seen);
    pthread_rwlock_unlock(&l->rw);

    pthread_spin_lock(&l->spin);
    count_slowly(&l->counts[3]);
    pthread_spin_unlock(&l->spin);
    CHECK_EQ(mtx_lock(&l->c11), thrd_success);
    count_slowly(&l->counts[4]);
    CHECK_EQ(mtx_unlock(&l->c11), thrd_success);
    flockfile(stdout);
    count_slowly(&l->counts[5]);
    funlockfile(stdout);
}

static void share_every_lock(void *unused) {
    (void)unused;
    struct locks l = {.plain = PTHREAD_MUTEX_INITIALIZER,
                      .rw = PTHREAD_RWLOCK_INITIALIZER,
                      .once = PTHREAD_ONCE_INIT};
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&l.recursive, &recursive);
    pthread_spin_init(&l.spin, PTHREAD_PROCESS_PRIVATE);
    CHECK_EQ(mtx_init(&l.c11, mtx_plain), thrd_success);
    TOGETHER(&l, use_every_lock, use_every_lock, use_every_lock);
    for (size_t i = 0; i < sizeof l.counts / sizeof *l.counts; i++) {
        CHECK_EQ(l.counts[i], 3);
    }
}

TEST_PLAIN(the_locks_of_libc_keep_goroutines_apart) {
    check_passes(share_every_lock, NULL, SEEDS);
}

static pthread_mutex_t lasting = PTHREAD_MUTEX_INITIALIZER;

static void hold_for_ever(void *unused) {
    pthread_mutex_lock(&lasting);
    sleep_for_ever(unused);
}

static void wait_for_the_holder(void *unused) {
    gort_go(hold_for_ever, unused);
    gort_sleep(GORT_SECOND);
    time_t start = time(NULL);
    CHECK_EQ(pthread_mutex_timedlock(&lasting, &(struct timespec){start + 60, 0}), ETIMEDOUT);
    CHECK_EQ(time(NULL), start + 60);
    pthread_mutex_lock(&lasting);
}

TEST_PLAIN(a_wait_for_such_a_lock_can_time_out_or_be_a_deadlock) {
    CHECK_EQ(gort_sim_run(NULL, wait_for_the_holder, NULL, NULL), GORT_SIM_DEADLOCK);
    CHECK_EQ(pthread_mutex_trylock(&lasting), 0);
}

/* ---- Clocks and chance ---- */

static void read_every_clock(void *unused) {
    (void)unused;
    struct timespec steady, date;
    struct timeval day;
    time_t start = time(NULL);
    GORT_WITH_DEADLINE(gort_after(GORT_SECOND)); /* which ends none of these sleeps */
    sleep(3600);
    usleep(500000);
    nanosleep(&(struct timespec){9, 500000000}, NULL);
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){time(NULL) + 5, 0}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &steady);
    CHECK_EQ(steady.tv_sec * GORT_SECOND + steady.tv_nsec, gort_now().ns);
    CHECK_EQ(timespec_get(&date, TIME_UTC), TIME_UTC);
    gettimeofday(&day, NULL);
    CHECK_EQ(date.tv_sec - start, 3615);
    CHECK_EQ(day.tv_sec - start, 3615);
    for (gort_time end = gort_after(GORT_MILLISECOND);
         steady.tv_sec * GORT_SECOND + steady.tv_nsec < end.ns;) {
        clock_gettime(CLOCK_MONOTONIC, &steady);
    }
}

TEST_PLAIN(the_clocks_and_sleeps_of_libc_are_virtual_in_a_run_only) {
    time_t start = time(NULL);
    check_passes(read_every_clock, NULL, 5);
    CHECK_LT(time(NULL) - start, 3600);
}

/* NOLINTBEGIN(cert-msc30-c,cert-msc50-cpp,cert-msc32-c,cert-msc51-cpp) */
static void roll_dice(void *seen) {
    gort_sleep(rand() + random() + lrand48());
    srand(42);
    int first = rand();
    srand(42);
    CHECK_EQ(rand(), first);
    *(unsigned *)seen |= 1U << first % 4;
}
/* NOLINTEND(cert-msc30-c,cert-msc50-cpp,cert-msc32-c,cert-msc51-cpp) */

TEST_PLAIN(rand_follows_the_seed) {
    unsigned seen = 0;
    check_passes(roll_dice, &seen, SEEDS);
    CHECK_EQ(seen, 0xf);
}

/* ---- Logging ---- */

static gort_fd log_fd = -1;
static gort_writer *log_output;

static void open_log(void) {
    log_fd = gort_fd_adopt(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
    log_output = gort_writer_new(log_fd, 0);
    CHECK(log_output);
}

static void log_line(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    GORT_SHIELD(gort_after(GORT_SECOND));
    pthread_mutex_lock(&lock);
    CHECK_EQ(gort_printf(log_fd, GORT_FOREVER, "%.0s%.0u%.0u.", gort_sim_host(), gort_id() == 0,
                         gort_now().ns == 0 || time(NULL) == 0),
             0);
    pthread_mutex_unlock(&lock);
    CHECK_EQ(gort_writer_printf(log_output, GORT_FOREVER, "%c", '!'), 0);
}

struct office {
    void (*note)(void);
    gort_chan *work;
};

static void work(void *arg) {
    const struct office *office = arg;
    for (int i = 0; i < 3; i++) {
        office->note();
        gort_chan_send_until(office->work, NULL, gort_after(GORT_SECOND));
        office->note();
        gort_chan_recv_until(office->work, NULL, gort_after(2 * GORT_SECOND));
    }
}

static void run_office(void *note) {
    struct office office = {(void (*)(void))note, gort_chan_new(0, 1)};
    TOGETHER(&office, work, work, work);
    gort_chan_release(office.work);
}

static void say_nothing(void) {}

static uint64_t fingerprint_of(uint64_t seed, void (*note)(void)) {
    gort_sim_options options = {.seed = seed, .runs = 1, .flags = GORT_SIM_STALLS};
    gort_sim_result result;
    CHECK_EQ(gort_sim_run(&options, run_office, (void *)note, &result), 0);
    return result.fingerprint;
}

static void log_anew(void *unused) {
    (void)unused;
    open_log();
    log_line();
}

CHILD_PLAIN(logging) {
    open_log();
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        CHECK_EQ(fingerprint_of(seed, log_line), fingerprint_of(seed, say_nothing));
    }
    CHECK_EQ(gort_sim_run(NULL, sleep_for_ever, NULL, NULL), GORT_SIM_DEADLOCK);
    fingerprint_of(1, log_line);
    int first_free = dup(STDIN_FILENO);
    check_passes(log_anew, NULL, 100);
    CHECK_LT(dup(STDIN_FILENO), first_free + 100);
}

TEST_PLAIN(a_log_gets_every_line_and_changes_no_run) {
    struct test_child child = RUN_CHILD(logging);
    CHECK_EQ(child.status, 0);
    CHECK_EQ(test_occurrences(child.out, "."), (SEEDS + 1) * 18 + 200);
    CHECK_EQ(test_occurrences(child.out, ".!"), (SEEDS + 1) * 18 + 200);
}
