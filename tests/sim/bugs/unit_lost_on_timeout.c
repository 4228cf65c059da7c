/* A timeout that comes between taking a unit and using it returns without giving the unit back. */
#include "bug.h"

static void handle(gort_sema *units) {
    GORT_WITH_DEADLINE(gort_after(5 * GORT_SECOND));
    if (gort_sema_acquire(units, 1, GORT_FOREVER) != 0) {
        return;
    }
    if (gort_ctx_error(gort_ctx_current()) != 0 && !fixed) {
        return;
    }
    gort_sema_release(units, 1);
}

BUG(unit_lost_on_timeout, GORT_SIM_DEADLOCK, GORT_SIM_STALLS) {
    gort_sema *units = gort_sema_new(2);
    for (int request = 0; request < 5; request++) {
        handle(units);
    }
    gort_sema_acquire(units, 2, GORT_FOREVER); /* waits for all requests to end */
    gort_sema_free(units);
}
