/* Contexts: how they end, what that interrupts, and hooks. */
#include "bodies.h"
#include "go.h"

#include <stdatomic.h>

static gort_waitgroup wg;

static gort_ctx *child_of(gort_ctx *parent) {
    gort_ctx *ctx = gort_ctx_new(parent, GORT_FOREVER);
    CHECK(ctx != NULL);
    return ctx;
}

static void await_end(gort_ctx *ctx, int error) {
    CHECK_EQ(gort_chan_recv(gort_ctx_done(ctx), NULL), -EPIPE);
    CHECK_EQ(gort_ctx_error(ctx), error);
}

static void spawn_under(gort_ctx *ctx, gort_fn fn, void *arg) {
    gort_waitgroup_add(&wg, 1);
    CHECK_EQ(gort_go_with(&(gort_attr){.ctx = ctx}, fn, arg), 0);
}

TEST(cancelling_reaches_descendants_and_no_one_else) {
    gort_ctx *root = child_of(NULL);
    gort_ctx *branch = child_of(root);
    gort_ctx *sibling = child_of(root);
    gort_ctx *leaf = child_of(branch);
    CHECK_EQ(gort_chan_recv_until(gort_ctx_done(leaf), NULL, GORT_NO_WAIT), -EAGAIN);

    gort_ctx_cancel(branch);
    gort_ctx_cancel(branch);
    CHECK_EQ(gort_ctx_error(leaf), -ECANCELED);
    await_end(leaf, -ECANCELED);
    await_end(branch, -ECANCELED);
    CHECK_EQ(gort_ctx_error(root), 0);
    CHECK_EQ(gort_ctx_error(sibling), 0);

    gort_ctx_release(root);
    gort_ctx_release(leaf);
    gort_ctx_release(branch);
    gort_ctx_release(sibling);
}

TEST(a_deadline_ends_it_and_the_first_reason_stays) {
    gort_time deadline = gort_after(BRIEFLY);
    gort_ctx *parent = gort_ctx_new(NULL, deadline);
    gort_ctx *later = gort_ctx_new(parent, gort_after(AN_HOUR));
    await_end(later, -ETIMEDOUT);
    CHECK_GE(gort_since(deadline), 0);
    gort_ctx_cancel(parent);
    CHECK_EQ(gort_ctx_error(parent), -ETIMEDOUT);

    gort_ctx *born_ended = child_of(parent);
    CHECK_EQ(gort_ctx_error(born_ended), -ETIMEDOUT);
    gort_ctx *born_late = gort_ctx_new(NULL, deadline);
    CHECK_EQ(gort_ctx_error(born_late), -ETIMEDOUT);

    gort_ctx_release(born_late);
    gort_ctx_release(born_ended);
    gort_ctx_release(later);
    gort_ctx_release(parent);
}

TEST(the_last_release_cancels) {
    gort_ctx *parent = child_of(NULL);
    gort_ctx *child = child_of(parent);
    gort_ctx_release(gort_ctx_retain(parent));
    CHECK_EQ(gort_ctx_error(child), 0);
    gort_ctx_release(parent);
    CHECK_EQ(gort_ctx_error(child), -ECANCELED);
    gort_ctx_release(child);
    gort_ctx_release(NULL);
}

enum { WAIT_KINDS = 8 };

static int wait_for_ever(int kind) {
    gort_chan *ch = int_chan(0);
    GORT_DEFER_RELEASE(ch);
    gort_mutex mutex = {0};
    gort_cond cond = {0};
    gort_mutex_lock(&mutex);
    GORT_DEFER_UNLOCK(&mutex);
    gort_case cases[] = {GORT_CASE_RECV(ch, NULL), GORT_CASE_SEND(ch, &kind)};
    switch (kind) {
    case 0:
        return gort_sleep(INT64_MAX);
    case 1:
        return gort_chan_send(ch, &kind);
    case 2:
        return gort_chan_recv(ch, NULL);
    case 3:
        return gort_chan_recv_until(ch, NULL, gort_after(AN_HOUR));
    case 4:
        return gort_select(cases, 2, GORT_FOREVER);
    case 5:
        return gort_select(cases, 0, GORT_FOREVER);
    case 6:
        return gort_chan_recv(NULL, NULL);
    default:
        return gort_cond_wait(&cond, &mutex, GORT_FOREVER);
    }
}

static atomic_int next_kind;

static void expect_interruption(void *arg) {
    (void)arg;
    int kind = next_kind++ % WAIT_KINDS;
    CHECK_EQ(wait_for_ever(kind), -ECANCELED);
    CHECK_NE(gort_ctx_error(gort_ctx_current()), 0);
    CHECK_EQ(wait_for_ever(kind), -ECANCELED);
    gort_waitgroup_done(&wg);
}

