/* A shared library that calls back under its lock, and a program that uses it, for tools.sh. */
void call_under_lock(void (*callback)(void));

#ifdef LIBRARY
#include <pthread.h>

void call_under_lock(void (*callback)(void)) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    callback();
    pthread_mutex_unlock(&lock);
}
#else
#include <gort-sim.h>

static void call(void *unused) {
    (void)unused;
    call_under_lock(gort_yield);
}

static void test(void *unused) {
    gort_go(call, unused);
    call(unused);
}

int main(void) {
    return gort_sim_run(NULL, test, NULL, NULL);
}
#endif
