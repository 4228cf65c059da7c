/* inspected.c: a program whose every P is stuck, for test_inspect.py. It ends when it is killed.
 * With the argument "headless", its main thread ends first. */
#include "scenario.h"

#include <gort-inspect.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static OWN_FRAME void stuck_in_a_loop(void *unused) {
    (void)unused;
    CHECK_EQ(gort_set_label("<b>\"\n", "</script>"), 0);
    printf("inspecting on port %d\n", gort_inspect_serve(":0"));
    fflush(stdout);
    for (;;) {
        NO_TAIL_CALL();
    }
}

/* Its tail call leaves a goroutine with no frame but the runtime's, which must still be counted. */
static int stuck(int argc, char **argv) {
    (void)argc, (void)argv;
    CHECK_EQ(gort_go(stuck_in_a_loop, NULL), 0);
    return gort_chan_recv(NULL, NULL);
}

static void outlive_the_main_thread(void *unused) {
    WAIT_UNTIL(access("/proc/self/exe", F_OK) != 0);
    stuck_in_a_loop(unused);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "headless") == 0) {
        CHECK_EQ(gort_go(outlive_the_main_thread, NULL), 0);
        pthread_exit(NULL);
    }
    gort_main(stuck, argc, argv);
}
