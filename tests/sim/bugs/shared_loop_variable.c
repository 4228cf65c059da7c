/* Workers get a pointer to the loop's variable, and say that they have started before reading it.
 */
#include "bug.h"

struct launch {
    int index;
    gort_chan *started;
    int *visits;
};

static void work(void *arg) {
    const struct launch *launch = arg;
    int early = fixed ? launch->index : 0;
    int *visits = launch->visits;
    gort_chan_send(launch->started, NULL);
    visits[fixed ? early : launch->index]++;
}

BUG(shared_loop_variable, GORT_SIM_PANIC, 0) {
    int visits[3] = {0};
    struct launch launch = {0, gort_chan_new(0, 1), visits};
    GORT_DEFER_RELEASE(launch.started);
    gort_waitgroup workers = {0};
    for (; launch.index < 2; launch.index++) {
        gort_waitgroup_go(&workers, work, &launch);
        gort_chan_recv(launch.started, NULL);
    }
    gort_waitgroup_wait(&workers);
    EXPECT(visits[0] == 1 && visits[1] == 1);
}
