/* No queue starves. Goroutines that always have a successor at hand occupy every P, and something
 * else must still get its turn. The signal is off, so that the scheduler's own rules are tested. */
#include "bodies.h"
#include "go.h"

#include <stdatomic.h>

static gort_waitgroup busy;
static atomic_bool stop;

static void echo(void *ch) {
    int value = 0;
    while (gort_chan_recv(ch, &value) == 0) {
        send_int(ch, value);
    }
    gort_chan_release(ch);
}

static void ping_pong(void *arg) {
    (void)arg;
    gort_chan *ch = int_chan(0);
    spawn(&busy, echo, ch);
    for (int i = 0; !stop; i = (i + 1) % 1000) {
        send_int(ch, i);
        CHECK_EQ(recv_int(ch), i);
    }
    CHECK_EQ(gort_chan_close(ch), 0);
}

static void spawn_chain(void *arg) {
    if (!stop) {
        spawn(&busy, spawn_chain, arg);
    }
}

static void yield_loop(void *arg) {
    (void)arg;
    while (!stop) {
        gort_yield();
    }
}

static void *spawn_from_thread(void *done) {
    run_many(3, do_nothing, NULL);
    send_int(done, 1);
    return NULL;
}

/* Passes through each place where a goroutine can wait for its turn. */
static void check_nothing_starves_beside(gort_fn hog) {
    spawn_many(&busy, gort_maxprocs(), hog, NULL);

    CHECK_EQ(gort_sleep(GORT_MILLISECOND), 0); /* a timer wheel */
    gort_yield();                              /* the back of the line */
    run_many(300, do_nothing, NULL);           /* a P's queue, and its overflow */

    gort_chan *done = int_chan(0); /* a spawn by a plain thread */
    pthread_t thread = thread_start(spawn_from_thread, done);
    CHECK_EQ(recv_int(done), 1);

    stop = true;
    gort_waitgroup_wait(&busy);
    thread_join(thread);
    gort_chan_release(done);
}

TEST(nothing_starves_beside_ping_pong, "GORT_DEBUG=asyncpreemptoff=1") {
    check_nothing_starves_beside(ping_pong);
}

TEST(nothing_starves_beside_a_spawn_chain, "GORT_DEBUG=asyncpreemptoff=1") {
    check_nothing_starves_beside(spawn_chain);
}

TEST(nothing_starves_beside_yielders, "GORT_DEBUG=asyncpreemptoff=1") {
    check_nothing_starves_beside(yield_loop);
}

static atomic_int arrived;

static void yield_until_all_arrive(void *count) {
    arrived++;
    while (arrived < *(int *)count) {
        gort_yield();
    }
}

TEST(yielding_lets_everyone_run, "GORT_DEBUG=asyncpreemptoff=1") {
    int count = 600;
    run_many(count, yield_until_all_arrive, &count);
    CHECK_EQ(arrived, count);
}

static void spin_until_all_arrive(void *count) {
    arrived++;
    while (arrived < *(int *)count) {
    }
}

static atomic_int receipts;

static void count_receipts(void *ch) {
    while (gort_chan_recv(ch, NULL) == 0) {
        receipts++;
    }
}

/* A tick, or a turn that an interruption makes look heavy, may change the order now and then. */
TEST(a_yield_lets_the_goroutine_just_woken_run, "procs=1", "native", "unset=GORT_DEBUG") {
    enum { ROUNDS = 10000 };
    gort_waitgroup receiver = {0};
    gort_chan *ch = int_chan(0);
    spawn(&receiver, count_receipts, ch);
    int overtaken = 0;
    for (int i = 1; i <= ROUNDS; i++) {
        send_int(ch, i);
        gort_yield();
        overtaken += receipts < i;
    }
    CHECK_LE(overtaken, ROUNDS / 100);
    gort_chan_close(ch);
    gort_waitgroup_wait(&receiver);
    gort_chan_release(ch);
}

/* With no preemption, this ends only if each idle P is woken and steals a goroutine. */
TEST(work_spreads_to_every_p, "procs=2,8", "GORT_DEBUG=asyncpreemptoff=1") {
    int count = gort_maxprocs();
    run_many(count, spin_until_all_arrive, &count);
    CHECK_EQ(arrived, count);
}

static void count_one(void *count) {
    ++*(int *)count;
}

TEST(a_yield_lets_the_goroutine_just_spawned_run, "procs=1", "native", "unset=GORT_DEBUG") {
    enum { ROUNDS = 10000 };
    int count = 0;
    int overtaken = 0;
    for (int i = 1; i <= ROUNDS; i++) {
        spawn(&busy, count_one, &count);
        gort_yield();
        overtaken += count < i;
    }
    CHECK_LE(overtaken, ROUNDS / 100);
    gort_waitgroup_wait(&busy);
}

static void work_in_turns(void *turns) {
    for (; !stop; gort_sleep(1)) {
        burn_cpu(100 * GORT_MICROSECOND);
        ++*(atomic_int *)turns;
    }
}

/* With an equal share of the time it would get through thousands of yields for each of their turns.
 */
TEST(a_goroutine_that_waits_by_yielding_leaves_the_time_to_others, "procs=1", "native") {
    enum { TURNS = 500 };
    atomic_int turns = 0;
    spawn_many(&busy, 20, work_in_turns, &turns);
    int yields = 0;
    for (; turns < TURNS; yields++) {
        gort_yield();
    }
    stop = true;
    gort_waitgroup_wait(&busy);
    CHECK_LE(yields, 10 * TURNS);
}

enum { LOOPS = 12 };

static atomic_int laps[LOOPS + 1];

static void count_laps(void *own) {
    for (; !stop; gort_yield()) {
        burn_cpu(300 * GORT_MICROSECOND);
        ++*(atomic_int *)own;
    }
}

/* The first has a P to itself when the rest start on the other. Neither P is ever idle, so only
 * evening out keeps it from having as many laps as all of those together. */
TEST(busy_ps_share_a_lanes_work, "procs=2", "native") {
    spawn(&busy, count_laps, &laps[0]);
    while (laps[0] < 5) {
    }
    for (int i = 1; i <= LOOPS; i++) {
        spawn(&busy, count_laps, &laps[i]);
    }
    for (int i = 1; i <= LOOPS; i++) {
        WAIT_UNTIL(laps[i] >= 5);
    }
    int before = laps[0];
    for (int i = 1; i <= LOOPS; i++) {
        WAIT_UNTIL(laps[i] >= 45);
    }
    CHECK_LE(laps[0] - before, 40 * LOOPS / 3);
    stop = true;
    gort_waitgroup_wait(&busy);
}
