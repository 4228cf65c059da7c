/* once.c: pthread_once, whose one int has no room for a gort_once. */
#include "internal.h"

enum { UNTRIED = PTHREAD_ONCE_INIT, RUNNING, DONE };

struct attempt {
    _Atomic int *state;
    bool must_run;
};

static bool claim_or_see_done(void *arg) {
    struct attempt *attempt = arg;
    int state = UNTRIED;
    attempt->must_run = atomic_compare_exchange_strong(attempt->state, &state, RUNNING);
    return state != RUNNING;
}

static void settle(_Atomic int *state, int outcome) {
    atomic_store(state, outcome);
    gort__pthread_wake(state, WAKE_ALL);
}

/* A thread that exits in the routine leaves the work to the next. */
static void give_up(void *state) {
    settle(state, UNTRIED);
}

int gort_pthread_once(pthread_once_t *once, void (*routine)(void)) {
    struct attempt attempt = {.state = (_Atomic int *)once};
    /* Acquire: pairs with the store in settle(). */
    if (atomic_load_explicit(attempt.state, memory_order_acquire) != DONE) {
        gort__pthread_await(once, claim_or_see_done, &attempt, NO_LIMIT);
    }
    if (attempt.must_run) {
        struct gort_pthread_cleanup cleanup;
        gort_pthread_cleanup_push(&cleanup, give_up, once);
        routine();
        gort_pthread_cleanup_pop(&cleanup, false);
        settle(attempt.state, DONE);
    }
    return 0;
}
