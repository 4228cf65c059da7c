/* gort_lock_thread ties a goroutine and a thread to each other. */
#include "bodies.h"
#include "go.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static gort_waitgroup wg;
static atomic_bool stop;
static atomic_llong claimed_thread;

static void stay_off_the_claimed_thread(void *arg) {
    (void)arg;
    while (!stop) {
        CHECK_NE(test_thread_id(), claimed_thread);
        gort_yield();
    }
}

static void park_every_way_on_one_thread(void *arg) {
    (void)arg;
    int64_t thread = test_thread_id();
    gort_chan *ch = int_chan(0);
    for (int i = 0; i < 10; i++) {
        gort_yield();
        CHECK_EQ(test_thread_id(), thread);
        gort_sleep(50 * GORT_MICROSECOND);
        CHECK_EQ(test_thread_id(), thread);
        CHECK_EQ(gort_go(send_one, ch), 0);
        recv_int(ch);
        CHECK_EQ(test_thread_id(), thread);
        gort_syscall_enter();
        usleep(100);
        gort_syscall_exit();
        CHECK_EQ(test_thread_id(), thread);
    }
    gort_chan_release(ch);
}

TEST(a_locked_goroutine_has_its_thread_to_itself) {
    gort_unlock_thread(); /* a surplus one must not count against the next lock */
    gort_lock_thread();
    gort_lock_thread();
    gort_unlock_thread();
    claimed_thread = test_thread_id();
    spawn_many(&wg, 3, stay_off_the_claimed_thread, NULL);
    park_every_way_on_one_thread(NULL);
    stop = true;
    gort_waitgroup_wait(&wg);
    gort_unlock_thread();
}

static void park_while_locked(void *arg) {
    gort_lock_thread();
    park_every_way_on_one_thread(arg);
    gort_unlock_thread();
}

TEST(many_goroutines_may_be_locked_at_once) {
    run_many(20, park_while_locked, NULL);
}

static void end_while_locked(void *arg) {
    (void)arg;
    gort_lock_thread();
    claimed_thread = test_thread_id();
}

TEST_PLAIN(ending_while_locked_takes_the_thread_along) {
    for (int i = 0; i < 10; i++) {
        run_many(1, end_while_locked, NULL);
        WAIT_UNTIL(syscall(SYS_tgkill, getpid(), (pid_t)claimed_thread, 0) != 0);
    }
}

/* On one P, the first of these takes the main thread, whose end must not end the process. */
TEST(ending_while_locked_to_the_main_thread_is_survived) {
    for (int i = 0; i < 10; i++) {
        run_many(1, end_while_locked, NULL);
        CHECK_NE(test_thread_id(), claimed_thread);
    }
}

static void end_locked_once_refused(void *arg) {
    gort_lock_thread();
    spawn(&wg, do_nothing, arg);
    while (lseek(STDERR_FILENO, 0, SEEK_CUR) <= 0) { /* until the warning about the limit */
    }
}

CHILD(lose_the_main_thread_at_the_limit) {
    CHECK_GT(gort_set_max_threads(1), 0);
    spawn(&wg, end_locked_once_refused, NULL);
    gort_waitgroup_wait(&wg);
    printf("finished");
}

/* The creator has refused a second M, and must think again when the first has gone. */
TEST_PLAIN(the_only_thread_is_replaced_even_at_the_limit, "procs=1,2") {
    struct test_child child = RUN_CHILD(lose_the_main_thread_at_the_limit);
    CHECK_EQ(child.status, 0);
    CHECK_STR(child.out, "finished");
}
