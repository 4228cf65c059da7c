/* Under ThreadSanitizer, calls cannot be interrupted, and the program is told. */
#include "go.h"

#include <poll.h>

static void cancel_and_sleep(void *unused) {
    (void)unused;
    gort_ctx_cancel(gort_ctx_current());
    CHECK_EQ(poll(NULL, 0, 500), 0);
}

CHILD(cancel_twice) {
    for (int i = 0; i < 2; i++) {
        GORT_WITH_DEADLINE(GORT_FOREVER);
        CHECK_EQ(gort_call_cancellable(cancel_and_sleep, NULL), -ECANCELED);
    }
}

TEST(the_call_runs_on_and_the_reason_is_given_once, "procs=2") {
    struct test_child child = RUN_CHILD(cancel_twice);
    CHECK_EQ(child.status, 0);
    CHECK_EQ(test_occurrences(child.err, "cannot interrupt system calls"), 1);
}
