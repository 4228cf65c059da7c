/* waits.c: conditions, barriers, semaphores, sleeps and poll, and errno across them. */
#include "common.h"

#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static _Atomic int next_number;
static int counter;
enum { ROUNDS = 100 };

/* ---- Conditions ---- */

static void *take_turns(void *unused) {
    int own = next_number++;
    OK(pthread_mutex_lock(&mutex));
    for (int i = 0; i < ROUNDS; i++) {
        while (counter % CROWD != own) {
            OK(i % 2 ? pthread_cond_wait(&cond, &mutex)
                     : pthread_cond_timedwait(&cond, &mutex, &far_future));
        }
        counter++;
        OK(pthread_cond_broadcast(&cond));
    }
    OK(pthread_mutex_unlock(&mutex));
    return unused;
}

TEST_PLAIN(a_broadcast_reaches_every_waiter) {
    in_crowd(take_turns, NULL);
    CHECK_EQ(counter, CROWD * ROUNDS);
}

static void *time_out_on_each_clock(void *unused) {
    pthread_condattr_t attr;
    OK(pthread_condattr_init(&attr));
    OK(pthread_condattr_setclock(&attr, CLOCK_MONOTONIC));
    pthread_cond_t steady;
    OK(pthread_cond_init(&steady, &attr));
    OK(pthread_mutex_lock(&mutex));
    CHECK_WAITS(CLOCK_REALTIME, pthread_cond_timedwait(&cond, &mutex, &limit), ETIMEDOUT);
    CHECK_WAITS(CLOCK_MONOTONIC, pthread_cond_timedwait(&steady, &mutex, &limit), ETIMEDOUT);
#ifdef __GLIBC__
    CHECK_WAITS(CLOCK_MONOTONIC, pthread_cond_clockwait(&cond, &mutex, CLOCK_MONOTONIC, &limit),
                ETIMEDOUT);
    CHECK_EQ(pthread_cond_clockwait(&cond, &mutex, CLOCK_BOOTTIME, &far_future), EINVAL);
#endif
    CHECK_EQ(pthread_cond_timedwait(&cond, &mutex, &(struct timespec){0}), ETIMEDOUT);
    CHECK_EQ(pthread_cond_timedwait(&cond, &mutex, &malformed), EINVAL);
    CHECK_EQ(pthread_mutex_trylock(&mutex), EBUSY);
    OK(pthread_mutex_unlock(&mutex));
    OK(pthread_cond_destroy(&steady));
    return unused;
}

TEST_PLAIN(a_condition_times_out_on_its_own_clock) {
    on_main_and_in_thread(time_out_on_each_clock);
}

static pthread_cond_t *brief_cond;

static void *wait_or_destroy(void *unused) {
    OK(pthread_mutex_lock(&mutex));
    if (++counter == CROWD) {
        OK(pthread_cond_broadcast(brief_cond));
        OK(pthread_cond_destroy(brief_cond));
        free(brief_cond);
    }
    while (counter < CROWD) {
        OK(pthread_cond_timedwait(brief_cond, &mutex, &far_future));
    }
    OK(pthread_mutex_unlock(&mutex));
    return unused;
}

TEST_PLAIN(a_condition_may_be_freed_straight_after_a_broadcast) {
    brief_cond = malloc(sizeof *brief_cond);
    OK(pthread_cond_init(brief_cond, NULL));
    in_crowd(wait_or_destroy, NULL);
}

/* ---- Barriers ---- */

static _Atomic int arrivals, serial_threads;

static void *go_in_step(void *barrier) {
    for (int i = 1; i <= ROUNDS; i++) {
        arrivals++;
        int result = pthread_barrier_wait(barrier);
        CHECK_GE(arrivals, i * CROWD);
        CHECK_LT(arrivals, (i + 1) * CROWD);
        CHECK(result == 0 || result == PTHREAD_BARRIER_SERIAL_THREAD);
        serial_threads += result != 0;
        if (result != 0 && i == ROUNDS) {
            OK(pthread_barrier_destroy(barrier));
            free(barrier);
            break;
        }
    }
    return NULL;
}

TEST_PLAIN(a_barrier_keeps_threads_in_step_and_one_may_free_it) {
    pthread_barrier_t *barrier = malloc(sizeof *barrier);
    CHECK_EQ(pthread_barrier_init(barrier, NULL, 0), EINVAL);
    OK(pthread_barrier_init(barrier, NULL, CROWD));
    in_crowd(go_in_step, barrier);
    CHECK_EQ(serial_threads, ROUNDS);
}

/* ---- Semaphores ---- */

static sem_t batons[CROWD];

static void *pass_baton(void *unused) {
    int own = next_number++;
    for (int i = 0; i < ROUNDS; i++) {
        OK(i % 2 ? sem_wait(&batons[own]) : sem_timedwait(&batons[own], &far_future));
        CHECK_EQ(counter++ % CROWD, own);
        OK(sem_post(&batons[(own + 1) % CROWD]));
    }
    return unused;
}

TEST_PLAIN(semaphores_pass_a_baton_round_a_ring) {
    for (int i = 0; i < CROWD; i++) {
        OK(sem_init(&batons[i], 0, i == 0));
    }
    in_crowd(pass_baton, NULL);
    CHECK_EQ(counter, CROWD * ROUNDS);
}

