/* The bound on waiting, in seeded mixes of every kind of goroutine.
 *
 * A wait is counted in the work that the others do meanwhile, in units of at least UNIT of CPU
 * time, so a slow or busy machine does not lengthen it. A lane is charged for the kernel's
 * interruptions too, which the bound excepts, so here it is the median wait that is held to it.
 * tests/policy holds every wait to it, on a made-up clock. */
#include "go.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNIT (20 * GORT_MICROSECOND)

enum {
    SLICE_UNITS = 50,
    HEAVY_UNITS = 15,
    NEWEST_FIRST_UNITS = 100,
    CREDIT_UNITS = 5,
    LEAD_UNITS = 2 * SLICE_UNITS,
    PRICE_UNITS = 9 * SLICE_UNITS,
    ROUNDS = 7,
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

static int ps_at_once;

/* The bound is in the time of one P. */
static int64_t work_so_far(void) {
    return (units + (int64_t)stats_now().preemptions * SLICE_UNITS) / ps_at_once;
}

static void start_others(void) {
    cpu_set_t cpus;
    CHECK_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    ps_at_once = gort_maxprocs() < CPU_COUNT(&cpus) ? gort_maxprocs() : CPU_COUNT(&cpus);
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
    gort_waitgroup gate, done;
    atomic_bool
        is_ready; /* polled, since waking a thread would make the waiter's turn a long one */
    _Atomic int64_t runnable_at, ran_at;
};

static void note_run(void *arg) {
    struct probe *probe = arg;
    probe->ran_at = work_so_far();
    gort_waitgroup_done(&probe->done);
}

static void await_gate(void *arg) {
    struct probe *probe = arg;
    probe->is_ready = true;
    gort_waitgroup_wait(&probe->gate);
    note_run(probe);
}

/* How long the calling thread has been kept waiting for a CPU, if the kernel counts that and
 * another P could work meanwhile. */
static int64_t kernel_wait(void) {
    char text[80] = "0 0";
    FILE *file = gort_maxprocs() > 1 ? fopen("/proc/thread-self/schedstat", "r") : NULL;
    if (file) {
        CHECK(fgets(text, sizeof text, file));
        CHECK_EQ(fclose(file), 0);
    }
    return strtoll(strchr(text, ' '), NULL, 10);
}

/* Once it has a P, its thread still needs a CPU. The bound excepts that wait, during which the
 * other Ps work on. */
static void await_gate_locked(void *arg) {
    struct probe *probe = arg;
    gort_lock_thread();
    int64_t before = kernel_wait();
    probe->is_ready = true;
    gort_waitgroup_wait(&probe->gate);
    int64_t ran_at = work_so_far();
    probe->ran_at = ran_at - (kernel_wait() - before) / UNIT;
    gort_unlock_thread();
    gort_waitgroup_done(&probe->done);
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
    if (waiter == HOOK) {
        hook = gort_ctx_on_cancel(ctx, note_run, &probe);
        gort_ctx_cancel(ctx);
    } else if (waiter == FROM_THREAD) {
        CHECK_EQ(gort_go(note_run, &probe), 0);
    } else {
        timer = gort_timer_new_func(0, waiter == TIMER ? note_run : bodies[waiter], &probe);
    }
    if (has_gate) {
        while (!probe.is_ready) {
            usleep(200);
        }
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

/* One turn of each of a kind, with whoever it wakes. */
static int64_t round_of(enum kind kind) {
    return (kind == PLAYS ? 2 : 1) * crowds[kind].count * crowds[kind].turn;
}

/* A waiter with short turns has none of the others in its lane, since theirs are a UNIT or more. */
static int64_t work_ahead(enum waiter waiter) {
    int64_t chain_work = crowds[CHAINS].count * (NEWEST_FIRST_UNITS + crowds[CHAINS].turn);
    switch (waiter) {
    case HEAVY:
        return round_of(SLEEPS) + round_of(TIMES_OUT);
    case CHILD: /* chains are of its own kind, and one that buries it sends it behind the rest */
        return chain_work;
    case FROM_THREAD:
        return crowds[LOOPS].count > 0 ? PRICE_UNITS : 0;
    case LONG:
        return (crowds[CHECKS].count + crowds[LOOPS].count + crowds[BLOCKS].count) * SLICE_UNITS;
    default:
        return 0;
    }
}

/* The manual's: the busy lanes, times the work ahead, two of the longest turns and the credit. Each
 * kind has a lane, and chains have two. One that uses up slices may be stopped in either way. */
static int64_t bound_for(enum waiter waiter) {
    int lanes = 1;
    int64_t longest = waiter == LONG ? SLICE_UNITS : waiter == HEAVY ? HEAVY_UNITS : 1;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        int64_t turn = kind >= CHECKS ? SLICE_UNITS : crowds[kind].turn;
        lanes += crowds[kind].count == 0 ? 0 : kind == CHAINS ? 2 : 1;
        longest = crowds[kind].count > 0 && turn > longest ? turn : longest;
    }
    return lanes * (work_ahead(waiter) + 2 * longest + CREDIT_UNITS);
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void check_bound(enum waiter waiter) {
    int64_t waits[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        gort_time began = gort_now();
        waits[i] = measure_wait(waiter);
        /* Its lane pays for the kernel's delay in passing the P to its thread and back. The other
         * lanes catch up now, or that would count against the next round. */
        if (waiter == LOCKED) {
            gort_sleep(gort_since(began));
        }
    }
    qsort(waits, ROUNDS, sizeof *waits, compare);
    printf("waiter %d: median %lld, longest %lld, bound %lld\n", waiter,
           (long long)waits[ROUNDS / 2], (long long)waits[ROUNDS - 1],
           (long long)bound_for(waiter));
    CHECK_EQ(fflush(stdout), 0);
    CHECK_LE(waits[ROUNDS / 2], bound_for(waiter));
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

/* Each crowd is several times the bound, so waiting for one turn of each would break it. The turns
 * fall in each class of length from the second on. */
TEST_PLAIN(a_crowd_delays_only_its_own_lane, "native", "procs=1", "timeout=240") {
    static const enum kind kinds[] = {YIELDS, SLEEPS, PLAYS, CHAINS};
    static const struct crowd sizes[] = {{300, 1}, {200, 2}, {100, 9}, {40, 30}};
    for (size_t i = 0; i < COUNT_OF(kinds) * COUNT_OF(sizes); i++) {
        enum kind kind = kinds[i % COUNT_OF(kinds)];
        crowds[kind] = sizes[i / COUNT_OF(kinds)];
        crowds[kind].count = kind == CHAINS ? 10 : crowds[kind].count;
        start_others();
        static const enum waiter waiters[] = {WOKEN, SLEEPER, LOCKED, FROM_THREAD, HOOK, TIMER};
        for (size_t j = 0; j < COUNT_OF(waiters); j++) {
            check_bound(waiters[j]);
        }
        stop_others();
        crowds[kind].count = 0;
    }
}

static void count_unit(void *unused) {
    (void)unused;
    burn_cpu(HEAVY_UNITS * UNIT);
    units += HEAVY_UNITS;
}

static void spawn_children(void *count) {
    for (int i = 0; i < *(int *)count; i++) {
        spawn(&others, count_unit, NULL);
    }
}

static void note_units(void *when) {
    *(int64_t *)when = units;
}

static void spawn_nothing(void *unused) {
    (void)unused;
}

/* Both go to the backlog, by being the oldest of more than LANE_NEW holds. */
TEST(the_backlog_waits_for_only_so_many_children, "native", "procs=1") {
    static const int sizes[] = {100, 250, 300};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int64_t before = units;
        int64_t second_ran_at = 0;
        spawn(&others, spawn_children, (void *)&sizes[i]);
        spawn(&others, note_units, &second_ran_at);
        spawn_many(&others, 256, spawn_nothing, NULL);
        gort_waitgroup_wait(&others);
        CHECK_LE(second_ran_at - before, 2 * (NEWEST_FIRST_UNITS + 2 * HEAVY_UNITS + CREDIT_UNITS));
    }
}

static gort_chan *crowd_gate, *beat;
static _Atomic int64_t beat_sent_at, beat_waited;

static void work_once_woken(void *unused) {
    started++;
    recv_int(crowd_gate);
    count_unit(unused);
}

static void receive_beat(void *unused) {
    (void)unused;
    for (int i = 0; i < 4; i++) { /* its first turn touches a new stack */
        gort_yield();
    }
    started++;
    recv_int(beat);
    beat_waited = units - beat_sent_at;
}

/* Its turn is long enough to end its span. */
static void send_beat(void *unused) {
    (void)unused;
    burn_cpu(2 * UNIT);
    beat_sent_at = units;
    send_int(beat, 0);
}

/* The crowd has had only short turns so far, so it is in the ring, the receiver's lane. */
TEST(one_that_an_event_wakes_in_turn_waits_behind_no_unknown_crowd, "native", "procs=1",
     "unset=GORT_DEBUG") {
    int size = 200;
    crowd_gate = int_chan(0);
    beat = int_chan(0);
    spawn_many(&others, size, work_once_woken, NULL);
    WAIT_UNTIL(started == size);
    spawn(&others, receive_beat, NULL);
    WAIT_UNTIL(started == size + 1);
    for (int i = 0; i < size; i++) {
        send_int(crowd_gate, 0);
    }
    gort_timer *timer = gort_timer_new_func(GORT_MILLISECOND, send_beat, NULL);
    gort_waitgroup_wait(&others);
    gort_timer_free(timer);
    CHECK_LE(beat_waited, size * HEAVY_UNITS / 8);
    gort_chan_release(crowd_gate);
    gort_chan_release(beat);
}

static void lock_after_work(void *mutex) {
    burn_cpu(HEAVY_UNITS * UNIT);
    started++;
    gort_mutex_lock(mutex);
    gort_mutex_unlock(mutex);
}

/* They are as heavy as the players, and are woken by goroutines as those are. */
TEST(the_next_owner_of_a_lock_waits_behind_no_crowd, "native", "procs=1") {
    enum { OWNERS = 8 };
    crowds[PLAYS] = (struct crowd){100, HEAVY_UNITS};
    gort_mutex mutex = {0};
    gort_waitgroup owners = {0};
    gort_mutex_lock(&mutex);
    spawn_many(&owners, OWNERS, lock_after_work, &mutex);
    WAIT_UNTIL(started == OWNERS);
    spawn_many(&others, crowds[PLAYS].count, plays, NULL);
    WAIT_UNTIL(units > 3 * round_of(PLAYS));
    int64_t before = units;
    gort_mutex_unlock(&mutex);
    gort_waitgroup_wait(&owners);
    CHECK_LE(units - before, OWNERS * round_of(PLAYS) / 8);
    stop_others();
}

/* ---- Within a lane ---- */

enum { RING = 1024, NEWQ = 256, MOST_SWITCHES_APART = 512 };

static atomic_llong turns;
static int yielders;

static void yield_and_count(void *arg) {
    (void)arg;
    for (started++; started < yielders;) {
        gort_yield();
    }
    for (int64_t last = ++turns; last < 20 * yielders;) {
        gort_yield();
        int64_t now = ++turns;
        CHECK_LE(now - last, 2 * (yielders + MOST_SWITCHES_APART));
        last = now;
    }
}

TEST(those_that_yield_are_served_in_turn, "native", "procs=1") {
    static const int sizes[] = {2, MOST_SWITCHES_APART - 1, MOST_SWITCHES_APART + 2, 3000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        yielders = sizes[i];
        started = 0;
        turns = 0;
        run_many(yielders, yield_and_count, NULL);
    }
}

static gort_chan *gate;
static atomic_int overtaken;

/* Its first turns touch a new stack, so it takes a few more before the one that counts. */
static void wait_and_count(void *place) {
    for (int i = 0; i < 4; i++) {
        gort_yield();
    }
    started++;
    int own = 0;
    CHECK_EQ(gort_chan_recv(gate, &own), 0);
    overtaken += turns++ > own + *(int *)place;
}

/* The front of their lane is the ring, and the rest of it is behind that. One that an interruption
 * has put in another lane may go ahead of them all. */
TEST(those_that_are_woken_are_served_in_turn, "native", "procs=1", "unset=GORT_DEBUG") {
    static const int sizes[] = {RING - 1, RING, RING + 1, RING + 2, 3 * RING};
    gate = int_chan(0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int leeway = sizes[i] / 10;
        started = overtaken = 0;
        turns = 0;
        spawn_many(&others, sizes[i], wait_and_count, &leeway);
        WAIT_UNTIL(started == sizes[i]);
        for (int place = 0; place < sizes[i]; place++) {
            send_int(gate, place);
        }
        gort_waitgroup_wait(&others);
        CHECK_LE(overtaken, leeway);
    }
    gort_chan_release(gate);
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

/* Were each hop to wait for a round of the ring, there would be two rounds for each rally. No rally
 * counts for more than that in the largest, since the ring is repaid at once for any time that the
 * kernel takes in one. */
TEST(a_chain_of_wake_ups_does_not_queue_at_each_hop, "native", "procs=1", "unset=GORT_DEBUG") {
    enum { RALLIES = 2000, LARGEST = 200 };
    static const int sizes[] = {7, 9, LARGEST}; /* a ring of up to 8 does go first */
    gort_chan *ch = int_chan(0);
    gort_waitgroup partner = {0};
    spawn(&partner, return_at_once, ch);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        started = 0;
        stop = false;
        spawn_many(&others, sizes[i], yield_until_stopped, NULL);
        WAIT_UNTIL(started == sizes[i]);
        int64_t waited = 0;
        for (int rally = 0; rally < RALLIES; rally++) {
            int64_t before = turns;
            send_int(ch, rally);
            CHECK_EQ(recv_int(ch), rally);
            waited += turns - before < 2 * LARGEST ? turns - before : 2 * LARGEST;
        }
        CHECK_LE(waited, RALLIES * 4 * 9);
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
    static const int sizes[] = {NEWQ / 2 - 1, NEWQ / 2 + 1, NEWQ + 1, 2000};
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
