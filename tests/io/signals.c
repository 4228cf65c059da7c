/* signals.c: signals as messages on channels. */
#include "net.h"

#include <signal.h>
#include <sys/time.h>

static void send_self(int signo) {
    CHECK_EQ(kill(getpid(), signo), 0);
}

static int try_receive(gort_chan *ch) {
    return gort_chan_recv_until(ch, NULL, GORT_NO_WAIT);
}

static atomic_int host_count;

static void host_handler(int signo) {
    (void)signo;
    host_count++;
}

TEST(each_subscriber_gets_its_own_signals_once) {
    gort_chan *both = int_chan(4), *one = int_chan(4);
    CHECK_EQ(gort_signal_notify(both, SIGUSR1), 0);
    CHECK_EQ(gort_signal_notify(both, SIGUSR1), 0);
    CHECK_EQ(gort_signal_notify(both, SIGTERM), 0);
    CHECK_EQ(gort_signal_notify(one, SIGUSR1), 0);
    for (int i = 0; i < 100; i++) {
        send_self(SIGUSR1);
        CHECK_EQ(recv_int(both), SIGUSR1);
        CHECK_EQ(recv_int(one), SIGUSR1);
        send_self(SIGTERM);
        CHECK_EQ(recv_int(both), SIGTERM);
    }
    CHECK_EQ(try_receive(both), -EAGAIN);
    CHECK_EQ(try_receive(one), -EAGAIN);
}

TEST(a_full_or_closed_channel_holds_up_nobody) {
    gort_chan *full = int_chan(0), *closed = int_chan(1), *willing = int_chan(1);
    CHECK_EQ(gort_signal_notify(full, SIGUSR1), 0);
    CHECK_EQ(gort_signal_notify(willing, SIGUSR1), 0);
    CHECK_EQ(gort_signal_notify(closed, SIGUSR1), 0);
    CHECK_EQ(gort_chan_close(closed), 0);
    gort_chan_release(full); /* the subscription has a reference of its own */
    for (int i = 0; i < 3; i++) {
        send_self(SIGUSR1);
        CHECK_EQ(recv_int(willing), SIGUSR1);
    }
}

/* Returns once the relay has dealt with the signal. */
static void send_self_and_wait(int signo) {
    gort_chan *witness = int_chan(1);
    CHECK_EQ(gort_signal_notify(witness, signo), 0);
    send_self(signo);
    CHECK_EQ(recv_int(witness), signo);
    CHECK_EQ(gort_signal_stop(witness), 0);
    gort_chan_release(witness);
}

TEST(a_signal_that_finds_no_room_is_not_lost) {
    for (size_t capacity = 0; capacity <= 2; capacity++) {
        gort_chan *ch = int_chan(capacity);
        CHECK_EQ(gort_signal_notify(ch, SIGHUP), 0);
        CHECK_EQ(gort_signal_notify(ch, SIGTERM), 0);
        for (int i = 0; i < 10; i++) {
            send_self_and_wait(SIGHUP);
        }
        send_self_and_wait(SIGTERM);
        int signo;
        for (size_t hangups = 0;; hangups++) {
            CHECK_LE(hangups, capacity + 2);
            CHECK_EQ(gort_chan_recv_until(ch, &signo, gort_after(20 * GORT_SECOND)), 0);
            if (signo == SIGTERM) {
                break;
            }
        }
        CHECK_EQ(gort_signal_stop(ch), 0);
        gort_chan_release(ch);
    }
}

