/* contexts.c: independent requests under one context, as in a server. */
#include "workloads.h"

static int answer(void *answers) {
    uint64_t r = (uint64_t)gort_id();
    work(&r, US);
    return GORT_SEND(answers, &r);
}

static void make_requests(void *unused) {
    (void)unused;
    for (;; machine_count(1)) {
        gort_ctx *ctx = gort_ctx_new(the.root, gort_after(GORT_SECOND));
        gort_group *group = gort_group_new(ctx, 0);
        gort_chan *answers = gort_chan_new(8, 3);
        for (int i = 0; i < 3; i++) {
            MUST(gort_group_go(group, answer, answers) == 0);
        }
        for (int i = 0; i < 3; i++) {
            MUST(GORT_RECV(answers, &(uint64_t){0}) == 0);
        }
        MUST(gort_group_join(group) == 0);
        gort_chan_release(answers);
        gort_ctx_release(ctx);
    }
}

static void request(void) {
    start(4 * the.procs, make_requests);
}

static void open_scopes(void *seed) {
    gort_ctx_swap(the.root); /* as if it had been started under the server's context */
    for (uint64_t r = (uintptr_t)seed;; machine_count(1), gort_yield()) {
        GORT_WITH_DEADLINE(gort_after(GORT_SECOND));
        work(&r, 5 * US);
    }
}

static void root_scope(void) {
    start(4 * the.procs, open_scopes);
}

static void handle_under_root(void *done) {
    uint64_t r = (uint64_t)gort_id();
    work(&r, 5 * US);
    gort_waitgroup_done(done);
}

static void spawn_under_root(void *unused) {
    (void)unused;
    for (;; machine_count(1)) {
        gort_waitgroup done = {0};
        gort_waitgroup_add(&done, 1);
        MUST(gort_go_with(&(gort_attr){.ctx = the.root}, handle_under_root, &done) == 0);
        gort_waitgroup_wait(&done);
    }
}

static void root_spawn(void) {
    start(4 * the.procs, spawn_under_root);
}

static void select_with_root(void *seed) {
    struct pair pair = {gort_chan_new(8, 1), gort_chan_new(8, 1), 5 * US};
    MUST(gort_go_copy(pong, &pair, sizeof pair) == 0);
    for (uint64_t r = (uintptr_t)seed;; machine_count(1)) {
        GORT_SEND(pair.there, &r);
        gort_case cases[] = {GORT_ON_RECV(pair.back, &r),
                             GORT_CASE_RECV(gort_ctx_done(the.root), NULL)};
        MUST(gort_select(cases, 2, GORT_FOREVER) == 0);
    }
}

static void root_select(void) {
    start(4 * the.procs, select_with_root);
}

const struct workload context_workloads[] = {
    {"request", request, 10, SCALES, "4 a P: a deadline, a group of 3 x 1 us and a channel"},
    {"root-scope", root_scope, 10, SCALES, "4 a P under one context: a deadline around 5 us"},
    {"root-spawn", root_spawn, 10, SCALES, "4 a P: start 5 us under one context, and wait"},
    {"root-select", root_select, 10, SCALES, "4 pairs a P, 5 us; all select on one context too"},
    {0},
};
