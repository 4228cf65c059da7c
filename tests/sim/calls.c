/* The rest of gort.h: each call works, or is refused with a reason. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "sim.h"

struct crew {
    gort_sema *seats;
    gort_key key;
    atomic_int inside, destroyed, hooks;
};

static void count(void *counter) {
    ++*(atomic_int *)counter;
}

static void sleep_deep_down(void *unused) {
    (void)unused;
    gort_sleep(GORT_SECOND);
}

static int member(void *arg) {
    struct crew *crew = arg;
    int own = (int)gort_id();
    errno = own;
    CHECK_EQ(gort_key_set(crew->key, &crew->destroyed), 0);
    CHECK_EQ(gort_set_label("role", "member"), 0);
    CHECK_EQ(gort_sema_acquire(crew->seats, 1, GORT_FOREVER), 0);
    CHECK_LE(++crew->inside, 2);
    gort_lock_thread();
    gort_syscall_enter();
    gort_syscall_exit();
    CHECK_EQ(gort_grow_stack(10 << 20, sleep_deep_down, NULL), 0);
    gort_unlock_thread();
    crew->inside--;
    gort_sema_release(crew->seats, 1);
    CHECK_EQ(errno, own);
    return 0;
}

static void use_the_library(void *key) {
    struct crew crew = {.seats = gort_sema_new(2), .key = *(gort_key *)key};
    gort_group *group = gort_group_new(NULL, 3);
    gort_hook *hook = gort_ctx_on_cancel(gort_group_ctx(group), count, &crew.hooks);
    for (int i = 0; i < 4; i++) {
        CHECK_EQ(gort_group_go(group, member, &crew), 0);
    }
    CHECK_EQ(gort_group_join(group), 0);
    CHECK(!gort_hook_free(hook));
    gort_sema_free(crew.seats);
    CHECK_EQ(crew.destroyed, 4);
    CHECK_EQ(crew.hooks, 1);

    gort_stats stats;
    gort_read_stats(&stats, sizeof stats);
    CHECK_EQ(stats.spawns, 6);
    CHECK_EQ(stats.goroutines_running, 1);
    CHECK_EQ(stats.goroutines_runnable + stats.goroutines_waiting, stats.goroutines - 1);
    CHECK_EQ(gort_id(), 1);
    CHECK_EQ(gort_set_maxprocs(8), 4);
    CHECK_EQ(gort_maxprocs(), 8);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), -EDEADLK);
    GORT_WITH_DEADLINE(gort_after(GORT_MILLISECOND));
    CHECK_EQ(gort_call_cancellable(sleep_deep_down, NULL), -ECANCELED);
}

TEST_PLAIN(groups_semaphores_keys_hooks_and_segments_work) {
    gort_key key;
    CHECK_EQ(gort_key_new(&key, count), 0);
    check_passes(use_the_library, &key, SEEDS);
}

static void raise_a_signal(void *unused) {
    (void)unused;
    gort_chan *signals = gort_chan_new(sizeof(int), 1);
    GORT_DEFER_RELEASE(signals);
    CHECK_EQ(gort_signal_notify(signals, SIGTERM), 0);
    raise(SIGTERM);
    int signo;
    CHECK_EQ(GORT_RECV(signals, &signo), 0);
    CHECK_EQ(signo, SIGTERM);
    CHECK_EQ(gort_signal_stop(signals), 0);
}

TEST_PLAIN(a_signal_that_the_test_raises_is_delivered) {
    check_passes(raise_a_signal, NULL, SEEDS);
    CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

static void dump(void *unused) {
    (void)unused;
    CHECK_EQ(gort_dump(STDOUT_FILENO), 0);
}

static void ask_for_the_impossible(void *unused) {
    (void)unused;
    gort_output output;
    gort_command command = {.argv = (const char *[]){"true", NULL}};
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), -ENOTSUP);
    CHECK_EQ(gort_profile_start(GORT_PROFILE_CPU, "/dev/null"), -ENOTSUP);
    CHECK_EQ(gort_stop_world(), -ENOTSUP);
    CHECK_EQ(gort_call_on_thread_stack(dump, NULL), -ENOTSUP);
    int real = open("/dev/null", O_RDONLY);
    CHECK_EQ(gort_poll(&(struct pollfd){real, POLLIN, 0}, 1, GORT_FOREVER), -ENOTSUP);
    CHECK_EQ(gort_os_fd_wait(real, GORT_READABLE, GORT_FOREVER), -ENOTSUP);
    CHECK_EQ(gort_fd_adopt(real), -ENOTSUP);
    gort_chan *ch = gort_chan_new(0, 0);
    CHECK_EQ(gort_chan_os_fd(ch), -ENOTSUP);
    gort_chan_release(ch);
}

CHILD_PLAIN(impossible) {
    check_passes(ask_for_the_impossible, NULL, 3);
    check_passes(dump, NULL, 1);
}

TEST_PLAIN(what_cannot_be_simulated_is_refused_and_explained_once) {
    struct test_child child = RUN_CHILD(impossible);
    CHECK_EQ(child.status, 0);
    CHECK_EQ(test_occurrences(child.err, "cannot simulate a child process"), 1);
    CHECK_EQ(test_occurrences(child.err, "cannot simulate a real descriptor"), 1);
    CHECK_EQ(test_occurrences(child.err, "cannot simulate a profile"), 1);
    CHECK_CONTAINS(child.out, "goroutine 1 [running]");
}

CHILD_PLAIN(outside) {
    CHECK_EQ(gort_go(dump, NULL), -ENOTSUP);
    CHECK_EQ(gort_listen("tcp", "127.0.0.1:0"), -ENOTSUP);
    CHECK(gort_timer_new_func(0, dump, NULL) == NULL);
    gort_chan *ch = gort_chan_new(0, 1);
    CHECK_EQ(gort_chan_send(ch, NULL), 0);
    gort_chan_send(ch, NULL);
}

CHILD(under_main) {}

TEST_PLAIN(outside_a_run_nothing_starts_and_nothing_waits) {
    CHECK_CHILD(outside, 2, "a call outside gort_sim_run would have to wait");
    CHECK_CHILD(under_main, 2, "only inside gort_sim_run");
}

static void make_keys(void *lasting) {
    gort_key *once = lasting, keys[3];
    if (*once == 0) {
        CHECK_EQ(gort_key_new(once, NULL), 0);
    }
    CHECK_EQ(gort_key_set(*once, once), 0);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        CHECK_EQ(gort_key_new(&keys[i], NULL), 0);
        CHECK(gort_key_get(keys[i]) == NULL);
        CHECK_EQ(gort_key_set(keys[i], keys), 0);
    }
}

TEST_PLAIN(keys_that_each_run_makes_do_not_run_out) {
    gort_key lasting = 0;
    CHECK_EQ(gort_sim_run(&(gort_sim_options){.runs = 600}, make_keys, &lasting, NULL), 0);
}