TEST(ending_interrupts_every_kind_of_wait) {
    gort_ctx *parent = child_of(NULL);
    gort_ctx *cancelled = child_of(parent);
    gort_ctx *expiring = gort_ctx_new(NULL, gort_after(BRIEFLY));
    for (int i = 0; i < 4 * WAIT_KINDS; i++) {
        spawn_under(cancelled, expect_interruption, NULL);
        spawn_under(expiring, expect_interruption, NULL);
    }
    gort_ctx_release(cancelled); /* the goroutines hold references of their own */
    let_others_park();
    gort_ctx_release(parent);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(expiring);
}

static void check_cancel_racing_with_a_wait(void) {
    for (int round = 0; round < 100 * WAIT_KINDS; round++) {
        gort_ctx *ctx = child_of(NULL);
        spawn(&wg, cancel_context, ctx);
        CHECK(gort_ctx_swap(ctx) == NULL);
        CHECK_EQ(wait_for_ever(round % WAIT_KINDS), -ECANCELED);
        CHECK(gort_ctx_swap(NULL) == ctx);
        CHECK_EQ(gort_sleep(1), 0);
        gort_waitgroup_wait(&wg);
        gort_ctx_release(ctx);
    }
}

TEST(a_cancel_just_as_a_wait_begins_is_not_lost) {
    check_cancel_racing_with_a_wait();
}

TEST_PLAIN(a_threads_waits_are_interrupted_too) {
    check_cancel_racing_with_a_wait();
}

TEST(cancelled_beats_ready_except_with_no_wait) {
    gort_chan *ch = int_chan(2);
    send_int(ch, 1);
    gort_ctx *ctx = child_of(NULL);
    gort_ctx_cancel(ctx);
    gort_ctx_swap(ctx);

    int value = 2;
    gort_case cases[] = {GORT_CASE_RECV(ch, &value), GORT_CASE_RECV(gort_ctx_done(ctx), NULL)};
    CHECK_EQ(gort_chan_send(ch, &value), -ECANCELED);
    CHECK_EQ(gort_chan_recv(ch, &value), -ECANCELED);
    CHECK_EQ(gort_chan_recv_until(ch, &value, gort_after(-GORT_SECOND)), -ECANCELED);
    CHECK_EQ(gort_select(cases, 1, GORT_FOREVER), -ECANCELED);
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(gort_select(cases, 2, GORT_FOREVER), 1);
    }
    CHECK_EQ(value, 2);
    CHECK_EQ(gort_chan_len(ch), 1);

    CHECK_EQ(gort_chan_send_until(ch, &value, GORT_NO_WAIT), 0);
    CHECK_EQ(gort_select(cases, 1, GORT_NO_WAIT), 0);
    CHECK_EQ(value, 1);
    gort_ctx_release(gort_ctx_swap(NULL));
    gort_chan_release(ch);
}

TEST(a_waiting_select_on_its_own_context_chooses_that_case) {
    for (int round = 0; round < 500; round++) {
        gort_ctx *ctx = child_of(NULL);
        gort_case cases[] = {GORT_CASE_RECV(NULL, NULL), GORT_CASE_RECV(gort_ctx_done(ctx), NULL)};
        gort_ctx_swap(ctx);
        spawn(&wg, cancel_context, ctx);
        CHECK_EQ(gort_select(cases, 2, GORT_FOREVER), 1);
        CHECK_EQ(cases[1].result, -EPIPE);
        gort_waitgroup_wait(&wg);
        gort_ctx_release(gort_ctx_swap(NULL));
    }
}

static atomic_bool unlocked;

static void unlock_later(void *mutex) {
    CHECK(gort_ctx_current() == NULL);
    CHECK_EQ(gort_sleep(4 * BRIEFLY), 0);
    unlocked = true;
    gort_mutex_unlock(mutex);
}

TEST(locks_wait_groups_and_new_goroutines_ignore_the_context) {
    gort_ctx_swap(gort_ctx_new(NULL, gort_after(BRIEFLY)));
    gort_mutex mutex = {0};
    gort_mutex_lock(&mutex);
    spawn(&wg, unlock_later, &mutex);
    gort_mutex_lock(&mutex);
    CHECK(unlocked);

    spawn(&wg, unlock_later, &mutex);
    CHECK_EQ(gort_waitgroup_wait_until(&wg, gort_after(AN_HOUR)), 0);
    CHECK(gort_mutex_trylock(&mutex));
    gort_ctx_release(gort_ctx_swap(NULL));
}

static void cancel_own_node(void *start) {
    gort_waitgroup_wait(start);
    gort_ctx *late_child = child_of(gort_ctx_current());
    gort_ctx_cancel(gort_ctx_current());
    gort_ctx *own = gort_ctx_swap(NULL);
    CHECK_EQ(gort_chan_recv(gort_ctx_done(late_child), NULL), -EPIPE);
    gort_ctx_swap(own);
    gort_ctx_release(late_child);
    gort_waitgroup_done(&wg);
}

