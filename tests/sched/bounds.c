/* The bound on waiting, in seeded mixes of every kind of goroutine.
 *
 * A wait is counted in the work that the others do meanwhile, in units of at least UNIT of CPU
 * time, so a slow or busy machine does not lengthen it. On one P every wait is held to the bound.
 * On several, the kernel may stop one P's thread while the rest go on, so the median is. */
#include "go.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define UNIT (20 * GORT_MICROSECOND)

enum {
    SLICE_UNITS = 50,
    HEAVY_UNITS = 15,         /* just over HEAVY_TURN */
    NEWEST_FIRST_UNITS = 100, /* NEWEST_FIRST_TIME */
    LANES = 7,
    /* What one lane can be behind by: two slices for a turn, and the price of a thread. */
    LEAD_UNITS = 2 * SLICE_UNITS,
    PRICE_UNITS = 9 * SLICE_UNITS,
    ROUNDS = 5,
};

/* ---- The others ---- */

enum kind { YIELDS, SLEEPS, TIMES_OUT, PLAYS, CHAINS, IS_LOCKED, CHECKS, LOOPS, BLOCKS, KINDS };

struct crowd {
    int count, turn; /* the turn is in units */
};

static struct crowd crowds[KINDS];
static gort_waitgroup others;
static atomic_bool stop;
static atomic_int started;
static atomic_llong units;

static void work(enum kind kind) {
    burn_cpu(crowds[kind].turn * UNIT);
    units += crowds[kind].turn;
}

static void yields(void *kind) {
    for (started++; !stop; gort_yield()) {
        work((enum kind)(intptr_t)kind);
    }
}

static void sleeps(void *arg) {
    (void)arg;
    for (started++; !stop; gort_sleep(UNIT)) {
        work(SLEEPS);
    }
}

static void times_out(void *arg) {
    (void)arg;
    for (started++; !stop; work(TIMES_OUT)) {
        CHECK_EQ(gort_chan_recv_until(NULL, NULL, GORT_TIME(1)), -ETIMEDOUT);
    }
}

static void returns_serves(void *ch) {
    for (int ball; gort_chan_recv(ch, &ball) == 0; send_int(ch, ball)) {
        work(PLAYS);
    }
    gort_chan_release(ch);
}

static void plays(void *arg) {
    (void)arg;
    gort_chan *ch = int_chan(0);
    spawn(&others, returns_serves, gort_chan_retain(ch));
    for (started++; !stop; recv_int(ch)) {
        work(PLAYS);
        send_int(ch, 0);
    }
    gort_chan_close(ch);
    gort_chan_release(ch);
}

static void chains(void *is_first) {
    started += is_first != NULL;
    if (!stop) {
        work(CHAINS);
        spawn(&others, chains, NULL);
    }
}

static void is_locked(void *kind) {
    gort_lock_thread();
    yields(kind);
    gort_unlock_thread();
}

/* How long a slice lasts is up to the kernel, so these two count as a slice for each preemption. */
static void checks(void *arg) {
    (void)arg;
    for (started++; !stop;) {
        gort_checkpoint();
    }
}

static void loops(void *arg) {
    (void)arg;
    for (started++; !stop;) {
    }
}

/* It mostly runs without a P, so its work keeps nobody waiting for one. */
static void blocks(void *arg) {
    (void)arg;
    for (started++; !stop; burn_cpu(UNIT)) {
        usleep(2000);
    }
}

static int64_t work_so_far(void) {
    return units + (int64_t)stats_now().preemptions * SLICE_UNITS;
}

static void start_others(void) {
    static const gort_fn bodies[KINDS] = {yields,    sleeps, times_out, plays, chains,
                                          is_locked, checks, loops,     blocks};
    int total = 0;
    stop = false;
    started = 0;
    for (intptr_t kind = 0; kind < KINDS; kind++) {
        spawn_many(&others, crowds[kind].count, bodies[kind], (void *)kind);
        total += crowds[kind].count;
        printf("%d of turn %d%s", crowds[kind].count, crowds[kind].turn,
               kind + 1 < KINDS ? ", " : "\n");
    }
    while (started < total) {
        usleep(1000);
    }
}

static void stop_others(void) {
    stop = true;
    gort_waitgroup_wait(&others);
}

