/* Priorities, and gort_ready_since. Shares and waits are counted in turns of equal work. */
#include "go.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define TURN (100 * GORT_MICROSECOND)

static const unsigned priorities[] = {GORT_BACKGROUND, GORT_URGENT, 0};

static gort_waitgroup all;
static atomic_bool stop;

static void start_with(unsigned priority, int count, gort_fn fn, void *arg) {
    int own = gort_set_priority(priority);
    spawn_many(&all, count, fn, arg);
    CHECK_EQ(gort_set_priority((unsigned)own), priority);
}

static void stop_all(void) {
    stop = true;
    gort_waitgroup_wait(&all);
    stop = false;
}

/* ---- Who has which ---- */

static void send_priority(void *ch) {
    send_int(ch, gort_set_priority(0));
}

static void pass_it_on(void *ch) {
    CHECK_EQ(gort_go(send_priority, ch), 0);
}

static void check_inheritance(void) {
    gort_chan *ch = int_chan(0);
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        CHECK_EQ(gort_set_priority(priorities[i]), i > 0 ? priorities[i - 1] : 0);
        for (size_t j = 0; j < COUNT_OF(priorities); j++) {
            gort_attr attr = {.flags = priorities[j] | GORT_PRIVATE_STACK};
            CHECK_EQ(gort_go_with(&attr, pass_it_on, ch), 0);
            CHECK_EQ(recv_int(ch), priorities[j] ? priorities[j] : priorities[i]);
        }
        gort_timer *timer = gort_timer_new_func(0, send_priority, ch);
        CHECK_EQ(recv_int(ch), 0);
        gort_timer_free(timer);
    }
    gort_chan_release(ch);
}

TEST(a_goroutine_has_its_parents_priority_unless_it_is_given_one) {
    check_inheritance();
}

static int check_in_background(int argc, char **argv) {
    (void)argc, (void)argv;
    CHECK_EQ(gort_set_priority(0), GORT_BACKGROUND);
    return 0;
}

TEST_PLAIN(the_main_goroutine_has_its_threads_priority_after_a_restart) {
    CHECK_EQ(gort_set_priority(GORT_BACKGROUND), 0);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    gort_main(check_in_background, 0, NULL);
}

TEST_PLAIN(a_plain_thread_passes_its_priority_on_too) {
    check_inheritance();
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    check_inheritance();
}

TEST(anything_else_is_refused) {
    CHECK_EQ(gort_set_priority(GORT_BACKGROUND | GORT_URGENT), -EINVAL);
    CHECK_EQ(gort_set_priority(GORT_PRIVATE_STACK), -EINVAL);
    CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_BACKGROUND | GORT_URGENT}, pass_it_on, NULL),
             -EINVAL);
    CHECK_EQ(gort_set_priority(0), 0);
}

/* ---- Shares ---- */

static void take_turns(void *turns) {
    for (; !stop; gort_yield()) {
        burn_cpu(TURN);
        ++*(atomic_int *)turns;
    }
}

/* Returns the turns of the higher priority for each of the lower's, which has ten times the
 * goroutines. The kernel's interruptions count as the turns' time, so the exact shares are left to
 * tests/policy.
 */
static int share_of(unsigned higher, unsigned lower, int lower_turns) {
    atomic_int high = 0;
    atomic_int low = 0;
    gort_set_priority(GORT_URGENT);
    start_with(higher, 2, take_turns, &high);
    start_with(lower, 20, take_turns, &low);
    while (low < lower_turns) {
        gort_sleep(BRIEFLY);
    }
    int share = high / low;
    stop_all();
    return share;
}

TEST(background_work_has_a_small_share, "procs=1", "native") {
    CHECK_GE(share_of(0, GORT_BACKGROUND, 60), 4);
}

TEST(urgent_work_has_most_of_the_time_but_not_all, "procs=1", "native") {
    CHECK_GE(share_of(GORT_URGENT, 0, 500), 1);
}

/* If the Ps kept taking it from each other, it would earn time on neither. It needs 32 turns of
 * each P for one of its own, or 640 if the kernel stretches that to two slices. */
