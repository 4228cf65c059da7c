/* gort_call_on_thread_stack. */
#include "bodies.h"

#include <time.h>

static void check_stack(void *thread) {
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    CHECK_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    CHECK_EQ(pthread_attr_getstack(&attributes, &bottom, &size), 0);
    pthread_attr_destroy(&attributes);
    CHECK((uintptr_t)__builtin_frame_address(0) - (uintptr_t)bottom < size);
    CHECK_EQ(test_thread_id(), *(int64_t *)thread);
    CHECK_EQ(gort_id(), 0);
    errno = EDOM;
}

static void check_nested(void *thread) {
    CHECK_EQ(gort_call_on_thread_stack(check_stack, thread), 0);
}

static void visit_often(void *unused) {
    (void)unused;
    uint64_t id = gort_id();
    for (int i = 0; i < 50; i++) {
        int64_t thread = test_thread_id();
        CHECK_EQ(gort_call_on_thread_stack(i % 2 ? check_stack : check_nested, &thread), 0);
        CHECK_EQ(errno, EDOM);
        CHECK_EQ(test_thread_id(), thread);
        CHECK_EQ(gort_id(), id);
        gort_yield();
    }
}

static void visit_from_a_segment(void *unused) {
    CHECK_EQ(gort_grow_stack(10 << 20, visit_often, unused), 0);
}

TEST(it_runs_on_the_stack_of_the_callers_thread) {
    CHECK_EQ(gort_call_on_thread_stack(NULL, NULL), -EINVAL);
    run_many(8, visit_often, NULL);
    run_many(2, visit_from_a_segment, NULL);
}

static void be_refused(void *unused) {
    CHECK_EQ(gort_call_on_thread_stack(visit_often, unused), -ENOTSUP);
}

static void *visit_as_plain_thread(void *unused) {
    visit_often(unused);
    CHECK_EQ(gort_grow_stack(1 << 20, be_refused, unused), 0);
    return NULL;
}

TEST_PLAIN(a_plain_thread_is_there_already) {
    thread_join(thread_start(visit_as_plain_thread, NULL));
}

static void use_gort(void *sum) {
    gort_chan *ch = int_chan(0);
    GORT_DEFER_RELEASE(ch);
    CHECK_EQ(gort_go(send_one, ch), 0);
    *(_Atomic int *)sum += recv_int(ch);
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
}

static _Atomic int total;

static int use_gort_as_member(void *unused) {
    (void)unused;
    gort_ctx *ctx = gort_ctx_current();
    CHECK_EQ(gort_call_on_thread_stack(use_gort, (void *)&total), 0);
    CHECK(gort_ctx_current() == ctx);
    return gort_sleep(1);
}

TEST_PLAIN(it_calls_gort_as_a_plain_thread_under_the_callers_context) {
    gort_group *group = gort_group_new(NULL, 0);
    for (int i = 0; i < 10; i++) {
        CHECK_EQ(gort_group_go(group, use_gort_as_member, NULL), 0);
    }
    WAIT_UNTIL(total == 10);
    gort_ctx_cancel(gort_group_ctx(group));
    CHECK_EQ(gort_group_join(group), -ECANCELED);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

static void receive_one(void *ch) {
    CHECK_EQ(recv_int(ch), 1);
}

static void *send_late(void *ch) {
    nanosleep(&(struct timespec){0, 400 * GORT_MILLISECOND}, NULL);
    send_one(ch);
    return NULL;
}

/* The thread is one of gort's and a blocked plain one at once, and must not be counted twice. */
TEST(waiting_there_for_another_thread_is_no_deadlock, "procs=2") {
    gort_chan *ch = int_chan(0);
    GORT_DEFER_RELEASE(ch);
    pthread_t sender = thread_start(send_late, ch);
    CHECK_EQ(gort_call_on_thread_stack(receive_one, ch), 0);
    thread_join(sender);
}

static void panic_there(void *unused) {
    (void)unused;
    GORT_SHIELD(GORT_FOREVER);
    gort_panic("100%% wrong");
}

static void visit_and_panic(void *unused) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    gort_call_on_thread_stack(panic_there, unused);
}

CHILD(panic_with_no_recovery) {
    visit_and_panic(NULL);
}

static void panic_after_a_visit(void *unused) {
    visit_often(unused);
    gort_panic("back home");
}

TEST(the_caller_can_still_recover_afterwards) {
    CHECK(gort_recover(panic_after_a_visit, NULL, NULL, 0));
}

TEST(a_panic_passes_on_to_the_caller, "native") {
    char message[32];
    CHECK(gort_recover(visit_and_panic, NULL, message, sizeof message));
    CHECK_STR(message, "100% wrong");
    CHECK(gort_ctx_current() == NULL);
    CHECK_NE(gort_id(), 0);
    CHECK_EQ(gort_sleep(1), 0);
    CHECK_CHILD(panic_with_no_recovery, 2, "panic: 100% wrong");
}

static _Atomic int stage;

static void spin_until_told(void *unused) {
    (void)unused;
    for (stage = 1; stage != 2;) {
    }
}

static void visit_and_spin(void *unused) {
    CHECK_EQ(gort_call_on_thread_stack(spin_until_told, unused), 0);
}

TEST(computing_there_holds_up_neither_goroutines_nor_a_stop_of_the_world) {
    gort_waitgroup wg = {0};
    spawn(&wg, visit_and_spin, NULL);
    WAIT_UNTIL(stage == 1);
    CHECK_EQ(gort_stop_world(), 0);
    gort_start_world();
    stage = 2;
    gort_waitgroup_wait(&wg);
}
