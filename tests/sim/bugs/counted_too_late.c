/* A job is counted in the wait group only after it has been queued, and may be done by then. */
#include "bug.h"

struct queue {
    gort_chan *jobs;
    gort_waitgroup unfinished;
};

static void submit(void *arg) {
    struct queue *queue = arg;
    gort_waitgroup_add(&queue->unfinished, fixed ? 1 : 0);
    gort_chan_send(queue->jobs, NULL);
    gort_waitgroup_add(&queue->unfinished, fixed ? 0 : 1);
}

static void work_while_busy(void *arg) {
    struct queue *queue = arg;
    while (gort_chan_recv_until(queue->jobs, NULL, GORT_NO_WAIT) == 0) {
        gort_waitgroup_done(&queue->unfinished);
    }
}

BUG(counted_too_late, GORT_SIM_PANIC, 0) {
    struct queue queue = {.jobs = gort_chan_new(0, 2)};
    GORT_DEFER_RELEASE(queue.jobs);
    TOGETHER(&queue, submit, submit, work_while_busy);
    work_while_busy(&queue);
    gort_waitgroup_wait(&queue.unfinished);
}
