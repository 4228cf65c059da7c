/* Semaphores. */
#include "go.h"

#include <stdatomic.h>

static gort_sema *sema;

static void make_sema(size_t units, size_t taken) {
    sema = gort_sema_new(units);
    CHECK(sema != NULL);
    CHECK_EQ(gort_sema_acquire(sema, taken, GORT_NO_WAIT), 0);
}

static void check_all_free(size_t units) {
    CHECK_EQ(gort_sema_acquire(sema, units, GORT_NO_WAIT), 0);
    CHECK_EQ(gort_sema_acquire(sema, 1, GORT_NO_WAIT), -EAGAIN);
    gort_sema_free(sema);
}

/* A unit that is free can be had unless somebody has a place in the line. */
static bool somebody_waits(void) {
    bool refused = gort_sema_acquire(sema, 1, gort_after(-1)) == -ETIMEDOUT;
    if (!refused) {
        gort_sema_release(sema, 1);
    }
    return refused;
}

TEST(a_request_gets_all_or_nothing) {
    make_sema(5, 3);
    CHECK_EQ(gort_sema_acquire(sema, 3, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_sema_acquire(sema, 3, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_sema_acquire(sema, 6, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_sema_acquire(sema, 2, gort_after(-AN_HOUR)), 0);
    CHECK_EQ(gort_sema_acquire(sema, 0, GORT_FOREVER), 0);
    gort_sema_release(sema, 5);
    check_all_free(5);
}

TEST(the_units_may_be_very_many, "procs=1") {
    CHECK(gort_sema_new(SIZE_MAX / 2 + 1) == NULL);
    gort_sema_free(NULL);
    make_sema(SIZE_MAX / 2, 1);
    CHECK_EQ(gort_sema_acquire(sema, SIZE_MAX / 2, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_sema_release(sema, 1);
    check_all_free(SIZE_MAX / 2);
}

TEST(an_ended_context_wins_and_takes_nothing) {
    make_sema(2, 1);
    gort_ctx *ctx = gort_ctx_new(NULL, gort_after(BRIEFLY));
    gort_ctx_swap(ctx);
    CHECK_EQ(gort_sema_acquire(sema, 2, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_sema_acquire(sema, 1, GORT_FOREVER), -ECANCELED);
    gort_sema_release(sema, 1);
    check_all_free(2);
    gort_ctx_release(gort_ctx_swap(NULL));
}

static atomic_bool large_was_served;

static void ask_for_all_three(void *result) {
    *(int *)result = gort_sema_acquire(sema, 3, GORT_FOREVER);
    if (*(int *)result == 0) {
        large_was_served = true;
        gort_sema_release(sema, 3);
    }
}

static void ask_for_one(void *after_large) {
    CHECK_EQ(gort_sema_acquire(sema, 1, GORT_FOREVER), 0);
    CHECK_EQ(large_was_served, after_large != NULL);
    gort_sema_release(sema, 1);
}

TEST(small_requests_wait_behind_a_large_one) {
    make_sema(3, 1);
    gort_waitgroup wg = {0};
    int result = 1;
    spawn(&wg, ask_for_all_three, &result);
    WAIT_UNTIL(somebody_waits());
    CHECK_EQ(gort_sema_acquire(sema, 1, GORT_NO_WAIT), -EAGAIN);
    spawn_many(&wg, 20, ask_for_one, &result);
    let_others_park();
    gort_sema_release(sema, 1);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(result, 0);
    check_all_free(3);
}

static int member_asks_for_all_three(void *result) {
    ask_for_all_three(result);
    return 0;
}

TEST(a_large_request_that_gives_up_lets_the_others_through) {
    make_sema(3, 1);
    gort_group *large = gort_group_new(NULL, 0);
    int result = 1;
    CHECK_EQ(gort_group_go(large, member_asks_for_all_three, &result), 0);
    WAIT_UNTIL(somebody_waits());
    gort_waitgroup wg = {0};
    spawn_many(&wg, 20, ask_for_one, NULL);
    let_others_park();
    gort_ctx_cancel(gort_group_ctx(large));
    gort_waitgroup_wait(&wg);
    gort_group_join(large);
    CHECK_EQ(result, -ECANCELED);
    gort_sema_release(sema, 1);
    check_all_free(3);
}

enum { UNITS = 6 };
static atomic_int in_use, streams;
static int guarded; /* written only with every unit, so that ThreadSanitizer checks the ordering */

static void contend(void *unused) {
    (void)unused;
    struct test_random random = test_random_stream((uint64_t)streams++);
    for (int round = 0; round < 300; round++) {
        int n = 1 + test_random_below(&random, UNITS);
        gort_time deadlines[] = {GORT_FOREVER, GORT_NO_WAIT, gort_after(20 * GORT_MICROSECOND)};
        int kind = test_random_below(&random, 3);
        int error = gort_sema_acquire(sema, (size_t)n, deadlines[kind]);
        if (error) {
            CHECK_EQ(error, kind == 0 ? 0 : kind == 1 ? -EAGAIN : -ETIMEDOUT);
            continue;
        }
        CHECK_LE(atomic_fetch_add(&in_use, n) + n, UNITS);
        int seen = n == UNITS ? ++guarded : guarded;
        gort_yield();
        CHECK_EQ(guarded, seen);
        in_use -= n;
        gort_sema_release(sema, 1);
        gort_sema_release(sema, (size_t)n - 1);
    }
}

static void *contend_on_thread(void *unused) {
    contend(unused);
    return NULL;
}

TEST(no_unit_is_lost_or_made_under_contention) {
    make_sema(UNITS, 0);
    pthread_t thread = thread_start(contend_on_thread, NULL);
    run_many(12, contend, NULL);
    thread_join(thread);
    check_all_free(UNITS);
}

static void give_one_back(void *s) {
    gort_sema_release(s, 1);
}

TEST(it_may_be_freed_while_the_release_is_on_its_way_out) {
    gort_waitgroup wg = {0};
    for (int round = 0; round < 2000; round++) {
        make_sema(1, 1);
        spawn(&wg, give_one_back, sema);
        CHECK_EQ(gort_sema_acquire(sema, 1, GORT_FOREVER), 0);
        gort_sema_free(sema);
    }
    gort_waitgroup_wait(&wg);
}

TEST(giving_back_too_many_panics_and_changes_nothing, "procs=1") {
    make_sema(2, 0);
    char message[100];
    CHECK(gort_recover(give_one_back, sema, message, sizeof message));
    CHECK_STR(message, "gort_sema_release: 1 units given back, but only 0 are taken");
    check_all_free(2);
}