TEST_PLAIN(stopping_gives_up_a_signal_that_waits_for_room) {
    gort_chan *ch = int_chan(0);
    CHECK_EQ(gort_signal_notify(ch, SIGHUP), 0);
    send_self_and_wait(SIGHUP);
    CHECK_EQ(gort_signal_stop(ch), 0);
    gort_chan_release(ch);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST(the_last_to_stop_restores_the_old_handler) {
    CHECK(signal(SIGUSR1, host_handler) != SIG_ERR);
    gort_chan *first = int_chan(1), *second = int_chan(1);
    for (int round = 1; round <= 50; round++) {
        CHECK_EQ(gort_signal_notify(first, SIGUSR1), 0);
        CHECK_EQ(gort_signal_notify(second, SIGUSR1), 0);
        CHECK_EQ(gort_signal_stop(first), 0);
        send_self(SIGUSR1);
        CHECK_EQ(recv_int(second), SIGUSR1);
        CHECK_EQ(try_receive(first), -EAGAIN);
        CHECK_EQ(gort_signal_stop(second), 0);
        send_self(SIGUSR1);
        WAIT_UNTIL(host_count == round);
    }
    gort_chan_release(first);
    gort_chan_release(second);
}

TEST(unsuitable_signals_and_channels_are_invalid, "procs=1") {
    gort_chan *ch = int_chan(1), *of_bytes = gort_chan_new(1, 1);
    const int unsuitable[] = {-1, 0, SIGKILL, SIGSTOP, SIGSEGV, SIGURG, NSIG, 1000};
    for (size_t i = 0; i < COUNT_OF(unsuitable); i++) {
        CHECK_EQ(gort_signal_notify(ch, unsuitable[i]), -EINVAL);
    }
    CHECK_EQ(gort_signal_notify(NULL, SIGUSR1), -EINVAL);
    CHECK_EQ(gort_signal_notify(of_bytes, SIGUSR1), -EINVAL);
    CHECK_EQ(gort_signal_stop(NULL), -EINVAL);
    CHECK_EQ(gort_signal_stop(ch), 0);
    WAIT_UNTIL(stats_now().goroutines == 1);
    gort_chan_release(ch);
    gort_chan_release(of_bytes);
}

/* A deadlock would be reported within a second. */
TEST(waiting_for_a_signal_is_no_deadlock, "heavy") {
    gort_chan *ch = int_chan(1);
    CHECK_EQ(gort_signal_notify(ch, SIGALRM), 0);
    CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {1, 300000}}, NULL), 0);
    CHECK_EQ(recv_int(ch), SIGALRM);
}

CHILD(waits_after_unsubscribing) {
    gort_chan *ch = int_chan(1);
    CHECK_EQ(gort_signal_notify(ch, SIGUSR1), 0);
    CHECK_EQ(gort_signal_stop(ch), 0);
    recv_int(ch);
}

TEST_PLAIN(waiting_after_unsubscribing_is_a_deadlock, "procs=2", "native") {
    CHECK_CHILD(waits_after_unsubscribing, 2, "deadlock");
}

TEST_PLAIN(the_runtime_stops_once_nobody_is_subscribed) {
    int64_t descriptor_count = test_descriptor_count();
    for (int i = 0; i < 3; i++) {
        gort_chan *ch = int_chan(1);
        CHECK_EQ(gort_signal_notify(ch, SIGHUP), 0);
        send_self(SIGHUP);
        CHECK_EQ(recv_int(ch), SIGHUP);
        CHECK_EQ(gort_signal_stop(ch), 0);
        gort_chan_release(ch);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    }
    CHECK_EQ(test_descriptor_count(), descriptor_count);
}

static atomic_bool churn_over;

static void *signal_without_pause(void *unused) {
    for (int i = 0; i < 200000 && !churn_over; i++) {
        CHECK_EQ(raise(SIGUSR2), 0);
    }
    return unused;
}

/* A late handler that wrote to the relay's old descriptor would put bytes in a socket. */
static void subscribe_and_stop(void *unused) {
    (void)unused;
    gort_chan *ch = int_chan(1);
    for (int i = 0; i < 100; i++) {
        CHECK_EQ(gort_signal_notify(ch, SIGUSR2), 0);
        gort_yield();
        CHECK_EQ(gort_signal_stop(ch), 0);
        struct pair pair = unix_pair(SOCK_STREAM);
        gort_yield();
        CHECK_EQ(read_byte(pair.near, GORT_NO_WAIT), -EAGAIN);
        CHECK_EQ(read_byte(pair.far, GORT_NO_WAIT), -EAGAIN);
        close_pair(pair);
    }
    gort_chan_release(ch);
}

TEST(subscribing_and_stopping_race_safely_with_signals) {
    CHECK(signal(SIGUSR2, host_handler) != SIG_ERR);
    pthread_t thread = thread_start(signal_without_pause, NULL);
    run_many(3, subscribe_and_stop, NULL);
    churn_over = true;
    thread_join(thread);
    WAIT_UNTIL(stats_now().goroutines == 1);
}
