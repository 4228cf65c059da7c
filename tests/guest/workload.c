#include "workload.h"

#include "bodies.h"
#include "go.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static gort_waitgroup wg;
static atomic_int started;
static atomic_bool stop;

static void keep_allocating(void *arg) {
    (void)arg;
    started++;
    for (size_t size = 1; !stop; size = size * 5 % 10007) {
        void *volatile block = malloc(size);
        free(block);
    }
}

static void keep_blocking(void *arg) {
    (void)arg;
    started++;
    while (!stop) {
        usleep(1000);
    }
}

static void send_one_on_copy(void *ch) {
    send_one(*(gort_chan **)ch);
}

static void keep_communicating(void *arg) {
    (void)arg;
    gort_chan *ch = int_chan(0);
    GORT_DEFER_RELEASE(ch);
    CHECK_GE(gort_chan_os_fd(ch), 0);
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(AN_HOUR));
    GORT_DEFER_RELEASE(ctx);
    gort_timer *ticker = gort_timer_new(0, 200 * GORT_MICROSECOND);
    gort_attr attr = {.name = "sender", .stack_limit = 1 << 20, .arg_size = sizeof(void *)};
    attr.ctx = ctx;
    started++;
    do {
        CHECK_EQ(gort_go_with(&attr, send_one_on_copy, &ch), 0);
        CHECK_EQ(recv_int(ch), 1);
        CHECK_EQ(gort_chan_recv(gort_timer_chan(ticker), NULL), 0);
    } while (!stop);
    gort_timer_free(ticker);
}

void workload_start(void) {
    started = 0;
    stop = false;
    spawn_many(&wg, 2, keep_communicating, NULL);
    spawn_many(&wg, 2, keep_blocking, NULL);
    spawn_many(&wg, 3, keep_allocating, NULL);
    WAIT_UNTIL(started == 7);
}

void workload_finish(void) {
    stop = true;
    gort_waitgroup_wait(&wg);
}

void workload_run_and_stop(void) {
    workload_start();
    workload_finish();
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

void workload_dump(void) {
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    CHECK_EQ(gort_dump(fd), 0);
    CHECK_EQ(close(fd), 0);
}

void workload_dump_and_stop(void) {
    workload_start();
    workload_dump();
    workload_finish();
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}