TEST(a_lone_goroutine_has_its_share_of_several_ps, "procs=2", "native", "GORT_DEBUG=slice=1ms") {
    enum { TURNS = 20 };
    for (unsigned higher = 0; higher <= GORT_URGENT; higher += GORT_URGENT) {
        atomic_int high = 0;
        atomic_int low = 0;
        gort_set_priority(GORT_URGENT);
        start_with(higher, 10, take_turns, &high);
        WAIT_UNTIL(high > 100);
        start_with(higher ? 0 : GORT_BACKGROUND, 1, take_turns, &low);
        while (low < TURNS) {
            CHECK_LE(high, TURNS * 2 * 640);
            gort_sleep(10 * BRIEFLY);
        }
        stop_all();
    }
}

static void loop(void *started) {
    for (++*(atomic_int *)started; !stop;) {
    }
}

static void set_stop(void *unused) {
    (void)unused;
    stop = true;
}

TEST(no_priority_starves_another, "GORT_DEBUG=slice=1ms") {
    for (size_t i = 0; i < 9; i++) {
        atomic_int started = 0;
        start_with(priorities[i / 3], gort_maxprocs(), loop, &started);
        WAIT_UNTIL(started == gort_maxprocs());
        start_with(priorities[i % 3], 1, set_stop, NULL);
        gort_waitgroup_wait(&all);
        stop = false;
    }
}

static void stop_when_told(void *ch) {
    recv_int(ch);
    stop = true;
}

/* Keeps this P in a loop, which only a goroutine that waits on it can end. No other P is idle. */
static void check_that_it_is_fetched(unsigned priority, bool has_started) {
    gort_chan *ch = int_chan(0);
    atomic_int turns = 0;
    start_with(priority, has_started, stop_when_told, ch);
    let_others_park();
    start_with(0, 4 * gort_maxprocs(), take_turns, &turns);
    WAIT_UNTIL(turns > 100);
    if (has_started) {
        send_int(ch, 0);
    }
    start_with(priority, !has_started, set_stop, NULL);
    loop(&turns);
    stop_all();
    gort_chan_release(ch);
}

static void check_that_each_is_fetched(void) {
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        check_that_it_is_fetched(priorities[i], false);
        check_that_it_is_fetched(priorities[i], true);
    }
}

TEST(nor_does_a_p_that_cannot_be_preempted, "procs=2,8", "GORT_DEBUG=asyncpreemptoff=1") {
    check_that_each_is_fetched();
}

/* There are gort's own two threads, and one for the P that the main thread does not have. */
TEST_PLAIN(nor_does_one_that_has_no_thread_to_go_to, "procs=2") {
    CHECK_GT(gort_set_max_threads(3), 0);
    test_in_goroutine(check_that_each_is_fetched);
}

static atomic_int links;

static void spawn_next_and_work(void *unused) {
    if (!stop) {
        links++;
        spawn(&all, spawn_next_and_work, unused);
        burn_cpu(80 * TURN);
    }
}

static void spawn_one_and_then_a_chain(void *unused) {
    spawn(&all, set_stop, unused);
    spawn(&all, spawn_next_and_work, unused);
}

/* Each turn of the chain is displaced by a wake-up, and so ends while its lanes are out of use. */
TEST(background_work_does_not_start_newest_first_for_ever, "procs=1", "native") {
    start_with(GORT_BACKGROUND, 1, spawn_one_and_then_a_chain, NULL);
    while (!stop) {
        CHECK_LE(links, 10);
        gort_sleep(GORT_MILLISECOND);
    }
    stop_all();
}

static void work_and_check_in(void *steps) {
    for (; !stop; gort_checkpoint()) {
        burn_cpu(TURN);
        ++*(atomic_int *)steps;
    }
}

/* The monitor would fire the timer itself after 200 steps. */
TEST(an_urgent_sleeper_does_not_wait_for_a_slice, "procs=1", "native", "GORT_DEBUG=slice=10s") {
    gort_set_priority(GORT_URGENT);
    int prompt = 0;
    for (int i = 0; i < 20; i++) {
        atomic_int steps = 0;
        start_with(0, 1, work_and_check_in, &steps);
        gort_sleep(GORT_MILLISECOND);
        prompt += steps < 100;
        stop_all();
    }
    CHECK_GE(prompt, 10);
}

