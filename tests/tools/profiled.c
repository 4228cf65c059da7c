/* profiled.c: programs with a planted fault, for test_pprof.py. Each prints what it measured of
 * itself, as "NAME VALUE", so that a profile is compared with the truth however busy the machine.
 */
#include "scenario.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MS GORT_MILLISECOND

static void start(int kind) {
    CHECK_EQ(gort_profile_start(kind, "profile"), 0);
}

static void stop(int kind) {
    CHECK_EQ(gort_profile_stop(kind), 0);
}

static void tell(const char *name, int64_t value) {
    printf("%s %lld\n", name, (long long)value);
}

/* ---- CPU ---- */

static OWN_FRAME void hot(void) {
    burn_cpu(450 * MS);
    NO_TAIL_CALL();
}

static OWN_FRAME void warm(void) {
    burn_cpu(150 * MS);
    NO_TAIL_CALL();
}

static void serve_request(void *route) {
    CHECK_EQ(gort_set_label("route", route), 0);
    if (strcmp(route, "/hot") == 0) {
        hot();
    } else {
        warm();
    }
}

static void hot_and_warm(void) {
    gort_waitgroup wg = {{0, 0}};
    spawn(&wg, serve_request, "/hot");
    spawn(&wg, serve_request, "/warm");
    gort_waitgroup_wait(&wg);
}

static void hot_function(void) {
    start(GORT_PROFILE_CPU);
    hot_and_warm();
    stop(GORT_PROFILE_CPU);
}

static OWN_FRAME int compare_slowly(const void *a, const void *b) {
    burn_cpu(MS / 2);
    return *(const int *)a - *(const int *)b;
}

static OWN_FRAME void sort_on_a_segment(void *unused) {
    int numbers[100];
    for (int i = 0; i < 100; i++) {
        numbers[i] = i * 37 % 100;
    }
    qsort(numbers, COUNT_OF(numbers), sizeof *numbers, compare_slowly);
    (void)unused;
    NO_TAIL_CALL();
}

static OWN_FRAME void through_libc(void) {
    start(GORT_PROFILE_CPU);
    CHECK_EQ(gort_grow_stack(16 << 20, sort_on_a_segment, NULL), 0);
    stop(GORT_PROFILE_CPU);
}

static void *work_on_a_thread(void *unused) {
    CHECK_EQ(gort_set_label("route", "thread"), 0);
    hot();
    NO_TAIL_CALL();
    return unused;
}

static void *work_unseen(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    warm();
    return unused;
}

static void plain_threads(void) {
    start(GORT_PROFILE_CPU);
    pthread_t unseen = thread_start(work_unseen, NULL);
    thread_join(thread_start(work_on_a_thread, NULL));
    thread_join(unseen);
    stop(GORT_PROFILE_CPU);
}

/* ---- Waits ---- */

static gort_mutex lock;
static gort_rwmutex table_lock;
static _Atomic int64_t waited_for_lock;
static _Atomic int arrived;

static OWN_FRAME void hold_briefly(void *unused) {
    (void)unused;
    gort_time before = gort_now();
    arrived++;
    gort_mutex_lock(&lock);
    waited_for_lock += gort_since(before);
    gort_mutex_unlock(&lock);
    NO_TAIL_CALL();
}

static OWN_FRAME void read_table(void *unused) {
    (void)unused;
    arrived++;
    gort_rwmutex_rlock(&table_lock);
    gort_rwmutex_runlock(&table_lock);
}

static OWN_FRAME void hold_long(gort_waitgroup *wg) {
    gort_mutex_lock(&lock);
    spawn_many(wg, 20, hold_briefly, NULL);
    WAIT_UNTIL(arrived == 20);
    gort_sleep(400 * MS);
    gort_mutex_unlock(&lock);
    NO_TAIL_CALL();
}

