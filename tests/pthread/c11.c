/* c11.c: <threads.h>. */
#include "common.h"

#include <threads.h>

static mtx_t mutex;
static cnd_t changed;
static tss_t key;
static once_flag once = ONCE_FLAG_INIT;
static int turn;
static _Atomic int destroyed;

static void destroy(void *value) {
    destroyed += value != NULL;
}

static void create_key(void) {
    CHECK_EQ(tss_create(&key, destroy), thrd_success);
}

static int take_turn(void *number) {
    int own = (int)(intptr_t)number;
    thrd_t self = thrd_current();
    call_once(&once, create_key);
    CHECK_EQ(tss_set(key, &own), thrd_success);
    CHECK_EQ(mtx_lock(&mutex), thrd_success);
    while (turn != own) {
        CHECK_EQ(cnd_wait(&changed, &mutex), thrd_success);
    }
    CHECK_EQ(mtx_trylock(&mutex), thrd_success);
    CHECK_EQ(mtx_unlock(&mutex), thrd_success);
    turn++;
    CHECK_EQ(cnd_broadcast(&changed), thrd_success);
    CHECK_EQ(mtx_unlock(&mutex), thrd_success);
    thrd_yield();
    CHECK(tss_get(key) == &own && thrd_equal(self, thrd_current()));
    if (own % 2) {
        thrd_exit(-own);
    }
    return -own;
}

TEST_PLAIN(c11_threads_take_turns) {
    CHECK_EQ(mtx_init(&mutex, mtx_plain | mtx_recursive), thrd_success);
    CHECK_EQ(cnd_init(&changed), thrd_success);
    thrd_t threads[CROWD];
    for (intptr_t i = CROWD - 1; i >= 0; i--) {
        CHECK_EQ(thrd_create(&threads[i], take_turn, (void *)i), thrd_success);
    }
    for (int i = 0; i < CROWD; i++) {
        int result;
        CHECK_EQ(thrd_join(threads[i], &result), thrd_success);
        CHECK_EQ(result, -i);
    }
    CHECK_EQ(destroyed, CROWD);
    tss_delete(key);
    cnd_destroy(&changed);
    mtx_destroy(&mutex);
}

static void *give_up(void *unused) {
    CHECK_EQ(mtx_lock(&mutex), thrd_success);
    CHECK_EQ(mtx_trylock(&mutex), thrd_busy);
    CHECK_WAITS(CLOCK_REALTIME, mtx_timedlock(&mutex, &limit), thrd_timedout);
    CHECK_WAITS(CLOCK_REALTIME, cnd_timedwait(&changed, &mutex, &limit), thrd_timedout);
    CHECK_EQ(mtx_unlock(&mutex), thrd_success);
    CHECK_WAITS(CLOCK_REALTIME, thrd_sleep(&(struct timespec){0, 2000000}, NULL), 0);
    CHECK_LT(thrd_sleep(&malformed, NULL), -1);
    return unused;
}

TEST_PLAIN(c11_waits_can_give_up) {
    CHECK_EQ(mtx_init(&mutex, mtx_timed), thrd_success);
    CHECK_EQ(cnd_init(&changed), thrd_success);
    on_main_and_in_thread(give_up);
}