static void take_turns_and_sleep(void *turns) {
    for (; !stop; gort_sleep(1)) {
        burn_cpu(TURN);
        ++*(atomic_int *)turns;
    }
}

/* Its turns are like the crowd's, so at their priority it would be in their lane. */
TEST(an_urgent_goroutine_waits_behind_no_crowd, "procs=1", "native") {
    enum { CROWD = 200, ROUNDS = 20 };
    atomic_int turns = 0;
    start_with(0, CROWD, take_turns_and_sleep, &turns);
    WAIT_UNTIL(turns > 2 * CROWD);
    gort_set_priority(GORT_URGENT);
    int before = turns;
    for (int i = 0; i < ROUNDS; i++) {
        burn_cpu(TURN);
        gort_sleep(1);
    }
    CHECK_LE(turns - before, ROUNDS * CROWD / 10);
    stop_all();
}

static atomic_int alive, most_alive;

static void grow_tree(void *depth) {
    int now = ++alive;
    most_alive = now > most_alive ? now : most_alive;
    run_many(depth ? 2 : 0, grow_tree, (void *)((uintptr_t)depth - 1));
    alive--;
}

TEST(a_tree_is_walked_depth_first_at_every_priority, "procs=1", "native", "unset=GORT_DEBUG") {
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        start_with(priorities[i], 1, grow_tree, (void *)15);
        gort_waitgroup_wait(&all);
        CHECK_LE(most_alive, (1 << 15) / 10);
    }
}

/* ---- Taking a P from background work ---- */

static atomic_int answered;

static void answer(void *ch) {
    for (int value; gort_chan_recv(ch, &value) == 0;) {
        answered++;
    }
}

static void loop_with_the_signal_blocked(void *started) {
    sigset_t every;
    sigset_t before;
    sigfillset(&every);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &every, &before), 0);
    loop(started);
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
}

/* A P that is taken for want of a signal counts as handed off. One that is taken at once does not.
 */
TEST_PLAIN(a_request_does_not_wait_for_background_work_to_stop, "procs=1", "native") {
    gort_chan *ch = int_chan(0);
    atomic_int started = 0;
    spawn(&all, answer, ch);
    send_int(ch, 0);
    start_with(GORT_BACKGROUND, 1, loop_with_the_signal_blocked, &started);
    WAIT_UNTIL(started == 1 && answered == 1);
    send_int(ch, 0);
    WAIT_UNTIL(answered == 2);
    CHECK_EQ(stats_now().handoffs, 0);
    gort_chan_close(ch);
    stop_all();
    gort_chan_release(ch);
}

TEST_PLAIN(requests_do_not_leave_background_threads_running, "procs=1", "native") {
    enum { LOOPS = 8 };
    gort_chan *ch = int_chan(0);
    atomic_int started = 0;
    spawn(&all, answer, ch);
    start_with(GORT_BACKGROUND, LOOPS, loop, &started);
    WAIT_UNTIL(started == LOOPS);
    enum { REQUESTS = 300 };
    uint64_t without_p = 0;
    for (int i = 0; i < REQUESTS; i++) {
        send_int(ch, 0);
        usleep(100);
        without_p += stats_now().goroutines_in_calls;
    }
    CHECK_LE(without_p, 2 * REQUESTS);
    gort_chan_close(ch);
    stop_all();
    gort_chan_release(ch);
}

enum { UNSTOPPABLE_LOOPS = 6 };
static atomic_int loops_started;

/* A P is taken from one of these loops for want of a signal after 50 ms of CPU time. `let_one_go`
 * makes one more runnable. */
static void check_one_runs_at_a_time(void (*let_one_go)(void)) {
    gort_chan *ch = int_chan(0);
    spawn(&all, answer, ch);
    gort_time began = gort_now();
    let_one_go();
    WAIT_UNTIL(loops_started > 0);
    for (int i = 1; i < UNSTOPPABLE_LOOPS; i++) {
        send_int(ch, 0);
        usleep(3000);
        let_one_go();
        usleep(1000);
    }
    int so_far = loops_started;
    CHECK_LE(so_far, 1 + gort_since(began) / (50 * GORT_MILLISECOND));
    gort_chan_close(ch);
    stop_all();
    gort_chan_release(ch);
}

