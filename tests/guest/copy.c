#include "copy.h"

#include "../preempt/spinning.h"

#include <fcntl.h>
#include <unistd.h>

static gort_chan *signals;

/* Losing its P, and running on without one, would not do. */
static void check_preemption(void) {
    struct spinners spinners;
    uint64_t before = stats_now().preemptions;
    spinners_start(&spinners, spin_without_calls);
    WAIT_UNTIL(stats_now().preemptions > before);
    spinners_stop(&spinners);
}

static void check_stopping_the_world(void) {
    struct spinners spinners;
    spinners_start(&spinners, spin_without_calls);
    CHECK_EQ(gort_stop_world(), 0);
    gort_start_world();
    int fd = open("/dev/null", O_WRONLY);
    CHECK_EQ(gort_dump(fd), 0);
    close(fd);
    spinners_stop(&spinners);
}

static void subscribe(int signo) {
    signals = int_chan(1);
    CHECK_EQ(gort_signal_notify(signals, signo), 0);
}

static void await_signal(void) {
    recv_int(signals);
}

static void unsubscribe(void) {
    CHECK_EQ(gort_signal_stop(signals), 0);
    gort_chan_release(signals);
}

static void report_crashes(void) {
    CHECK_EQ(gort_report_crashes(), 0);
}

static void write_to(void *address) {
    *(volatile int *)address = 0;
}

static void crash(void) {
    run_many(1, write_to, NULL);
}

static void descend(void *above) {
    volatile char frame[1000] = {1};
    if (*(volatile char *)above) {
        descend((void *)frame);
    }
    frame[1] = 0;
}

static void overflow(void) {
    run_many(1, descend, &(char){1});
}

static void stop(void) {
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

const struct copy copy = {check_preemption,
                          check_stopping_the_world,
                          subscribe,
                          await_signal,
                          unsubscribe,
                          report_crashes,
                          crash,
                          overflow,
                          stop};
