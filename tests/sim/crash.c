/* A host that loses its power. */
#include <pthread.h>

#include "sim.h"

static void count(void *counter) {
    ++*(int *)counter;
}

static void must_not_run(void *what) {
    gort_panic("%s has run", (const char *)what);
}

struct shared {
    gort_chan *ch;
    gort_ctx *ctx;
    pthread_mutex_t lock;
    int ticks;
};

static void tick(void *arg) {
    struct shared *shared = arg;
    GORT_DEFER(must_not_run, "a deferred call");
    for (;;) {
        gort_sleep(GORT_SECOND);
        shared->ticks++;
    }
}

static int be_busy(void *arg) {
    struct shared *shared = arg;
    gort_timer_new_func(10 * GORT_SECOND, must_not_run, "a timer");
    gort_ctx_on_cancel(shared->ctx, must_not_run, "a hook");
    gort_go(tick, shared);
    pthread_mutex_lock(&shared->lock);
    gort_chan_recv(shared->ch, NULL);
    must_not_run("a receiver");
    return 0;
}

static void crash_a_busy_host(void *unused) {
    (void)unused;
    struct shared shared = {gort_chan_new(0, 0), gort_ctx_new(NULL, GORT_FOREVER),
                            PTHREAD_MUTEX_INITIALIZER, 0};
    int own_hooks = 0;
    gort_hook *own = gort_ctx_on_cancel(shared.ctx, count, &own_hooks);
    gort_group *group = gort_group_new(NULL, 1);
    gort_sim_set_host("far");
    gort_group_go(group, be_busy, &shared);
    gort_sim_set_host("test");
    gort_sleep(3 * GORT_SECOND); /* so the ticker may be waiting, or about to run */

    CHECK_EQ(gort_sim_crash("far"), 0);
    int ticks = shared.ticks;
    CHECK_EQ(gort_group_join(group), 0);
    CHECK_EQ(gort_chan_send_until(shared.ch, NULL, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(pthread_mutex_trylock(&shared.lock), 0);
    pthread_mutex_unlock(&shared.lock);
    gort_sim_go("far", count, &(int){0});
    gort_ctx_cancel(shared.ctx);
    gort_sleep(60 * GORT_SECOND);
    CHECK_EQ(shared.ticks, ticks);
    CHECK_EQ(own_hooks, 1);
    gort_hook_free(own);
    gort_ctx_release(shared.ctx);
    gort_chan_release(shared.ch);
}

TEST_PLAIN(goroutines_timers_and_hooks_vanish_with_their_host) {
    check_passes(crash_a_busy_host, NULL, SEEDS);
}

static void crash_badly(void *unused) {
    (void)unused;
    CHECK_EQ(gort_sim_crash("nowhere"), -ENXIO);
    CHECK_EQ(gort_sim_crash("test"), -EINVAL);
    CHECK_EQ(gort_sim_crash(NULL), -EINVAL);
    gort_sim_go("far", sleep_for_ever, NULL);
    CHECK_EQ(gort_sim_crash("far"), 0);
    CHECK_EQ(gort_sim_crash("far"), 0);
}

TEST_PLAIN(only_another_host_can_be_crashed) {
    check_passes(crash_badly, NULL, 5);
}

/* ---- What a peer sees ---- */

static void echo(void *listener_out) {
    gort_fd listener = *(gort_fd *)listener_out = gort_listen("tcp", ":80");
    CHECK_GE(listener, 0);
    gort_fd fd = gort_accept(listener, GORT_FOREVER);
    for (char byte; gort_read(fd, &byte, 1, GORT_FOREVER) == 1;) {
        gort_write(fd, &byte, 1, NULL, GORT_FOREVER);
    }
    gort_close(fd);
    gort_close(listener);
}

static ssize_t read_byte(gort_fd fd, gort_duration patience) {
    return gort_read(fd, &(char){0}, 1, gort_after(patience));
}

static gort_fd start_and_greet(gort_fd *listener) {
    gort_sim_go("far", echo, listener);
    gort_sleep(GORT_SECOND);
    gort_fd fd = gort_dial("tcp", "far:80", GORT_FOREVER);
    CHECK_EQ(gort_write(fd, "x", 1, NULL, GORT_FOREVER), 0);
    CHECK_EQ(read_byte(fd, GORT_SECOND), 1);
    return fd;
}

static void lose_a_peer(void *comes_back) {
    gort_fd listener, fd = start_and_greet(&listener);
    gort_time start = gort_now();
    gort_sim_crash("far");
    CHECK_EQ(gort_close(listener), -EBADF);
    if (gort_sim_random(2)) {
        CHECK_EQ(gort_write(fd, "x", 1, NULL, GORT_FOREVER), 0);
    }
    CHECK_EQ(gort_dial("tcp", "far:80", gort_after(10 * GORT_SECOND)), -ETIMEDOUT);
    CHECK_EQ(gort_fd_wait(fd, GORT_READABLE, gort_after(60 * GORT_SECOND)), -ETIMEDOUT);
    if (comes_back) {
        gort_close(start_and_greet(&listener));
        CHECK_EQ(read_byte(fd, GORT_SECOND), -ECONNRESET);
    } else {
        CHECK_EQ(gort_read(fd, &(char){0}, 1, GORT_FOREVER), -ECONNABORTED);
        CHECK_EQ(gort_since(start) / GORT_SECOND, 150);
    }
    gort_close(fd);
}

TEST_PLAIN(a_peer_hears_nothing_until_the_host_is_back_or_it_gives_up) {
    check_passes(lose_a_peer, NULL, SEEDS);
    check_passes(lose_a_peer, "back", SEEDS);
}

/* ---- At any step ---- */

static void answer(gort_fd fd, gort_ctx *draining, void *unused) {
    (void)draining, (void)unused;
    for (char byte; gort_read(fd, &byte, 1, GORT_FOREVER) == 1;) {
        gort_write(fd, &byte, 1, NULL, GORT_FOREVER);
    }
}

static void serve(void *unused) {
    gort_server *server;
    CHECK_EQ(gort_server_start(&server, gort_listen("tcp", ":80"), 4, NULL, answer, unused), 0);
}

static void pester(void *address) {
    for (;;) {
        gort_fd fd = gort_dial("tcp", address, gort_after(20 * GORT_MILLISECOND));
        for (int i = 0; i < 2 && gort_write(fd, "x", 1, NULL, GORT_FOREVER) == 0; i++) {
            CHECK_NE(read_byte(fd, 20 * GORT_MILLISECOND), 0);
        }
        gort_close(fd);
        gort_sleep(GORT_MILLISECOND);
    }
}

static void start_host(int host) {
    gort_sim_go(host ? "b" : "a", serve, NULL);
    gort_sim_go(host ? "b" : "a", pester, host ? "a:80" : "b:80");
}

static void crash_in_turn(void *unused) {
    (void)unused;
    start_host(0);
    start_host(1);
    for (int i = 0; i < 6; i++) {
        int host = (int)gort_sim_random(2);
        gort_sleep((gort_duration)gort_sim_random(100) * 100 * GORT_MICROSECOND);
        gort_sim_crash(host ? "b" : "a");
        gort_sleep((gort_duration)gort_sim_random(3) * 5 * GORT_MILLISECOND);
        start_host(host);
    }
    gort_sim_crash("a");
    gort_sim_crash("b");
}

TEST_PLAIN(no_crash_in_mid_traffic_looks_like_an_end_of_input) {
    check_passes(crash_in_turn, NULL, 2 * SEEDS);
}
