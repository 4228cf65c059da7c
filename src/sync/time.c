/* time.c: reading the clock, and sleeping. */
#include "sched/goroutine/park.h"

gort_time gort_now(void) {
    return GORT_TIME(gort__os_now());
}

/* The clock is never negative, so the sum can only overflow upwards. */
gort_time gort_after(gort_duration d) {
    int64_t sum;
    if (__builtin_add_overflow(gort__os_now(), d, &sum)) {
        return GORT_FOREVER;
    }
    return GORT_TIME(sum == NO_WAIT ? sum + 1 : sum);
}

gort_duration gort_since(gort_time t) {
    int64_t difference;
    return __builtin_sub_overflow(gort__os_now(), t.ns, &difference) ? INT64_MAX : difference;
}

ALWAYS_INLINE int sleep_until(int64_t deadline, bool is_ahead) {
    struct g *self = gort__enter_parking();
    int result = gort__cancelled(self) ? -ECANCELED : 0;
    if (result == 0 && is_ahead) {
        gort__wait_begin(self, WAIT_SLEEP, WAIT_CANCELS, deadline);
        result = gort__park(self, deadline);
    }
    gort__leave(self);
    return result == -ETIMEDOUT ? 0 : result;
}

int gort_sleep(gort_duration d) {
    return sleep_until(gort_after(d).ns, d > 0);
}

int gort_sleep_until(gort_time time) {
    return sleep_until(time.ns, time.ns > gort__os_now());
}
