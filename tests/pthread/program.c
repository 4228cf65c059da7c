/* program.c: a threaded program in plain C99, which knows nothing of gort. It is compiled in every
 * dialect by headers.sh, and against an installation by the install tests. */
#if defined(LATE_FEATURES)
#define _GNU_SOURCE
#elif defined(__STRICT_ANSI__)
#define _POSIX_C_SOURCE 200809L
#endif

/* Members may have the names of mapped functions, on either side of the includes. */
struct before {
    int poll, sleep, signal, time;
};

#ifdef REVERSED
#include <unistd.h>

#include <stdio.h>

#include <signal.h>

#include <semaphore.h>

#include <pthread.h>

#include <poll.h>

#include <errno.h>
#else
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t done;
static int total;

static void unlock(void *lock) {
    pthread_mutex_unlock(lock);
}

static void post(int signo) {
    (void)signo;
    sem_post(&done);
}

static void *add(void *amount) {
    struct before members = {1, 0, SIGUSR1, 0};
    struct pollfd nothing[1] = {{-1, 0, 0}};
    poll(nothing, (nfds_t) * (int *)amount % 2, members.poll);
    sleep((unsigned)members.sleep);
    errno = pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    total += *(int *)amount + errno;
    signal(members.signal, post);
    raise(members.signal);
    pthread_cleanup_pop(1);
    return NULL;
}

int main(void) {
    int (*const create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) =
        pthread_create;
    int amounts[] = {20, 22};
    pthread_t threads[2];
    sem_init(&done, 0, 0);
    for (int i = 0; i < 2; i++) {
        create(&threads[i], NULL, add, &amounts[i]);
    }
    for (int i = 0; i < 2; i++) {
        sem_wait(&done);
        pthread_join(threads[i], NULL);
    }
    printf("%d\n", total);
    return 0;
}
