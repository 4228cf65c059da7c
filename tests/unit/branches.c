/* A context that several Ps use grows a branch for each, and one that is not shared does not. */
#include "go.h"

#undef COUNT_OF /* the runtime has its own */
#include "sync/ctx_record.h"

enum { MAKERS = 8, CHILDREN = 400 };

static gort_ctx *root;

static void use_in_every_way(void) {
    gort_ctx_swap(gort_ctx_retain(root));
    { GORT_WITH_DEADLINE(gort_after(AN_HOUR)); }
    CHECK_EQ(gort_chan_recv_until(gort_ctx_done(root), NULL, GORT_NO_WAIT), -EAGAIN);
    gort_ctx_release(gort_ctx_swap(NULL));
}

/* As if some other P had used it each time before. */
static void make_branches(void) {
    while (!root->p_branches) {
        root->sharing.last_user = (uint16_t)(gort__user_number() + 1);
        use_in_every_way();
    }
}

static void come_and_go(void *arg) {
    (void)arg;
    for (int i = 0; i < 500; i++) {
        use_in_every_way();
        gort_case on_done = GORT_CASE_RECV(gort_ctx_done(root), NULL);
        CHECK_EQ(gort_select(&on_done, 1, i % 100 ? GORT_NO_WAIT : gort_after(0)),
                 i % 100 ? -EAGAIN : -ETIMEDOUT);
    }
}

TEST_PLAIN(one_user_grows_no_branches) {
    root = gort_ctx_new(NULL, GORT_FOREVER);
    come_and_go(NULL);
    CHECK(!root->p_branches);
    gort_ctx_release(root);
}

/* Whoever took either lock would hang. */
TEST_PLAIN(the_trunk_is_left_alone_once_there_are_branches) {
    root = gort_ctx_new(NULL, GORT_FOREVER);
    make_branches();
    root->trunk.lock.held = root->done.lock.held = 1;
    run_many(MAKERS, come_and_go, NULL);
    root->trunk.lock.held = root->done.lock.held = 0;
    gort_ctx_release(root);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

static atomic_int made;

/* The parent ends somewhere in the middle. */
static void keep_children(void *expected) {
    gort_ctx *children[CHILDREN];
    for (int i = 0; i < CHILDREN; i++) {
        int error = gort_ctx_error(root);
        children[i] = gort_ctx_new(root, GORT_FOREVER);
        CHECK(error == 0 || gort_ctx_error(children[i]) == error);
        CHECK_EQ(gort_ctx_deadline(children[i]).ns, gort_ctx_deadline(root).ns);
        made++;
        gort_yield();
    }
    gort_ctx_release(root);
    for (int i = 0; i < CHILDREN; i++) {
        CHECK_EQ(gort_chan_recv(gort_ctx_done(children[i]), NULL), -EPIPE);
        CHECK_EQ(gort_ctx_error(children[i]), *(int *)expected);
        gort_ctx_release(children[i]);
    }
}

static void check_all_end(gort_time deadline, int expected, void (*end)(gort_ctx *ctx)) {
    root = gort_ctx_new(NULL, deadline);
    if (expected == -ECANCELED) { /* a deadline may pass before there are any */
        make_branches();
    }
    made = 0;
    gort_waitgroup wg = {{0, 0}};
    for (int i = 0; i < MAKERS; i++) {
        gort_ctx_retain(root);
        spawn(&wg, keep_children, &expected);
    }
    WAIT_UNTIL(made > CHILDREN);
    end(root);
    gort_waitgroup_wait(&wg);
}

TEST_PLAIN(every_child_ends_with_its_parent) {
    check_all_end(GORT_FOREVER, -ECANCELED, gort_ctx_cancel);
    gort_ctx_release(root);
    check_all_end(gort_after(AN_HOUR), -ECANCELED, gort_ctx_release);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

static void await_end(gort_ctx *ctx) {
    CHECK_EQ(gort_chan_recv(gort_ctx_done(ctx), NULL), -EPIPE);
}

TEST_PLAIN(and_at_its_deadline) {
    check_all_end(gort_after(BRIEFLY), -ETIMEDOUT, await_end);
    gort_ctx_release(root);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}
