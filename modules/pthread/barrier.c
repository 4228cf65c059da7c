/* barrier.c: barriers. Arrivals are numbered, and each waits for the last number of its round. */
#include "internal.h"

struct barrier {
    uint64_t count;
    _Atomic uint64_t arrivals;
    _Atomic uint64_t departures; /* counting one is its last access */
} MAY_ALIAS;
_Static_assert(sizeof(struct barrier) <= sizeof(pthread_barrier_t), "it must fit in its storage");

struct round {
    struct barrier *barrier;
    uint64_t last;
};

EXPORT int gort_pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attr,
                                     unsigned count) {
    int shared = PTHREAD_PROCESS_PRIVATE;
    if (attr) {
        pthread_barrierattr_getpshared(attr, &shared);
    }
    if (count == 0 || shared != PTHREAD_PROCESS_PRIVATE) {
        return count == 0 ? EINVAL : ENOTSUP;
    }
    *(struct barrier *)barrier = (struct barrier){.count = count};
    return 0;
}

static bool is_complete(void *arg) {
    const struct round *round = arg;
    return round->barrier->arrivals >= round->last;
}

EXPORT int gort_pthread_barrier_wait(pthread_barrier_t *barrier) {
    struct barrier *b = (struct barrier *)barrier;
    uint64_t number = ++b->arrivals;
    struct round round = {b, (number + b->count - 1) / b->count * b->count};
    if (number == round.last) {
        gort__pthread_wake(b, WAKE_ALL);
    } else {
        gort__pthread_await(b, is_complete, &round, NO_LIMIT);
    }
    b->departures++;
    return number == round.last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

/* The first to leave may destroy it, while the others have been woken but have yet to run. */
EXPORT int gort_pthread_barrier_destroy(pthread_barrier_t *barrier) {
    struct barrier *b = (struct barrier *)barrier;
    if (b->count > 0 && b->arrivals % b->count != 0) {
        return EBUSY;
    }
    while (b->departures != b->arrivals) {
        gort_pthread_sched_yield();
    }
    return 0;
}
