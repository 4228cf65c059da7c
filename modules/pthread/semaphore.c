/* semaphore.c: semaphores, which stay libc's own. Only the way a goroutine waits for one changes.
 *
 * So a plain thread's wait is still interrupted by signals, and a semaphore that other processes
 * can post to still works: a goroutine waits for that kind as libc does, occupying a thread.
 *
 * A signal handler may post, but must not call gort. It leaves the waking to a relay thread. */
#include "internal.h"

#include <semaphore.h>

/* glibc and musl use at most the first half of a sem_t. After sem_open the rest may be anything. */
struct semaphore {
    char libc[sizeof(sem_t) - sizeof(uint64_t)];
    uint64_t mark; /* private_mark() if only this process can post */
} MAY_ALIAS;

static uint64_t private_mark(const sem_t *sem) {
    return (uintptr_t)sem ^ UINT64_C(0x676f727473656d61);
}

EXPORT int gort_pthread_sem_init(sem_t *sem, int shared, unsigned value) {
    int result = sem_init(sem, shared, value);
    ((struct semaphore *)sem)->mark = shared ? 0 : private_mark(sem);
    return result;
}

/* ---- The relay ---- */

static sem_t relay_bell;
static _Atomic bool relay_runs;

__attribute__((constructor(101))) static void prepare_relay(void) {
    sem_init(&relay_bell, 0, 0);
}

static void *relay(void *unused) {
    for (;;) {
        sem_wait(&relay_bell);
        while (sem_trywait(&relay_bell) == 0) {
        }
        gort__pthread_wake_everyone();
    }
    return unused;
}

/* Returns false if the system has no thread to give. */
static bool ensure_relay(void) {
    static gort_mutex lock;
    if (relay_runs || gort__pthread_is_simulated()) {
        return true;
    }
    gort_mutex_lock(&lock);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (!relay_runs && pthread_create(&thread, NULL, relay, NULL) == 0) {
        pthread_detach(thread);
        relay_runs = true;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    gort_mutex_unlock(&lock);
    return relay_runs;
}

/* ---- Posting and waiting ---- */

EXPORT int gort_pthread_sem_post(sem_t *sem) {
    if (sem_post(sem) != 0) {
        return -1;
    }
    if (gort__pthread_in_handler() && !gort__pthread_is_simulated()) {
        sem_post(&relay_bell);
    } else {
        gort__pthread_wake(sem, WAKE_ONE);
    }
    return 0;
}

static bool try_take(void *sem) {
    int saved = errno;
    bool taken = sem_trywait(sem) == 0;
    errno = saved;
    return taken;
}

static bool can_park_on(sem_t *sem) {
    return ((struct semaphore *)sem)->mark == private_mark(sem) && gort__pthread_may_park() &&
           ensure_relay();
}

static int park_on(sem_t *sem, struct limit limit) {
    int error = gort__pthread_await(sem, try_take, sem, limit);
    if (error) {
        errno = error;
    }
    return error ? -1 : 0;
}

EXPORT int gort_pthread_sem_wait(sem_t *sem) {
    return can_park_on(sem) ? park_on(sem, NO_LIMIT) : sem_wait(sem);
}

EXPORT int gort_pthread_sem_timedwait(sem_t *sem, const struct timespec *time) {
    return can_park_on(sem) ? park_on(sem, (struct limit){CLOCK_REALTIME, time})
                            : sem_timedwait(sem, time);
}

#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 30
EXPORT int gort_pthread_sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *time) {
    return can_park_on(sem) ? park_on(sem, (struct limit){clock, time})
                            : sem_clockwait(sem, clock, time);
}
#endif