static gort_chan *tickets;
static int ticket_pipe[2];

static void start_one(void) {
    start_with(GORT_BACKGROUND, 1, loop_with_the_signal_blocked, &loops_started);
}

TEST_PLAIN(no_more_starts_while_the_displaced_one_runs, "procs=1", "native") {
    check_one_runs_at_a_time(start_one);
}

static void loop_on_own_thread_when_woken(void *started) {
    gort_lock_thread();
    recv_int(tickets);
    loop_with_the_signal_blocked(started);
    gort_unlock_thread();
}

static void wake_one(void) {
    send_int(tickets, 0);
}

TEST_PLAIN(nor_does_one_with_a_thread_of_its_own_take_the_idle_p, "procs=1", "native") {
    tickets = int_chan(0);
    start_with(GORT_BACKGROUND, UNSTOPPABLE_LOOPS, loop_on_own_thread_when_woken, &loops_started);
    WAIT_UNTIL(parked_now() == UNSTOPPABLE_LOOPS);
    check_one_runs_at_a_time(wake_one);
    gort_chan_release(tickets);
}

static void loop_after_a_call(void *started) {
    gort_syscall_enter();
    CHECK_EQ(read(ticket_pipe[0], &(char){0}, 1), 1);
    gort_syscall_exit();
    loop_with_the_signal_blocked(started);
}

static void end_one_call(void) {
    CHECK_EQ(write(ticket_pipe[1], "", 1), 1);
}

TEST_PLAIN(nor_does_one_that_is_back_from_a_call, "procs=1", "native") {
    CHECK_EQ(pipe(ticket_pipe), 0);
    start_with(GORT_BACKGROUND, UNSTOPPABLE_LOOPS, loop_after_a_call, &loops_started);
    WAIT_UNTIL(stats_now().goroutines_in_calls == UNSTOPPABLE_LOOPS &&
               stats_now().handoffs >= UNSTOPPABLE_LOOPS);
    check_one_runs_at_a_time(end_one_call);
}

static void enter_the_background_until_answered(void *entered) {
    int before = answered;
    gort_set_priority(GORT_BACKGROUND);
    for (++*(atomic_int *)entered; answered == before;) {
    }
}

/* The first loop never stops, and each round displaces one more goroutine. */
TEST_PLAIN(later_displacements_do_not_prolong_the_pause, "procs=1", "native") {
    gort_chan *ch = int_chan(0);
    atomic_int entered = 0;
    spawn(&all, answer, ch);
    start_one();
    WAIT_UNTIL(loops_started == 1);
    send_int(ch, 0);
    start_one();
    for (int round = 1; loops_started == 1; round++) {
        CHECK_LT(round, 200); /* of 10 ms or more, and the pause lasts for 200 ms */
        WAIT_UNTIL(answered == round);
        spawn(&all, enter_the_background_until_answered, &entered);
        WAIT_UNTIL(entered == round);
        send_int(ch, 0);
        usleep(10000);
    }
    gort_chan_close(ch);
    stop_all();
    gort_chan_release(ch);
}

static void loop_and_count_cpu_time(void *used) {
    int64_t before = test_thread_cpu_ns();
    for (answered++; !stop;) {
    }
    *(int64_t *)used = test_thread_cpu_ns() - before;
}

/* Each deadline is long overdue by the time that the monitor sees to it. */
TEST_PLAIN(no_thread_spins_for_a_p_that_cannot_be_taken, "procs=1", "native",
           "GORT_DEBUG=asyncpreemptoff=1") {
    int64_t used = 0;
    start_with(GORT_BACKGROUND, 1, loop_and_count_cpu_time, &used);
    WAIT_UNTIL(answered == 1);
    clock_t before = clock();
    for (int i = 0; i < 8; i++) {
        gort_ctx *ctx = gort_ctx_new(NULL, gort_after(GORT_MILLISECOND));
        CHECK_EQ(gort_chan_recv(gort_ctx_done(ctx), NULL), -EPIPE);
        gort_ctx_release(ctx);
    }
    stop_all();
    CHECK_LE((clock() - before) * (GORT_SECOND / CLOCKS_PER_SEC), used + used / 3);
}

