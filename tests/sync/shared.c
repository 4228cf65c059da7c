/* A context or a read-write lock that many Ps use gives each a place of its own, and nobody can
 * tell. Two threads that take turns make that happen on any machine. */
#include "go.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

enum { TURNS = 100, USERS = 8 };

static gort_waitgroup wg;
static sem_t your_turn, my_turn;

static void await(sem_t *turn) {
    while (sem_wait(turn) != 0) {
    }
}

static void *take_turns(void *use) {
    for (int i = 0; i < TURNS; i++) {
        await(&your_turn);
        (*(void (**)(void))use)();
        sem_post(&my_turn);
    }
    return NULL;
}

static void share(void (*use)(void)) {
    CHECK(sem_init(&your_turn, 0, 0) == 0 && sem_init(&my_turn, 0, 0) == 0);
    pthread_t thread = thread_start(take_turns, (void *)&use);
    for (int i = 0; i < TURNS; i++) {
        use();
        sem_post(&your_turn);
        await(&my_turn);
    }
    thread_join(thread);
}

/* ---- Read-write locks ---- */

static gort_rwmutex rwmutex;

static void read_lock(void *lock) {
    gort_rwmutex_rlock(lock);
}

static void read_unlock(void *lock) {
    gort_rwmutex_runlock(lock);
}

static void read_once(void) {
    read_lock(&rwmutex);
    read_unlock(&rwmutex);
}

TEST_PLAIN(readers_stop_writing_to_the_lock_and_still_exclude_a_writer) {
    share(read_once);
    gort_rwmutex before = rwmutex;
    read_lock(&rwmutex);
    run_many(USERS, read_lock, &rwmutex);
    CHECK(memcmp(&before, &rwmutex, sizeof before) == 0);
    for (int i = 0; i <= USERS; i++) {
        CHECK(!gort_rwmutex_trylock(&rwmutex));
        read_unlock(&rwmutex);
    }
    CHECK(gort_rwmutex_trylock(&rwmutex));
}

/* More than a slot of the table can count. */
TEST_PLAIN(any_number_of_read_locks_may_be_released_by_anyone) {
    enum { READERS = 5000 };
    share(read_once);
    for (int i = 0; i < READERS; i++) {
        read_lock(&rwmutex);
    }
    run_many(READERS - 1, read_unlock, &rwmutex);
    CHECK(!gort_rwmutex_trylock(&rwmutex));
    read_unlock(&rwmutex);
    CHECK(gort_rwmutex_trylock(&rwmutex));
}

TEST_PLAIN(a_lock_that_is_made_afresh_inherits_no_readers) {
    for (int i = 0; i < 10; i++) { /* so that some meet in one slot */
        share(read_once);
        read_lock(&rwmutex);
        memset(&rwmutex, 0, sizeof rwmutex);
    }
    share(read_once);
    CHECK(gort_rwmutex_trylock(&rwmutex));
}

CHILD_PLAIN(unlock_a_shared_lock_too_often) {
    share(read_once);
    read_unlock(&rwmutex);
}

TEST_PLAIN(a_surplus_unlock_is_still_reported, "procs=2") {
    CHECK_CHILD(unlock_a_shared_lock_too_often, 2, "no reader holds");
}

static atomic_bool stop;
static atomic_int reads;
static int halves[2];

static void keep_reading(void *arg) {
    (void)arg;
    for (int i = 0; !stop; i++, reads++) {
        read_lock(&rwmutex);
        int first = halves[0];
        if (i % 8 == 0) {
            gort_yield();
        }
        CHECK_EQ(halves[1], first);
        read_unlock(&rwmutex);
    }
}

TEST_PLAIN(a_writer_finds_every_reader) {
    spawn_many(&wg, USERS, keep_reading, NULL);
    for (int round = 0; round < 16; round++) {
        for (int until = reads + 200; reads < until;) {
            read_once();
        }
        gort_rwmutex_lock(&rwmutex);
        halves[0]++;
        gort_sleep(GORT_MICROSECOND);
        halves[1]++;
        gort_rwmutex_unlock(&rwmutex);
    }
    stop = true;
    gort_waitgroup_wait(&wg);
}

/* ---- Contexts ---- */

static gort_ctx *root;
static atomic_int started;

static void open_scope(void) {
    GORT_WITH_CONTEXT(root);
}

static void make_shared_root(gort_time deadline) {
    root = gort_ctx_new(NULL, deadline);
    started = 0;
    share(open_scope);
}

static void sleep_as_member(void *arg) {
    (void)arg;
    gort_ctx_swap(root);
    CHECK(gort_ctx_current() == root);
    started++;
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
}

