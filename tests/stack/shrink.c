/* Stacks give back the memory that they no longer use, and nothing else. */
#include "bodies.h"
#include "stacks.h"

static gort_waitgroup wg, touched;
static gort_chan *gate;

static void touch_and_wait(void *arg) {
    (void)arg;
    uint64_t words[16];
    fill_words(words, COUNT_OF(words), gort_id());
    touch_stack(64 * KIB);
    gort_waitgroup_done(&touched);
    gort_chan_recv(gate, NULL);
    check_words(words, COUNT_OF(words), gort_id());
}

static void start_burst(int count) {
    gate = int_chan(0);
    gort_waitgroup_add(&touched, count);
    spawn_many(&wg, count, touch_and_wait, NULL);
    gort_waitgroup_wait(&touched);
}

static void end_burst(void) {
    gort_chan_close(gate);
    gort_waitgroup_wait(&wg);
    gort_chan_release(gate);
}

static void await_memory_below(int64_t bytes) {
    while (memory_in_use() > bytes) {
        gort_sleep(20 * GORT_MILLISECOND);
    }
}

enum { BURST = 20000 };

TEST(parked_goroutines_give_back_what_they_touched, "heavy") {
    int64_t before = memory_in_use();
    start_burst(BURST);
    await_memory_below(before + (int64_t)(BURST * 64 * KIB * 15 / 100));
    end_burst();
}

TEST(ended_goroutines_give_back_even_their_records_and_page_tables, "heavy") {
    int64_t before = memory_in_use();
    start_burst(BURST);
    end_burst();
    await_memory_below(before + (int64_t)BURST * 300);
}

static void come_and_go(void) {
    int64_t before = memory_in_use();
    for (int round = 0; round < 3; round++) {
        start_burst(1000);
        await_memory_below(before + (int64_t)(10 * MIB));
        end_burst();
        await_memory_below(before + (int64_t)(4 * MIB));
    }
}

TEST(stacks_that_were_given_back_can_be_used_again, "GORT_DEBUG=slice=200us") {
    come_and_go();
}

TEST(and_likewise_without_markers, "GORT_DEBUG=slice=200us,guardmarkers=0") {
    come_and_go();
}

static _Atomic(const char *) deepest;

static NOINLINE void note_deepest(size_t depth) {
    char *low = memset(alloca(depth), 1, depth);
    escape(low);
    deepest = low;
}

static void touch_and_wait_for_ever(void *arg) {
    (void)arg;
    note_deepest(200 * KIB);
    gort_sleep(AN_HOUR);
}

/* Nothing in the runtime runs meanwhile, so its monitor has to wake by itself. */
TEST_PLAIN(an_idle_runtime_shrinks_and_then_sleeps, "GORT_DEBUG=slice=200us") {
    CHECK_EQ(gort_go(touch_and_wait_for_ever, NULL), 0);
    while (!deepest || is_resident(deepest)) {
        usleep(1000);
    }
    int64_t before = 0;
    do {
        before = test_context_switches();
        usleep(100000);
    } while (test_context_switches() - before > 1);
}

static void compute_then_wait_for_ever(void *arg) {
    burn_cpu(100 * GORT_MILLISECOND);
    touch_and_wait_for_ever(arg);
}

/* Sweeps must not stop for good while it runs, since its parking is no switch that would start them
 * again. */
TEST_PLAIN(the_last_to_park_is_shrunk_however_long_it_ran, "GORT_DEBUG=slice=200us") {
    CHECK_EQ(gort_go(compute_then_wait_for_ever, NULL), 0);
    while (!deepest || is_resident(deepest)) {
        usleep(1000);
    }
}

static void go_deep(void *unused) {
    (void)unused;
    note_deepest(2 * MIB);
}

TEST(the_whole_depth_of_a_default_stack_comes_back, "GORT_DEBUG=slice=200us") {
    run_many(1, go_deep, NULL);
    WAIT_UNTIL(!is_resident(deepest));
}

static void go_deep_and_keep_running(void *unused) {
    go_deep(unused);
    while (is_resident(deepest)) {
        gort_yield();
    }
}

TEST(even_from_a_goroutine_that_never_parks, "GORT_DEBUG=slice=200us") {
    run_many(1, go_deep_and_keep_running, NULL);
}

TEST(or_from_a_stack_that_is_always_in_demand, "procs=1", "GORT_DEBUG=slice=200us") {
    run_many(1, go_deep, NULL);
    while (is_resident(deepest)) {
        run_many(1, do_nothing, NULL);
    }
}

enum { LENT_WORDS = 64 };

struct loan {
    uint64_t *words;
    const char *unused; /* far below them, and touched */
    uint64_t key;
};

static void borrow(void *arg) {
    const struct loan *loan = arg;
    while (is_resident(loan->unused)) {
        check_words(loan->words, LENT_WORDS, loan->key);
        gort_sleep(GORT_MILLISECOND);
    }
    fill_words(loan->words, LENT_WORDS, loan->key + 1);
}

static void lend(void *outer) {
    uint64_t words[LENT_WORDS];
    fill_words(words, LENT_WORDS, gort_id());
    touch_stack(200 * KIB);
    struct loan loan = {words, (char *)((uintptr_t)words - 190 * KIB), gort_id()};
    run_many(1, borrow, &loan);
    check_words(words, LENT_WORDS, loan.key + 1);
    if (outer) {
        check_words(outer, LENT_WORDS, loan.key + 1);
    } else {
        CHECK_EQ(gort_grow_stack(10 * MIB, lend, words), 0);
    }
}

TEST(lent_locals_stay_valid_through_growth_and_shrinking, "GORT_DEBUG=slice=200us") {
    run_many(20, lend, NULL);
}

static NOINLINE void check_deep_frames(void) {
    uint64_t words[1024];
    fill_words(words, COUNT_OF(words), gort_id());
    gort_yield();
    check_words(words, COUNT_OF(words), gort_id());
}

static void alternate(void *arg) {
    (void)arg;
    struct test_random random = test_random_stream(gort_id());
    for (int round = 0; round < 20; round++) {
        gort_sleep(test_random_below(&random, 30) * GORT_MILLISECOND);
        check_deep_frames();
    }
}

TEST(waking_races_with_shrinking, "GORT_DEBUG=slice=100us") {
    run_many(300, alternate, NULL);
}