/* ---- Locks ---- */

static gort_mutex mutex;
static atomic_int held_turns;

enum { TURNS_HELD = 50 };

static void hold_for_a_while(void *parks) {
    gort_mutex_lock(&mutex);
    for (; held_turns < TURNS_HELD; held_turns++) {
        burn_cpu(5 * TURN);
        if (parks) {
            gort_yield();
        }
    }
    gort_mutex_unlock(&mutex);
}

/* In the background it would have one turn for each 160 of the others'. */
TEST(a_background_holder_of_a_lock_is_hurried, "procs=1", "native", "GORT_DEBUG=slice=1ms") {
    for (int parks = 0; parks < 2; parks++) {
        atomic_int turns = 0;
        held_turns = 0;
        start_with(GORT_BACKGROUND, 1, hold_for_a_while, parks ? "" : NULL);
        WAIT_UNTIL(held_turns > 0);
        start_with(0, 10, take_turns, &turns);
        WAIT_UNTIL(turns > 20);
        gort_mutex_lock(&mutex);
        CHECK_LE(turns, TURNS_HELD * 160 / 5);
        gort_mutex_unlock(&mutex);
        stop_all();
    }
}

static void work_once(void *unused) {
    for (; held_turns < TURNS_HELD; held_turns++) {
        burn_cpu(5 * TURN);
        gort_yield();
    }
    (void)unused;
}

static void do_once(void *once) {
    gort_once_do(once, work_once, NULL);
}

TEST(so_is_one_that_others_wait_for_at_a_once, "procs=1", "native", "GORT_DEBUG=slice=1ms") {
    gort_once once = {0};
    atomic_int turns = 0;
    start_with(GORT_BACKGROUND, 1, do_once, &once);
    start_with(0, 10, take_turns, &turns);
    WAIT_UNTIL(held_turns > 0);
    do_once(&once);
    CHECK_LE(turns, TURNS_HELD * 160 / 5);
    stop_all();
}

static gort_mutex outer, others[64];
static gort_sema *units;

enum { UNITS = 4096 };

static void work_and_unlock(void) {
    work_once(NULL);
    gort_mutex_unlock(&mutex);
}

static void hold_beneath_others(void *count) {
    for (size_t i = 0; i < (size_t)count; i++) {
        gort_mutex_lock(&others[i]);
    }
    gort_mutex_lock(&mutex);
    work_and_unlock();
    for (size_t i = 0; i < (size_t)count; i++) {
        gort_mutex_unlock(&others[i]);
    }
}

static void hold_and_release_anothers_unit(void *unused) {
    (void)unused;
    gort_mutex_lock(&mutex);
    gort_sema_release(units, 1);
    work_and_unlock();
}

static void hold_part_of_the_units(void *part) {
    CHECK_EQ(gort_sema_acquire(units, UNITS, GORT_FOREVER), 0);
    gort_sema_release(units, (size_t)part);
    work_once(NULL);
    gort_sema_release(units, UNITS - (size_t)part);
}

static void hold_while_a_helper_works(void *unused) {
    gort_task task;
    gort_task_fork(&task, work_once, unused);
    gort_mutex_lock(&mutex);
    WAIT_UNTIL(held_turns > 0);
    gort_task_join(&task);
    gort_mutex_unlock(&mutex);
}

static void hold_and_enter_the_background(void *unused) {
    (void)unused;
    gort_mutex_lock(&mutex);
    held_turns = 1;
    gort_sleep(20 * BRIEFLY);
    gort_set_priority(GORT_BACKGROUND);
    work_and_unlock();
}

static void take_mutex(void *unused) {
    (void)unused;
    gort_mutex_lock(&mutex);
    gort_mutex_unlock(&mutex);
}

static void take_both(void *unused) {
    gort_mutex_lock(&outer);
    take_mutex(unused);
    gort_mutex_unlock(&outer);
}

static void take_all_units(void *unused) {
    (void)unused;
    CHECK_EQ(gort_sema_acquire(units, UNITS, GORT_FOREVER), 0);
    gort_sema_release(units, UNITS);
}

