/* Two workers count themselves as finished with a load and a store, and a loop polls for both. */
#include "bug.h"

#include <stdatomic.h>

static void finish(void *arg) {
    atomic_int *finished = arg;
    int before = *finished;
    gort_checkpoint();
    if (fixed) {
        ++*finished;
    } else {
        *finished = before + 1;
    }
}

BUG(polling_for_ever, GORT_SIM_ENDLESS, 0) {
    atomic_int finished = 0;
    gort_go(finish, &finished);
    gort_go(finish, &finished);
    while (finished < 2) {
        gort_yield();
    }
}