static void sleep_in_scope(void *arg) {
    (void)arg;
    gort_ctx_swap(root);
    {
        GORT_WITH_DEADLINE(gort_after(AN_HOUR));
        started++;
        CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
    }
    CHECK(gort_ctx_current() == root);
    CHECK_NE(gort_ctx_error(root), 0);
}

static void receive_done(void *arg) {
    (void)arg;
    started++;
    CHECK_EQ(gort_chan_recv(gort_ctx_done(root), NULL), -EPIPE);
    CHECK_NE(gort_ctx_error(root), 0);
}

static void select_done(void *count) {
    gort_case cases[12];
    size_t last = *(size_t *)count - 1;
    for (size_t i = 0; i <= last; i++) {
        cases[i] = (gort_case)GORT_CASE_RECV(i == last ? gort_ctx_done(root) : NULL, NULL);
    }
    started++;
    CHECK_EQ(gort_select(cases, last + 1, GORT_FOREVER), last);
    CHECK(cases[last].result == -EPIPE && cases[last].chan == gort_ctx_done(root));
    CHECK_EQ(gort_chan_recv_until(gort_ctx_done(root), NULL, GORT_NO_WAIT), -EPIPE);
}

static void finish(void *ran) {
    gort_waitgroup_done(ran);
}

static void await_hook(void *arg) {
    (void)arg;
    gort_waitgroup ran = {{0, 0}};
    gort_waitgroup_add(&ran, 1);
    gort_hook *hook = gort_ctx_on_cancel(root, finish, &ran);
    started++;
    gort_waitgroup_wait(&ran);
    CHECK(!gort_hook_free(hook));
}

/* The end comes after `early` of them have started, and races with the rest. */
static void check_all_hear_of_the_end(int early) {
    static size_t few = 2;
    static size_t many = 12;
    make_shared_root(GORT_FOREVER);
    for (int i = 0; i < USERS; i++) {
        spawn(&wg, sleep_as_member, NULL);
        spawn(&wg, sleep_in_scope, NULL);
        spawn(&wg, receive_done, NULL);
        spawn(&wg, select_done, &few);
        spawn(&wg, select_done, &many);
        spawn(&wg, await_hook, NULL);
    }
    WAIT_UNTIL(started >= early);
    gort_ctx_cancel(root);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(root);
}

TEST_PLAIN(every_kind_of_user_hears_of_a_contexts_end) {
    for (int early = 0; early <= 6 * USERS; early += USERS) {
        check_all_hear_of_the_end(early);
    }
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0); /* so nothing is left of it */
}

TEST_PLAIN(closing_done_by_hand_reaches_every_waiter) {
    static size_t few = 2;
    make_shared_root(GORT_FOREVER);
    spawn_many(&wg, USERS, select_done, &few);
    WAIT_UNTIL(started == USERS);
    CHECK_EQ(gort_chan_close(gort_ctx_done(root)), 0);
    gort_waitgroup_wait(&wg);
    gort_ctx_release(root);
}

/* Each starts its successor, so the only references are those of goroutines on their way. */
static void pass_on(void *left) {
    CHECK_EQ(gort_ctx_error(gort_ctx_current()), 0);
    if (left) {
        CHECK_EQ(gort_go_with(&(gort_attr){.ctx = root}, pass_on, (char *)left - 1), 0);
    } else {
        started++;
    }
}

TEST_PLAIN(only_the_last_reference_ends_a_context) {
    make_shared_root(GORT_FOREVER);
    gort_chan *done = gort_chan_retain(gort_ctx_done(root));
    for (int i = 0; i < USERS; i++) {
        CHECK_EQ(gort_go_with(&(gort_attr){.ctx = root}, pass_on, (void *)300), 0);
    }
    gort_ctx_release(root);
    CHECK_EQ(gort_chan_recv(done, NULL), -EPIPE);
    CHECK_EQ(started, USERS);
    gort_chan_release(done);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

/* A goroutine that is started under it must not take it for a new context, and end it a second
 * time. */
TEST_PLAIN(a_context_with_no_references_may_be_borrowed_by_its_members) {
    make_shared_root(GORT_FOREVER);
    gort_ctx *child = gort_ctx_new(root, GORT_FOREVER);
    gort_ctx_swap(child);
    gort_ctx_release(child);
    gort_ctx_release(gort_ctx_retain(gort_ctx_current()));
    CHECK_EQ(gort_sleep(AN_HOUR), -ECANCELED);
    gort_ctx_swap(NULL);
    gort_ctx_release(root);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}
