/* closed_streams.c: a program that starts with descriptors 0, 1 and 2 closed. */
#include "net.h"

#include <fcntl.h>
#include <signal.h>

static int saved_stderr;

static void close_standard_streams(void) {
    saved_stderr = fcntl(STDERR_FILENO, F_DUPFD, 3);
    for (int number = 0; number < 3; number++) {
        CHECK_EQ(close(number), 0);
    }
}

/* Returns how many of them were in use. The monitor may have one for a moment. */
static int redirect_standard_streams(void) {
    int taken = 0;
    for (int number = 0; number < 3; number++) {
        int looks = 0;
        while (looks < 100 && fcntl(number, F_GETFD) >= 0) {
            looks++;
            let_others_park();
        }
        taken += looks == 100;
    }
    for (int number = 0; number < 3; number++) {
        WAIT_UNTIL(dup2(saved_stderr, number) == number);
    }
    return taken;
}

TEST_PLAIN(the_standard_numbers_are_left_to_the_program) {
    close_standard_streams();
    CHECK_EQ(gort_trace_start("/dev/null"), 0);
    struct listener listener = listen_on_loopback();
    struct pair pair = connect_to(&listener, "tcp", listener.address);
    gort_chan *signals = int_chan(1);
    CHECK_EQ(gort_signal_notify(signals, SIGUSR1), 0);
    gort_timer *timer = gort_timer_new(AN_HOUR, 0);
    int bell = gort_chan_os_fd(signals), clock = gort_chan_os_fd(gort_timer_chan(timer));

    CHECK_EQ(redirect_standard_streams(), 0);
    CHECK_EQ(fcntl(gort_fd_os(pair.far), F_GETFD), FD_CLOEXEC);
    CHECK_EQ(read_byte(pair.far, gort_after(BRIEFLY)), -ETIMEDOUT);
    write_text(pair.near, "still here");
    expect_text(pair.far, "still here");
    CHECK_EQ(kill(getpid(), SIGUSR1), 0);
    CHECK_EQ(gort_os_fd_wait(bell, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    gort_timer_reset(timer, BRIEFLY);
    CHECK_EQ(gort_os_fd_wait(clock, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    CHECK_EQ(gort_trace_stop(), 0);
    gort_timer_free(timer);
}

TEST_PLAIN(no_connection_is_lost_when_only_standard_numbers_are_free) {
    close_standard_streams();
    struct listener listener = listen_on_loopback();
    gort_fd client = opened(gort_dial("tcp", listener.address, GORT_FOREVER));
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, before.rlim_max}), 0);
    gort_fd refused = gort_accept(listener.fd, GORT_FOREVER);
    CHECK_EQ(redirect_standard_streams(), 0);
    CHECK_EQ(refused, -EMFILE);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    write_text(opened(gort_accept(listener.fd, GORT_FOREVER)), "kept");
    expect_text(client, "kept");
}