/* `between`, if there is one, parks in the background before the caller runs `wait`. */
static void check_hurried(gort_fn hold, size_t arg, gort_fn between, gort_fn wait) {
    atomic_int turns = 0;
    held_turns = 0;
    start_with(GORT_BACKGROUND, 1, hold, (void *)arg);
    WAIT_UNTIL(held_turns > 0);
    start_with(GORT_BACKGROUND, between != NULL, between, NULL);
    WAIT_UNTIL(held_turns > 10);
    start_with(0, 10, take_turns, &turns);
    wait(NULL);
    CHECK_LE(turns, TURNS_HELD * 160 / 5);
    stop_all();
}

TEST(and_so_it_is_whatever_else_it_holds, "procs=1", "native", "GORT_DEBUG=slice=1ms") {
    units = gort_sema_new(UNITS);
    for (size_t count = 1; count <= COUNT_OF(others); count *= 2) {
        check_hurried(hold_beneath_others, count, NULL, take_mutex);
    }
    check_hurried(hold_beneath_others, 0, take_both, take_both);
    check_hurried(hold_while_a_helper_works, 0, NULL, take_mutex);
    for (size_t part = 1; part < UNITS; part *= 4) {
        check_hurried(hold_part_of_the_units, part, NULL, take_all_units);
    }
    CHECK_EQ(gort_sema_acquire(units, 1, GORT_FOREVER), 0);
    check_hurried(hold_and_release_anothers_unit, 0, NULL, take_mutex);
    gort_sema_free(units);
}

TEST(or_if_the_waiter_came_before_any_background_work, "procs=1", "native") {
    atomic_int turns = 0;
    spawn(&all, hold_and_enter_the_background, NULL);
    WAIT_UNTIL(held_turns > 0);
    spawn_many(&all, 10, take_turns, &turns);
    take_mutex(NULL);
    CHECK_LE(turns, TURNS_HELD * 160 / 5);
    stop_all();
}

static void take_turns_under_units(void *turns) {
    for (bool is_first = true; !stop; is_first = false) {
        CHECK_EQ(gort_sema_acquire(units, 1, GORT_FOREVER), 0);
        if (is_first) { /* so that the others queue */
            gort_yield();
        }
        burn_cpu(TURN);
        ++*(atomic_int *)turns;
        gort_sema_release(units, 1);
    }
}

static void do_so_under_a_lock_of_its_own(void *turns) {
    gort_mutex own = {0};
    gort_mutex_lock(&own);
    take_turns_under_units(turns);
    gort_mutex_unlock(&own);
}

static void take_turns_among_locks(void *turns) {
    gort_mutex *own = &others[0];
    gort_mutex_lock(own);
    for (size_t i = 1; i < COUNT_OF(others); i++) {
        gort_mutex_lock(&others[i]);
        gort_mutex_unlock(&others[i]);
    }
    take_turns(turns);
    gort_mutex_unlock(own);
}

static int share_beside(gort_fn normal, int count, gort_fn background) {
    atomic_int high = 0;
    atomic_int low = 0;
    start_with(0, 4, normal, &high);
    start_with(GORT_BACKGROUND, count, background, &low);
    WAIT_UNTIL(low > 20);
    high = low = 0;
    WAIT_UNTIL(low > 60);
    int share = high / low;
    stop_all();
    return share;
}

TEST(but_not_if_no_other_priority_waits_for_it, "procs=1", "native") {
    units = gort_sema_new(1);
    CHECK_GE(share_beside(take_turns, 8, take_turns_under_units), 4);
    CHECK_GE(share_beside(take_turns, 8, do_so_under_a_lock_of_its_own), 4);
    CHECK_GE(share_beside(take_turns_under_units, 1, take_turns_among_locks), 4);
    gort_sema_free(units);
}

/* ---- All of it at once ---- */

static const unsigned every_priority[] = {GORT_BACKGROUND, GORT_BACKGROUND, 0, GORT_URGENT};
static atomic_int streams, finished;

static void do_nothing(void *unused) {
    (void)unused;
}