static void *share_units(void *sem) {
    for (int i = 0; i < ROUNDS; i++) {
        OK(sem_wait(sem));
        CHECK_LE(++arrivals, 3);
        sched_yield();
        arrivals--;
        OK(sem_post(sem));
    }
    return NULL;
}

TEST_PLAIN(a_semaphore_admits_as_many_as_it_has_units) {
    OK(sem_init(batons, 0, 3));
    in_crowd(share_units, batons);
    int value;
    OK(sem_getvalue(batons, &value));
    CHECK_EQ(value, 3);
}

static void *fail_to_take(void *unused) {
    sem_t sem;
    OK(sem_init(&sem, 0, 0));
    CHECK_EQ(sem_trywait(&sem), -1);
    CHECK_EQ(errno, EAGAIN);
    CHECK_WAITS(CLOCK_REALTIME, sem_timedwait(&sem, &limit), -1);
    CHECK_EQ(errno, ETIMEDOUT);
    CHECK_EQ(sem_timedwait(&sem, &malformed), -1);
    CHECK_EQ(errno, EINVAL);
    OK(sem_destroy(&sem));
    return unused;
}

TEST_PLAIN(a_semaphore_fails_through_errno) {
    on_main_and_in_thread(fail_to_take);
}

static void *take_one(void *sem) {
    OK(sem_wait(sem));
    return NULL;
}

TEST_PLAIN(another_process_can_post_to_a_shared_semaphore, "native") {
    sem_t *sem = mmap(NULL, sizeof *sem, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    OK(sem_init(sem, 1, 0));
    pid_t child = fork();
    if (child == 0) {
        usleep(20000);
        _exit(sem_post(sem));
    }
    in_thread(take_one, sem);
    CHECK_EQ(waitpid(child, NULL, 0), child);
}

/* ---- Sleeps and poll ---- */

static void *sleep_in_every_way(void *unused) {
    const struct timespec brief = {0, 2000000};
    CHECK_WAITS(CLOCK_MONOTONIC, usleep(2000), 0);
    CHECK_WAITS(CLOCK_MONOTONIC, nanosleep(&brief, NULL), 0);
    CHECK_WAITS(CLOCK_MONOTONIC, clock_nanosleep(CLOCK_REALTIME, 0, &brief, NULL), 0);
    CHECK_WAITS(CLOCK_MONOTONIC, poll(NULL, 0, 2), 0);
    CHECK_WAITS(CLOCK_REALTIME, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &limit, NULL), 0);
    CHECK_WAITS(CLOCK_MONOTONIC, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &limit, NULL), 0);
    OK(sleep(0));
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &malformed, NULL), EINVAL);
    CHECK_EQ(nanosleep(&(struct timespec){-1, 0}, NULL), -1);
    CHECK_EQ(errno, EINVAL);
    return unused;
}

TEST_PLAIN(no_sleep_ends_early) {
    on_main_and_in_thread(sleep_in_every_way);
}

static void *write_later(void *fd) {
    usleep(1000);
    CHECK_EQ(write(*(int *)fd, "x", 1), 1);
    return NULL;
}

static void *poll_a_pipe(void *unused) {
    int ends[2];
    OK(pipe(ends));
    struct pollfd fds[] = {{ends[0], POLLIN, POLLERR}, {-1, POLLIN, POLLERR}};
    CHECK_EQ(poll(fds, 2, 0), 0);
    CHECK_WAITS(CLOCK_MONOTONIC, poll(fds, 2, 2), 0);
    CHECK_EQ(fds[0].revents | fds[1].revents, 0);
    pthread_t writer = start(write_later, &ends[1]);
    CHECK_EQ(poll(fds, 2, -1), 1);
    CHECK_EQ(fds[0].revents, POLLIN);
    finish(writer);
    OK(close(ends[1]));
    CHECK_EQ(poll(fds, 2, 0), 1);
    CHECK_EQ(fds[0].revents, POLLIN | POLLHUP);
    OK(close(ends[0]));
    return unused;
}

TEST_PLAIN(poll_waits_for_a_pipe) {
    on_main_and_in_thread(poll_a_pipe);
}

/* ---- errno ---- */

__attribute__((noinline)) static int after_a_sleep(int value) {
    usleep(10);
    return value;
}

static void *keep_errno(void *unused) {
    int own = 1000 + next_number++;
    for (int i = 0; i < ROUNDS; i++) {
        errno = 0;
        errno = after_a_sleep(own);
        CHECK_EQ(errno, own);
        OK(pthread_mutex_lock(&mutex));
        struct timespec now = after_ms(CLOCK_REALTIME, i % 20 == 0);
        pthread_cond_timedwait(&cond, &mutex, &now);
        OK(pthread_cond_signal(&cond));
        OK(pthread_mutex_unlock(&mutex));
        CHECK_EQ(errno, own);
        CHECK_EQ(close(-1), -1);
        sched_yield();
        CHECK_EQ(errno, EBADF);
    }
    return unused;
}

TEST_PLAIN(errno_is_a_threads_own_and_locks_leave_it_alone) {
    in_crowd(keep_errno, NULL);
}
