/* A caller's bug ends in a message that names the call and the goroutine. */
#include "bodies.h"
#include "go.h"

#include <setjmp.h>
#include <string.h>

static gort_mutex mutex;
static gort_rwmutex rwmutex;
static gort_cond cond;
static gort_waitgroup wg;

static void check_blames(struct test_child child, const char *call) {
    CHECK_EQ(child.status, 2);
    CHECK_CONTAINS(child.err, "goroutine 1");
    const char *mention = strcasestr(child.err, call);
    CHECK(mention != NULL && mention < strstr(child.err, "goroutine 1"));
}

CHILD(unlock_twice) {
    gort_mutex_lock(&mutex);
    gort_mutex_unlock(&mutex);
    gort_mutex_unlock(&mutex);
}

CHILD(unlock_a_read_lock_for_writing) {
    gort_rwmutex_rlock(&rwmutex);
    gort_rwmutex_unlock(&rwmutex);
}

CHILD(unlock_a_write_lock_for_reading) {
    gort_rwmutex_lock(&rwmutex);
    gort_rwmutex_runlock(&rwmutex);
}

CHILD(unlock_a_free_lock_for_reading) {
    gort_rwmutex_runlock(&rwmutex);
}

CHILD(wait_without_the_lock) {
    gort_cond_wait(&cond, &mutex, GORT_FOREVER);
}

TEST_PLAIN(unlocking_a_free_lock) {
    check_blames(RUN_CHILD(unlock_twice), "gort_mutex_unlock");
    check_blames(RUN_CHILD(unlock_a_read_lock_for_writing), "gort_rwmutex_unlock");
    check_blames(RUN_CHILD(unlock_a_write_lock_for_reading), "gort_rwmutex_runlock");
    check_blames(RUN_CHILD(unlock_a_free_lock_for_reading), "gort_rwmutex_runlock");
    check_blames(RUN_CHILD(wait_without_the_lock), "gort_");
}

CHILD(finish_too_often) {
    gort_waitgroup_done(&wg);
}

CHILD(subtract_too_much) {
    gort_waitgroup_add(&wg, 2);
    gort_waitgroup_add(&wg, -3);
}

TEST_PLAIN(a_negative_wait_group) {
    check_blames(RUN_CHILD(finish_too_often), "gort_waitgroup_done");
    check_blames(RUN_CHILD(subtract_too_much), "gort_waitgroup_add");
}

static void send_too_much(void *ch) {
    int64_t value = 0;
    GORT_SEND(ch, &value);
}

CHILD(send_the_wrong_size) {
    send_too_much(int_chan(0));
}

CHILD(receive_the_wrong_size) {
    char value = 0;
    GORT_RECV(int_chan(0), &value);
}

TEST_PLAIN(an_element_of_the_wrong_size) {
    check_blames(RUN_CHILD(send_the_wrong_size), "send");
    check_blames(RUN_CHILD(receive_the_wrong_size), "recv");
}

TEST(a_channel_is_unharmed_by_a_recovered_misuse) {
    gort_chan *ch = int_chan(1);
    CHECK(gort_recover(send_too_much, ch, NULL, 0));
    int value = 0;
    CHECK_EQ(GORT_SEND(ch, &(int){3}), 0);
    CHECK_EQ(GORT_RECV(ch, &value), 0);
    CHECK_EQ(value, 3);
    gort_chan_release(ch);
}

static jmp_buf landing;

static void jump_out(void) {
    GORT_DEFER(do_nothing, NULL);
    longjmp(landing, 1);
}

CHILD(jump_across_a_deferred_call) {
    GORT_DEFER(do_nothing, NULL);
    if (setjmp(landing) == 0) {
        jump_out();
    }
}

TEST_PLAIN(a_longjmp_across_a_deferred_call) {
    check_blames(RUN_CHILD(jump_across_a_deferred_call), "GORT_DEFER");
}

CHILD_PLAIN(exit_a_thread) {
    gort_exit();
}

TEST_PLAIN(exiting_a_plain_thread) {
    CHECK_CHILD(exit_a_thread, 2, "gort_exit on a plain thread");
}