/* ---- The goroutine that waits ---- */

struct probe {
    gort_waitgroup gate, ready, done;
    _Atomic int64_t runnable_at, ran_at;
};

static void note_run(void *arg) {
    struct probe *probe = arg;
    probe->ran_at = work_so_far();
    gort_waitgroup_done(&probe->done);
}

static void await_gate(void *arg) {
    struct probe *probe = arg;
    gort_waitgroup_done(&probe->ready);
    gort_waitgroup_wait(&probe->gate);
    note_run(probe);
}

static void await_gate_locked(void *arg) {
    gort_lock_thread();
    await_gate(arg);
    gort_unlock_thread();
}

static void await_gate_heavy(void *arg) {
    burn_cpu(HEAVY_UNITS * UNIT);
    await_gate(arg);
}

static void sleep_briefly(void *arg) {
    struct probe *probe = arg;
    probe->runnable_at = work_so_far();
    gort_sleep(1);
    note_run(probe);
}

static void spawn_child(void *arg) {
    struct probe *probe = arg;
    probe->runnable_at = work_so_far();
    CHECK_EQ(gort_go(note_run, probe), 0);
}

static void use_a_slice(void *arg) {
    struct probe *probe = arg;
    uint64_t before = stats_now().preemptions;
    do {
        probe->runnable_at = work_so_far();
        gort_checkpoint();
    } while (stats_now().preemptions < before + 2);
    note_run(probe);
}

enum waiter { WOKEN, SLEEPER, LOCKED, HEAVY, CHILD, FROM_THREAD, HOOK, TIMER, LONG, WAITERS };

/* A plain thread reads the count after its call, since it may itself be kept from running. */
static int64_t measure_wait(enum waiter waiter) {
    static const gort_fn bodies[WAITERS] = {
        [WOKEN] = await_gate,       [SLEEPER] = sleep_briefly, [LOCKED] = await_gate_locked,
        [HEAVY] = await_gate_heavy, [CHILD] = spawn_child,     [LONG] = use_a_slice};
    struct probe probe = {0};
    gort_waitgroup_add(&probe.done, 1);
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_hook *hook = NULL;
    gort_timer *timer = NULL;
    bool has_gate = waiter == WOKEN || waiter == LOCKED || waiter == HEAVY;
    gort_waitgroup_add(&probe.gate, 1);
    gort_waitgroup_add(&probe.ready, has_gate);
    if (waiter == HOOK) {
        hook = gort_ctx_on_cancel(ctx, note_run, &probe);
        gort_ctx_cancel(ctx);
    } else if (waiter == FROM_THREAD) {
        CHECK_EQ(gort_go(note_run, &probe), 0);
    } else {
        timer = gort_timer_new_func(0, waiter == TIMER ? note_run : bodies[waiter], &probe);
    }
    if (has_gate) {
        gort_waitgroup_wait(&probe.ready);
        usleep(200);
        gort_waitgroup_done(&probe.gate);
    }
    if (has_gate || !bodies[waiter]) {
        probe.runnable_at = work_so_far();
    }
    gort_waitgroup_wait(&probe.done);
    gort_hook_free(hook);
    gort_timer_free(timer);
    gort_ctx_release(ctx);
    return probe.ran_at - probe.runnable_at;
}

/* ---- The bound ---- */

/* One turn each of the goroutines that park or yield, with turns in this range. */
static int64_t parking_work(int least, int most) {
    int64_t sum = 0;
    for (enum kind kind = YIELDS; kind <= PLAYS; kind++) {
        if (crowds[kind].turn >= least && crowds[kind].turn <= most) {
            sum += 2 * crowds[kind].count * crowds[kind].turn; /* with whoever it wakes */
        }
    }
    return sum;
}

