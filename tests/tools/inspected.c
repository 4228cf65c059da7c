/* inspected.c: a program whose every P is stuck, for test_inspect.py. It ends when it is killed. */
#include "scenario.h"

#include <gort-inspect.h>
#include <stdio.h>

static OWN_FRAME void stuck_in_a_loop(void *unused) {
    (void)unused;
    CHECK_EQ(gort_set_label("<b>\"\n", "</script>"), 0);
    printf("inspecting on port %d\n", gort_inspect_serve(":0"));
    fflush(stdout);
    for (;;) {
        NO_TAIL_CALL();
    }
}

static void stuck(void) {
    CHECK_EQ(gort_go(stuck_in_a_loop, NULL), 0);
    gort_chan_recv(NULL, NULL);
}

const struct scenario scenarios[] = {SCENARIO(stuck), {0}};