static OWN_FRAME void rewrite_table(gort_waitgroup *wg) {
    gort_rwmutex_lock(&table_lock);
    spawn_many(wg, 2, read_table, NULL);
    WAIT_UNTIL(arrived == 22);
    gort_sleep(100 * MS);
    gort_rwmutex_unlock(&table_lock);
    NO_TAIL_CALL();
}

static void contended_lock(void) {
    gort_waitgroup wg = {{0, 0}};
    start(GORT_PROFILE_MUTEX);
    hold_long(&wg);
    gort_waitgroup_wait(&wg);
    rewrite_table(&wg);
    gort_waitgroup_wait(&wg);
    stop(GORT_PROFILE_MUTEX);
    tell("waited", waited_for_lock);
}

static _Atomic int64_t waited_for_reply, waited_in_flood, flood_size;
static _Atomic bool flood_is_over;

static OWN_FRAME void await_reply(void *replies) {
    gort_time before = gort_now();
    arrived++;
    recv_int(replies);
    waited_for_reply = gort_since(before);
}

static OWN_FRAME void bounce(void *ch) {
    gort_time before = gort_now();
    int64_t count = 0;
    for (; gort_chan_recv(ch, NULL) == 0; count++) {
    }
    waited_in_flood += gort_since(before);
    flood_size += count;
}

static OWN_FRAME void feed(void *ch) {
    while (!flood_is_over) {
        send_int(ch, 0);
        gort_yield(); /* so that every receive waits */
    }
    gort_chan_close(ch);
}

static void wait_beside(bool flood) {
    gort_waitgroup wg = {{0, 0}};
    gort_chan *replies = int_chan(0);
    gort_chan *busy = int_chan(0);
    start(GORT_PROFILE_BLOCK);
    spawn(&wg, await_reply, replies);
    if (flood) {
        spawn_many(&wg, 3, bounce, busy);
        spawn(&wg, feed, busy);
    }
    WAIT_UNTIL(arrived == 1);
    gort_sleep(flood ? 1000 * MS : 200 * MS);
    send_int(replies, 0);
    flood_is_over = true;
    gort_waitgroup_wait(&wg);
    stop(GORT_PROFILE_BLOCK);
    tell("reply", waited_for_reply);
    tell("flood", waited_in_flood);
    tell("count", flood_size);
    gort_chan_release(replies);
    gort_chan_release(busy);
}

static void long_wait(void) {
    wait_beside(false);
}

static void long_wait_in_a_flood(void) {
    wait_beside(true);
}

/* ---- Goroutines ---- */

static OWN_FRAME void leaked(void *unused) {
    (void)unused;
    CHECK_EQ(gort_set_label("tenant", "a\"b\n\x1b\xff"), 0);
    arrived++;
    gort_chan_recv(NULL, NULL);
    NO_TAIL_CALL();
}

static OWN_FRAME void spin_for_ever(void *unused) {
    (void)unused;
    for (arrived++;;) {
        NO_TAIL_CALL();
    }
}

static OWN_FRAME void start_leaks(void) {
    for (int i = 0; i < 300; i++) {
        CHECK_EQ(gort_go(leaked, NULL), 0);
    }
}

static void leak(void) {
    start(GORT_PROFILE_GOROUTINE);
    start_leaks();
    CHECK_EQ(gort_go_with(&(gort_attr){.name = "spinner"}, spin_for_ever, NULL), 0);
    WAIT_UNTIL(arrived == 301);
    gort_sleep(300 * MS);
    stop(GORT_PROFILE_GOROUTINE);
}

static void everything(void) {
    gort_waitgroup wg = {{0, 0}};
    hot_and_warm();
    hold_long(&wg);
    gort_waitgroup_wait(&wg);
    start_leaks();
    WAIT_UNTIL(arrived == 320);
}

const struct scenario scenarios[] = {
    SCENARIO(hot_function),   SCENARIO(through_libc), SCENARIO(plain_threads),
    SCENARIO(contended_lock), SCENARIO(long_wait),    SCENARIO(long_wait_in_a_flood),
    SCENARIO(leak),           SCENARIO(everything),   {0},
};