/* A turn may be taken for a heavy one, if the kernel interrupts it. */
static int64_t work_ahead(enum waiter waiter, bool at_worst) {
    int64_t chain_work = crowds[CHAINS].count * (NEWEST_FIRST_UNITS + crowds[CHAINS].turn);
    switch (waiter) {
    case WOKEN:
    case SLEEPER:
        return parking_work(1, at_worst ? HEAVY_UNITS : HEAVY_UNITS - 1);
    case HEAVY:
        return parking_work(1, HEAVY_UNITS);
    case LOCKED:
        return crowds[IS_LOCKED].count * crowds[IS_LOCKED].turn;
    case CHILD: /* chains are of its own kind, and one that buries it sends it behind the rest */
        return chain_work + (at_worst ? PRICE_UNITS : 0);
    case FROM_THREAD:
        return chain_work + PRICE_UNITS;
    case LONG:
        return (crowds[CHECKS].count + crowds[LOOPS].count + crowds[BLOCKS].count) * 5 *
               SLICE_UNITS;
    default:
        return 0;
    }
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void check_bound(enum waiter waiter) {
    int64_t waits[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        waits[i] = measure_wait(waiter);
    }
    qsort(waits, ROUNDS, sizeof *waits, compare);
    printf("waiter %d: median %lld, longest %lld, behind %lld\n", waiter,
           (long long)waits[ROUNDS / 2], (long long)waits[ROUNDS - 1],
           (long long)work_ahead(waiter, false));
    CHECK_EQ(fflush(stdout), 0);
    int procs = gort_maxprocs();
    CHECK_LE(waits[ROUNDS / 2], LANES * (work_ahead(waiter, false) + procs * LEAD_UNITS));
    if (procs == 1) { /* the kernel's interruptions are charged to a lane as if it had run */
        CHECK_LE(waits[ROUNDS - 1], 4 * LANES * (work_ahead(waiter, true) + LEAD_UNITS));
    }
}

TEST_PLAIN(every_wait_is_bounded_in_a_random_mix, "native", "timeout=240", "GORT_DEBUG=slice=1ms") {
    struct test_random random = test_random_stream(0);
    static const int sizes[] = {0, 1, 8, 40};
    static const int turns[] = {1, 5, HEAVY_UNITS};
    for (int mix = 0; mix < 2; mix++) {
        for (enum kind kind = 0; kind < KINDS; kind++) {
            int size = sizes[test_random_below(&random, kind < CHAINS ? 4 : 3)];
            crowds[kind] = (struct crowd){size, turns[test_random_below(&random, 3)]};
        }
        crowds[LOOPS].count += gort_maxprocs() == 1; /* so that somebody wants a slice to end */
        start_others();
        for (enum waiter waiter = 0; waiter < (gort_maxprocs() == 1 ? WAITERS : LONG); waiter++) {
            check_bound(waiter);
        }
        stop_others();
    }
}

/* Each crowd is several times the bound, so waiting for one turn of each would break it. */
TEST_PLAIN(a_crowd_delays_only_its_own_lane, "native", "procs=1,2", "timeout=240",
           "GORT_DEBUG=slice=1ms") {
    static const enum kind kinds[] = {YIELDS, SLEEPS, PLAYS, CHAINS, CHECKS};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        crowds[kinds[i]] = (struct crowd){kinds[i] >= CHAINS ? 60 : 300, HEAVY_UNITS};
        start_others();
        static const enum waiter waiters[] = {WOKEN, SLEEPER, LOCKED, CHILD, HOOK, TIMER};
        for (size_t j = 0; j < COUNT_OF(waiters); j++) {
            check_bound(waiters[j]);
        }
        stop_others();
        crowds[kinds[i]].count = 0;
    }
}

static void *compete_for_the_cpu(void *unused) {
    while (!stop) {
    }
    return unused;
}

static void give_the_cpu_away_and_sleep(void *behind_the_crowd) {
    for (int i = 0; i < 4 * ROUNDS; i++) {
        for (gort_time start = gort_now(); gort_since(start) < 2 * HEAVY_UNITS * UNIT;) {
            sched_yield();
        }
        int64_t before = units;
        gort_sleep(1);
        *(int *)behind_the_crowd += units - before >= crowds[YIELDS].count * HEAVY_UNITS / 2;
    }
}

/* Its turns are long by the clock, because another thread has the CPU for most of each. */
TEST_PLAIN(a_busy_host_does_not_make_a_goroutine_heavy, "native", "procs=1") {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    crowds[YIELDS] = (struct crowd){100, HEAVY_UNITS};
    start_others();
    pthread_t competitor = thread_start(compete_for_the_cpu, NULL);
    int behind_the_crowd = 0;
    run_many(1, give_the_cpu_away_and_sleep, &behind_the_crowd);
    CHECK_LE(behind_the_crowd, 2 * ROUNDS);
    stop_others();
    thread_join(competitor);
}