static void take_a_random_step(struct test_random *random) {
    int length = test_random_below(random, 200);
    switch (test_random_below(random, 8)) {
    case 0:
        gort_set_priority(every_priority[length % 4]);
        break;
    case 1:
        gort_sleep(length * GORT_MICROSECOND);
        break;
    case 2:
        gort_mutex_lock(&mutex);
        gort_yield();
        gort_mutex_unlock(&mutex);
        break;
    case 3:
        gort_syscall_enter();
        usleep((useconds_t)length);
        gort_syscall_exit();
        break;
    case 4:
        usleep((useconds_t)length);
        break;
    case 5:
        gort_lock_thread();
        gort_sleep(1);
        gort_unlock_thread();
        break;
    case 6:
        run_many(length % 4, do_nothing, NULL);
        break;
    default:
        burn_cpu(length % 16 == 0 ? 30 * TURN : TURN);
    }
}

static void take_random_steps(void *unused) {
    (void)unused;
    struct test_random random = test_random_stream((uint64_t)++streams);
    for (int i = 0; i < 40; i++) {
        take_a_random_step(&random);
    }
    finished++;
}

TEST_PLAIN(none_is_lost_among_calls_locks_requests_and_resizes, "GORT_DEBUG=slice=1ms") {
    enum { EACH = 6 };
    struct test_random random = test_random_stream(0);
    for (int round = 1; round <= 3; round++) {
        start_with(GORT_BACKGROUND, EACH, take_random_steps, NULL);
        while (finished < round * EACH - 1) { /* the last must do without the requests' wake-ups */
            run_many(1, do_nothing, NULL);
            usleep(300);
            if (test_random_below(&random, 16) == 0) {
                CHECK_GT(gort_set_maxprocs(1 + test_random_below(&random, 4)), 0);
            }
        }
        gort_waitgroup_wait(&all);
        CHECK_EQ(finished, round * EACH);
        CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    }
}

/* ---- gort_ready_since ---- */

struct moment {
    gort_chan *ch;
    gort_time before, after; /* the spawn or the send */
    gort_time spawned, woken;
};

static void note_ready_times(void *arg) {
    struct moment *moment = arg;
    moment->spawned = gort_ready_since();
    gort_yield();
    CHECK_EQ(gort_ready_since().ns, moment->spawned.ns);
    recv_int(moment->ch);
    moment->woken = gort_ready_since();
}

static void check_is_between(gort_time time, const struct moment *moment) {
    CHECK_GE(time.ns, moment->before.ns - GORT_MILLISECOND);
    CHECK_LE(time.ns, moment->after.ns);
}

/* The waker computes before and after, so that neither its turn's start nor its end would do. */
static void check_ready_times(void) {
    struct moment moment = {.ch = int_chan(0)};
    gort_time own = gort_ready_since();
    CHECK_LE(own.ns, gort_now().ns);
    burn_cpu(2 * GORT_MILLISECOND);
    moment.before = gort_now();
    spawn(&all, note_ready_times, &moment);
    moment.after = gort_now();
    burn_cpu(3 * GORT_MILLISECOND);
    struct moment spawning = {.before = moment.before, .after = moment.after};
    do {
        let_others_park();
        burn_cpu(2 * GORT_MILLISECOND);
        moment.before = gort_now();
    } while (gort_chan_send_until(moment.ch, &(int){0}, GORT_NO_WAIT) != 0);
    moment.after = gort_now();
    burn_cpu(3 * GORT_MILLISECOND);
    gort_waitgroup_wait(&all);
    check_is_between(moment.spawned, &spawning);
    check_is_between(moment.woken, &moment);
    gort_chan_release(moment.ch);
}

TEST(ready_since_is_when_it_was_spawned_or_woken) {
    check_ready_times();
}

TEST_PLAIN(and_so_it_is_when_a_plain_thread_did_that) {
    check_ready_times();
}

TEST(or_when_it_came_back_from_a_long_announced_call) {
    gort_ready_since();
    uint64_t before = stats_now().handoffs;
    gort_time began;
    do {
        began = gort_now();
        gort_syscall_enter();
        usleep(20000);
        gort_syscall_exit();
    } while (stats_now().handoffs == before);
    CHECK_GE(gort_ready_since().ns, began.ns);
}
