/* Groups: goroutines that succeed or fail together. */
#include "go.h"

#include <stdatomic.h>

static atomic_int finished;

static int succeed_in_group(void *group) {
    CHECK(gort_ctx_current() == gort_group_ctx(group));
    gort_yield();
    finished++;
    return 0;
}

static int wait_for_cancellation(void *arg) {
    (void)arg;
    int result = gort_sleep(AN_HOUR);
    CHECK_EQ(result, -ECANCELED);
    finished++;
    return result;
}

static int return_argument(void *result) {
    return *(int *)result;
}

TEST_PLAIN(join_waits_for_every_member) {
    CHECK_EQ(gort_group_join(gort_group_new(NULL, 0)), 0);
    for (int round = 1; round <= 200; round++) {
        gort_group *group = gort_group_new(NULL, 0);
        for (int i = 0; i < 5; i++) {
            CHECK_EQ(gort_group_go(group, succeed_in_group, group), 0);
        }
        CHECK_EQ(gort_group_join(group), 0);
        CHECK_EQ(finished, 5 * round);
    }
}

TEST(the_first_failure_cancels_the_rest_and_is_returned) {
    gort_ctx *parent = gort_ctx_new(NULL, GORT_FOREVER);
    for (int failure = 1; failure <= 100; failure++) {
        gort_group *group = gort_group_new(parent, 0);
        for (int i = 0; i < 10; i++) {
            CHECK_EQ(gort_group_go(group, wait_for_cancellation, NULL), 0);
        }
        CHECK_EQ(gort_group_go(group, return_argument, &failure), 0);
        CHECK_EQ(gort_group_join(group), failure);
        CHECK_EQ(finished, 10 * failure);
    }
    CHECK_EQ(gort_ctx_error(parent), 0);
    gort_ctx_release(parent);
}

TEST(the_parent_cancels_the_members_but_not_the_join) {
    gort_ctx *parent = gort_ctx_new(NULL, GORT_FOREVER);
    gort_group *group = gort_group_new(parent, 0);
    CHECK_EQ(gort_group_go(group, wait_for_cancellation, NULL), 0);
    gort_ctx_swap(parent);
    gort_ctx_cancel(parent);
    CHECK_EQ(gort_group_wait_until(group, GORT_FOREVER), 0);
    CHECK_EQ(finished, 1);
    CHECK_EQ(gort_group_join(group), -ECANCELED);
    gort_ctx_release(gort_ctx_swap(NULL));
}

static atomic_int running;

static int stay_within_three(void *arg) {
    (void)arg;
    CHECK_LE(++running, 3);
    gort_yield();
    running--;
    finished++;
    return 0;
}

static void add_members(void *group) {
    for (int i = 0; i < 100; i++) {
        CHECK_EQ(gort_group_go(group, stay_within_three, NULL), 0);
    }
}

TEST(the_limit_bounds_the_members_running) {
    gort_group *group = gort_group_new(NULL, 3);
    run_many(5, add_members, group);
    CHECK_EQ(gort_group_join(group), 0);
    CHECK_EQ(finished, 500);
}

static int receive_as_member(void *gate) {
    return gort_chan_recv(gate, NULL);
}

TEST(a_wait_at_the_limit_can_be_given_up) {
    gort_chan *gate = int_chan(0);
    gort_group *group = gort_group_new(NULL, 1);
    CHECK_EQ(gort_group_go(group, receive_as_member, gate), 0);

    CHECK_EQ(gort_group_go_with(group, NULL, succeed_in_group, group, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_group_go_with(group, NULL, succeed_in_group, group, gort_after(BRIEFLY)),
             -ETIMEDOUT);
    gort_ctx_swap(gort_ctx_new(NULL, gort_after(BRIEFLY)));
    CHECK_EQ(gort_group_go(group, succeed_in_group, group), -ECANCELED);
    gort_ctx_release(gort_ctx_swap(NULL));
    CHECK_EQ(gort_group_wait_until(group, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_group_wait_until(group, gort_after(BRIEFLY)), -ETIMEDOUT);

    send_int(gate, 0);
    CHECK_EQ(gort_group_wait_until(group, GORT_FOREVER), 0);
    CHECK_EQ(gort_group_go(group, succeed_in_group, group), 0);
    CHECK_EQ(gort_group_join(group), 0);
    CHECK_EQ(finished, 1);
    gort_chan_release(gate);
}

static int fail_third(void *started) {
    return ++*(int *)started == 3 ? -EIO : 0;
}

TEST(a_limited_group_starts_nothing_after_a_failure) {
    int started = 0;
    int error = 0;
    gort_group *group = gort_group_new(NULL, 1);
    for (int i = 0; i < 200 && !error; i++) {
        error = gort_group_go(group, fail_third, &started);
    }
    CHECK_EQ(error, -ECANCELED);
    CHECK_EQ(gort_group_go(group, fail_third, &started), -ECANCELED); /* now with a free place */
    CHECK_EQ(gort_group_join(group), -EIO);
    CHECK_EQ(started, 3);
}

static void be_refused(void *group) {
    CHECK_EQ(gort_group_go(group, succeed_in_group, group), -ECANCELED);
}

TEST(cancelling_a_limited_group_turns_away_all_who_wait) {
    gort_group *group = gort_group_new(NULL, 1);
    CHECK_EQ(gort_group_go(group, receive_as_member, NULL), 0);
    gort_waitgroup callers = {0};
    spawn_many(&callers, 10, be_refused, group);
    let_others_park();
    gort_ctx_cancel(gort_group_ctx(group));
    gort_waitgroup_wait(&callers);
    CHECK_EQ(gort_group_join(group), -ECANCELED);
    CHECK_EQ(finished, 0);
}

TEST(a_refused_member_takes_no_place) {
    gort_group *group = gort_group_new(NULL, 1);
    int result = 7;
    gort_attr attr = {.arg_size = sizeof result, .reserved = {1}};
    CHECK_EQ(gort_group_go(group, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_group_go_with(group, &attr, return_argument, &result, GORT_FOREVER), -EINVAL);

    attr.reserved[0] = 0;
    CHECK_EQ(gort_group_go_with(group, &attr, return_argument, &result, GORT_NO_WAIT), 0);
    result = 0;
    CHECK_EQ(gort_group_join(group), 7);
}

static atomic_int budget;

static int add_two_more(void *group) {
    for (int i = 0; i < 2 && budget-- > 0; i++) {
        CHECK_EQ(gort_group_go(group, add_two_more, group), 0);
    }
    finished++;
    return 0;
}

TEST(members_may_add_members_during_the_join) {
    budget = 500;
    gort_group *group = gort_group_new(NULL, 0);
    CHECK_EQ(gort_group_go(group, add_two_more, group), 0);
    CHECK_EQ(gort_group_join(group), 0);
    CHECK_EQ(finished, 501);
}

static int leave_by_exit(void *arg) {
    (void)arg;
    gort_exit();
}

TEST(a_member_that_exits_has_finished) {
    gort_group *group = gort_group_new(NULL, 1);
    CHECK_EQ(gort_group_go(group, leave_by_exit, NULL), 0);
    CHECK_EQ(gort_group_go(group, leave_by_exit, NULL), 0);
    CHECK_EQ(gort_group_join(group), 0);
}