/* ---- Within a lane ---- */

enum { RING = 256, MOST_SWITCHES_APART = 512 };

static atomic_llong turns;
static int yielders;

/* A tick may come late to end each round of half a ring. */
static void yield_and_count(void *arg) {
    (void)arg;
    for (started++; started < yielders;) {
        gort_yield();
    }
    for (int64_t last = ++turns; last < 40 * (yielders + RING);) {
        gort_yield();
        int64_t now = ++turns;
        CHECK_LE(now - last, (yielders / (RING / 2) + 2) * (RING / 2 + MOST_SWITCHES_APART));
        last = now;
    }
}

TEST(the_ready_lane_serves_all_in_turn, "native", "procs=1") {
    static const int sizes[] = {2,    RING / 2 - 1, RING / 2 + 1, RING - 1,
                                RING, RING + 1,     RING + 2,     3000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        yielders = sizes[i];
        started = 0;
        turns = 0;
        run_many(yielders, yield_and_count, NULL);
    }
}

static void return_at_once(void *ch) {
    for (int ball; gort_chan_recv(ch, &ball) == 0;) {
        send_int(ch, ball);
    }
}

static void yield_until_stopped(void *arg) {
    (void)arg;
    for (started++; !stop; gort_yield()) {
        turns++;
    }
}

/* Were each hop to wait for a round of the ring, there would be two rounds for each rally. */
TEST(a_chain_of_wake_ups_does_not_queue_at_each_hop, "native", "procs=1", "unset=GORT_DEBUG") {
    enum { RALLIES = 2000 };
    static const int sizes[] = {7, 9, 200}; /* a ring of up to 8 does go first */
    gort_chan *ch = int_chan(0);
    gort_waitgroup partner = {0};
    spawn(&partner, return_at_once, ch);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        started = 0;
        stop = false;
        spawn_many(&others, sizes[i], yield_until_stopped, NULL);
        WAIT_UNTIL(started == sizes[i]);
        int64_t before = turns;
        for (int rally = 0; rally < RALLIES; rally++) {
            send_int(ch, rally);
            CHECK_EQ(recv_int(ch), rally);
        }
        CHECK_LE(turns - before, RALLIES * 4 * 9);
        stop_others();
    }
    gort_chan_close(ch);
    gort_waitgroup_wait(&partner);
    gort_chan_release(ch);
}

static _Atomic int64_t last_start;

static void note_start(void *arg) {
    (void)arg;
    last_start = units;
}

/* The chain has as much time as they take, and gets ahead of them once. */
TEST(new_goroutines_do_not_each_wait_for_a_chain, "native", "procs=1", "GORT_DEBUG=slice=1ms") {
    static const int sizes[] = {RING / 2 - 1, RING / 2 + 1, RING + 1, 2000};
    crowds[CHAINS] = (struct crowd){1, 1};
    spawn(&others, chains, NULL);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        gort_waitgroup wg = {0};
        spawn_many(&wg, sizes[i], note_start, NULL);
        int64_t before = units;
        gort_waitgroup_wait(&wg);
        CHECK_LE(last_start - before, sizes[i] + 4 * (NEWEST_FIRST_UNITS + LEAD_UNITS));
    }
    stop_others();
}

static void time_out_and_count(void *arg) {
    (void)arg;
    for (started++; !stop; turns++) {
        CHECK_EQ(gort_chan_recv_until(NULL, NULL, GORT_TIME(1)), -ETIMEDOUT);
    }
}

TEST(deadlines_that_have_passed_do_not_overtake_a_sleep, "native", "procs=1") {
    static const int sizes[] = {63, 65, 1000}; /* timers fire 64 at a time */
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        started = 0;
        stop = false;
        spawn_many(&others, sizes[i], time_out_and_count, NULL);
        WAIT_UNTIL(started == sizes[i]);
        int64_t before = turns;
        CHECK_EQ(gort_sleep(1), 0);
        CHECK_LE(turns - before, 6 * sizes[i] + 4 * MOST_SWITCHES_APART);
        stop_others();
    }
}
