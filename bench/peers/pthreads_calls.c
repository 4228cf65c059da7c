/* The waiting benchmark's `calls` background, with a thread for each goroutine. bench-observer runs
 * it. Two semaphores stand in for the buffered channel. */
#include "ledger.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static sem_t room, results;

static void *call_and_send(void *unused) {
    for (;;) {
        usleep(CALL_MICROS);
        sem_wait(&room);
        sem_post(&results);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3 || strcmp(argv[1], "none") != 0 || strcmp(argv[2], "calls") != 0)
        fail("usage: bench-pthreads-calls none calls");
    ledger_attach();
    sem_init(&room, 0, CALL_BUFFER);
    sem_init(&results, 0, 0);
    ledger_begin();
    for (int64_t i = 0; i < ledger->crowd; i++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, call_and_send, NULL);
        if (error)
            fail("pthread_create: %s", strerror(error));
    }
    for (;;) {
        sem_wait(&results);
        sem_post(&room);
        ledger->turns++;
    }
}