/* Each node is held only by its own goroutines, so nodes are being freed at the same time too. */
TEST(a_tree_cancelled_from_all_its_nodes_at_once_finishes) {
    struct test_random random = test_random_stream(0);
    for (int round = 0; round < 20; round++) {
        gort_ctx *nodes[100];
        gort_waitgroup start = {0};
        gort_waitgroup_add(&start, 1);
        for (int i = 0; i < (int)COUNT_OF(nodes); i++) {
            gort_ctx *parent = i == 0 ? NULL : nodes[test_random_below(&random, i)];
            nodes[i] = gort_ctx_new(parent, gort_after(i % 10 == 9 ? BRIEFLY / 8 : AN_HOUR));
            spawn_under(nodes[i], cancel_own_node, &start);
            spawn_under(nodes[i], expect_interruption, NULL);
        }
        for (size_t i = 0; i < COUNT_OF(nodes); i++) {
            gort_ctx_release(nodes[i]);
        }
        gort_waitgroup_done(&start);
        gort_waitgroup_wait(&wg);
    }
}

TEST(a_deep_chain_is_cancelled_without_deep_recursion, "procs=1") {
    static gort_ctx *chain[20000];
    for (size_t i = 0; i < COUNT_OF(chain); i++) {
        chain[i] = child_of(i == 0 ? NULL : chain[i - 1]);
    }
    gort_ctx_cancel(chain[0]);
    for (size_t i = 0; i < COUNT_OF(chain); i++) {
        CHECK_EQ(gort_ctx_error(chain[i]), -ECANCELED);
        gort_ctx_release(chain[i]);
    }
}

static void count_in_two_steps(void *steps) {
    CHECK_NE(gort_id(), 0);
    (*(atomic_int *)steps)++;
    CHECK_EQ(gort_sleep(50 * GORT_MICROSECOND), 0);
    (*(atomic_int *)steps)++;
}

TEST(a_hook_runs_once_when_its_context_ends) {
    gort_ctx *parent = child_of(NULL);
    gort_ctx *ctx = child_of(parent);
    atomic_int steps[3] = {0};
    gort_hook *early = gort_ctx_on_cancel(ctx, count_in_two_steps, &steps[0]);
    CHECK(gort_hook_free(gort_ctx_on_cancel(ctx, count_in_two_steps, &steps[1])));
    CHECK(gort_ctx_on_cancel(ctx, NULL, NULL) == NULL);
    CHECK(gort_ctx_on_cancel(NULL, count_in_two_steps, &steps[1]) == NULL);
    let_others_park();
    CHECK_EQ(steps[0], 0);

    gort_ctx_release(parent);
    gort_ctx_cancel(ctx);
    gort_hook *late = gort_ctx_on_cancel(ctx, count_in_two_steps, &steps[2]);
    gort_ctx_release(ctx);
    WAIT_UNTIL(steps[0] > 0 && steps[2] > 0);
    CHECK(!gort_hook_free(early));
    CHECK(!gort_hook_free(late));
    CHECK_EQ(steps[0], 2);
    CHECK_EQ(steps[1], 0);
    CHECK_EQ(steps[2], 2);
}

TEST(freeing_a_hook_says_truly_whether_it_ran) {
    for (int round = 0; round < 500; round++) {
        gort_ctx *ctx = child_of(NULL);
        atomic_int steps = 0;
        gort_hook *hook = gort_ctx_on_cancel(ctx, count_in_two_steps, &steps);
        spawn(&wg, cancel_context, ctx);
        if (round % 2 == 0) {
            gort_yield();
        }
        bool prevented = gort_hook_free(hook);
        CHECK_EQ(steps, prevented ? 0 : 2);
        gort_waitgroup_wait(&wg);
        gort_ctx_release(ctx);
    }
}

static gort_hook *own_hook;

static void free_own_hook(void *finished) {
    CHECK(!gort_hook_free(own_hook));
    gort_waitgroup_done(finished);
}

TEST_PLAIN(a_hook_may_free_itself) {
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(AN_HOUR));
    gort_waitgroup_add(&wg, 1);
    own_hook = gort_ctx_on_cancel(ctx, free_own_hook, &wg);
    gort_ctx_release(ctx);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

TEST_PLAIN(a_deadline_starts_the_hooks_of_descendants) {
    gort_ctx *parent = gort_ctx_new(NULL, gort_after(BRIEFLY));
    gort_ctx *child = child_of(parent);
    atomic_int steps = 0;
    gort_hook *hook = gort_ctx_on_cancel(child, count_in_two_steps, &steps);
    await_end(child, -ETIMEDOUT);
    CHECK(!gort_hook_free(hook));
    CHECK_EQ(steps, 2);
    gort_ctx_release(child);
    gort_ctx_release(parent);
}
