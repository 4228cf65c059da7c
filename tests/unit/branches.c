/* A context with many children spreads them over hidden ones, and nobody can tell. */
#include "go.h"

#undef COUNT_OF /* the runtime has its own */
#include "sync/ctx_record.h"

enum { MAKERS = 8, CHILDREN = 400, BRANCHING = 256 };

static gort_ctx *root;

static void make_and_release(int count) {
    for (int i = 0; i < count; i++) {
        gort_ctx_release(gort_ctx_new(root, GORT_FOREVER));
    }
}

static void come_and_go(void *arg) {
    (void)arg;
    make_and_release(5000);
}

TEST_PLAIN(the_parents_lock_is_left_alone_once_it_has_branches) {
    root = gort_ctx_new(NULL, GORT_FOREVER);
    make_and_release(BRANCHING);
    CHECK(!root->branches);
    make_and_release(1);
    CHECK(root->branches);
    run_many(MAKERS, come_and_go, NULL);
    CHECK_LE(root->adoptions, BRANCHING + 1 + 4 * MAKERS); /* of 40,000 children */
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
    made = 0;
    gort_waitgroup wg = {{0, 0}};
    for (int i = 0; i < MAKERS; i++) {
        gort_ctx_retain(root);
        spawn(&wg, keep_children, &expected);
    }
    WAIT_UNTIL(made > 2 * BRANCHING);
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
