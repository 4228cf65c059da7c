/* Each kind is this file with another macro. */
#include "library.h"

#include <pthread.h>

#ifdef WITH_GORT
#include <gort.h>

void (*library_yield)(void) = gort_yield;
#endif

#if defined(WITH_THREAD_LOCAL)

static _Thread_local void *current;

static __attribute__((noinline)) void *swap_current(void *call) {
    void *before = current;
    current = call;
    __asm__ volatile("" : : : "memory");
    return before;
}

bool library_call(void (*fn)(void *arg), void *arg) {
    char call;
    void *outer = swap_current(&call);
    fn(arg);
    return swap_current(outer) == &call;
}

#elif defined(WITH_KEY)

static pthread_key_t key;

__attribute__((constructor)) static void make_key(void) {
    pthread_key_create(&key, NULL);
}

bool library_call(void (*fn)(void *arg), void *arg) {
    char call = 0;
    pthread_setspecific(key, &call);
    fn(arg);
    return pthread_getspecific(key) == &call;
}

#elif defined(WITH_MUTEX)

bool library_call(void (*fn)(void *arg), void *arg) {
    pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&lock);
    fn(arg);
    return pthread_mutex_unlock(&lock) == 0;
}

#else

#ifdef WITH_IMPORT /* stateful, and yet its one function is the same as the stateless kind's */
int (*library_import)(pthread_mutex_t *) = pthread_mutex_lock;
#endif

bool library_call(void (*fn)(void *arg), void *arg) {
    fn(arg);
    return true;
}

#endif
