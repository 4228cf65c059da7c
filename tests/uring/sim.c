/* gort-uring under gort-sim, where there are no rings. */
#include "../sim/sim.h"
#include "uring.h"

static void use_a_file(void *unused) {
    (void)unused;
    CHECK_EQ(perform_nop(GORT_FOREVER), -ENOSYS);
    int file = new_file();
    char text[8] = "";
    CHECK_EQ(gort_uring_pwrite(file, "hello", 5, 0, GORT_FOREVER), 5);
    CHECK_EQ(gort_uring_fsync(file, GORT_FOREVER), 0);
    CHECK_EQ(gort_uring_pread(file, text, sizeof text, 1, GORT_FOREVER), 4);
    CHECK_STR(text, "ello");
    CHECK_EQ(close(file), 0);
}

TEST_PLAIN(the_file_calls_work_and_repeat) {
    check_passes(use_a_file, NULL, 3);
}
