/* gort_task_fork and gort_task_join. */
#include "gate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void count(void *counter) {
    ++*(atomic_int *)counter;
}

struct fib {
    int n;
    long value;
};

static void fib(void *arg) {
    struct fib *f = arg;
    if (f->n < 2) {
        f->value += f->n;
        return;
    }
    struct fib left = {f->n - 1, 0};
    struct fib right = {f->n - 2, 0};
    gort_task task;
    gort_task_fork(&task, fib, &left);
    fib(&right);
    gort_task_join(&task);
    f->value += left.value + right.value;
}

static void check_fib(void *unused) {
    (void)unused;
    struct fib f = {22, 0};
    fib(&f);
    CHECK_EQ(f.value, 17711);
}

static void *check_fib_on_thread(void *unused) {
    check_fib(unused);
    return NULL;
}

TEST(trees_give_their_sums) {
    run_many(8, check_fib, NULL);
}

TEST_PLAIN(plain_threads_fork_and_leave_nothing_behind) {
    pthread_t other = thread_start(check_fib_on_thread, NULL);
    check_fib(NULL);
    thread_join(other);
    CHECK_EQ(gort_runtime_stop(gort_after(AN_HOUR)), 0);
    check_fib(NULL);
}

TEST(a_tree_that_nobody_helps_with_starts_few_goroutines, "procs=1", "native") {
    uint64_t before = stats_now().spawns;
    check_fib(NULL);
    CHECK_LT(stats_now().spawns - before, 500); /* of 28,656 forks */
}

/* The forker lingers at random between its forks and joins, so helpers meet it at every step. */
TEST(each_task_is_called_once_however_it_is_contested) {
    enum { MOST = 24 };
    struct test_random random = test_random_stream(0);
    for (int round = 0; round < 3000; round++) {
        gort_task tasks[MOST];
        atomic_int calls[MOST];
        int depth = 0;
        for (int step = 0; step < 2 * MOST || depth > 0; step++) {
            if (step < 2 * MOST && depth < MOST && (depth == 0 || test_random_below(&random, 3))) {
                calls[depth] = 0;
                gort_task_fork(&tasks[depth], count, &calls[depth]);
                depth++;
            } else {
                gort_task_join(&tasks[--depth]);
                CHECK_EQ(calls[depth], 1);
            }
            for (int i = test_random_below(&random, 200); i > 0; i--) {
                __asm__ volatile("");
            }
        }
    }
}

/* ---- Whatever the forker does ---- */

enum { MANY = 40 }; /* so that most are private */

static atomic_int calls;
static int pipe_ends[2];

static void count_and_tell(void *unused) {
    (void)unused;
    if (++calls == MANY) {
        gort_chan_close(gate);
        CHECK_EQ(write(pipe_ends[1], "", 1), 1);
    }
}

static void fork_many_and(void (*wait)(void)) {
    gate = int_chan(0);
    CHECK_EQ(pipe(pipe_ends), 0);
    gort_task tasks[MANY];
    for (int i = 0; i < MANY; i++) {
        gort_task_fork(&tasks[i], count_and_tell, NULL);
    }
    wait();
    for (int i = MANY; i-- > 0;) {
        gort_task_join(&tasks[i]);
    }
    CHECK_EQ(calls, MANY);
    gort_chan_release(gate);
}

static void park(void) {
    wait_at_gate(NULL);
}

static void block(void) {
    char byte;
    CHECK_EQ(read(pipe_ends[0], &byte, 1), 1);
}

static void spin(void) {
    while (calls < MANY) {
    }
}

TEST(tasks_run_while_their_forker_parks) {
    fork_many_and(park);
}

TEST(tasks_run_while_their_forker_blocks) {
    fork_many_and(block);
}

TEST(tasks_run_while_their_forker_loops) {
    fork_many_and(spin);
}

TEST_PLAIN(tasks_run_while_a_plain_thread_loops) {
    fork_many_and(spin);
}

static void meet(void *unused) {
    (void)unused;
    if (++calls == MANY) {
        gort_chan_close(gate);
    }
    wait_at_gate(NULL);
}

TEST(tasks_may_wait_for_each_other) {
    gate = int_chan(0);
    gort_task tasks[MANY];
    for (int i = 0; i < MANY; i++) {
        gort_task_fork(&tasks[i], meet, NULL);
    }
    for (int i = MANY; i-- > 0;) {
        gort_task_join(&tasks[i]);
    }
    CHECK_EQ(finished, MANY);
    gort_chan_release(gate);
}

/* ---- The setting ---- */

struct expected {
    gort_ctx *ctx;
    int priority;
};

static void check_setting(void *arg) {
    const struct expected *expected = arg;
    CHECK(gort_ctx_current() == expected->ctx);
    CHECK_EQ(gort_set_priority((unsigned)expected->priority), expected->priority);
    calls++;
}

TEST(a_task_has_the_setting_of_its_fork_wherever_it_runs) {
    static const int priorities[] = {0, GORT_BACKGROUND, GORT_URGENT};
    gort_ctx *contexts[] = {NULL, gort_ctx_new(NULL, GORT_FOREVER),
                            gort_ctx_new(NULL, GORT_FOREVER)};
    struct test_random random = test_random_stream(0);
    struct expected now = {0};
    struct expected then[MANY];
    gort_task tasks[MANY];
    int depth = 0;
    for (int step = 0; step < 20000 || depth > 0; step++) {
        int choice = test_random_below(&random, 40);
        if (choice < 2) {
            gort_ctx_swap(now.ctx = contexts[test_random_below(&random, 3)]);
        } else if (choice == 2) {
            gort_set_priority((unsigned)(now.priority = priorities[test_random_below(&random, 3)]));
        } else if (choice < 22 && depth < MANY && step < 20000) {
            then[depth] = now;
            gort_task_fork(&tasks[depth], check_setting, &then[depth]);
            depth++;
        } else if (depth > 0) {
            gort_task_join(&tasks[--depth]);
        }
    }
    check_setting(&now);
    gort_ctx_swap(NULL);
    gort_ctx_release(contexts[1]);
    gort_ctx_release(contexts[2]);
}

static void sleep_until_cancelled(void *result) {
    *(int *)result = gort_sleep(AN_HOUR);
}

TEST(a_task_outlives_the_block_whose_context_it_has) {
    gort_task task;
    int result = 0;
    {
        GORT_WITH_DEADLINE(GORT_FOREVER);
        gort_task_fork(&task, sleep_until_cancelled, &result);
    }
    gort_task_join(&task);
    CHECK_EQ(result, -ECANCELED);
}

static void dump_when_joined(void *unused) {
    (void)unused;
    calls++;
    char text[16384];
    do {
        let_others_park();
        FILE *file = tmpfile();
        CHECK_EQ(gort_dump(fileno(file)), 0);
        ssize_t size = pread(fileno(file), text, sizeof text - 1, 0);
        text[size > 0 ? size : 0] = '\0';
        CHECK_EQ(fclose(file), 0);
    } while (!strstr(text, "[task wait"));
    CHECK_CONTAINS(text, "\"task\" {\"job\": \"first\"}");
    CHECK_CONTAINS(text, "{\"job\": \"second\"}");
}

TEST(a_dump_shows_a_task_with_its_labels_and_its_joiner) {
    gort_task task;
    CHECK_EQ(gort_set_label("job", "first"), 0);
    gort_task_fork(&task, dump_when_joined, NULL);
    CHECK_EQ(gort_set_label("job", "second"), 0);
    gort_task_join(&task);
}

static void find_argument(uint64_t id, const void *lo, const void *hi, void *tally) {
    (void)id;
    for (const uintptr_t *word = lo; word < (const uintptr_t *)hi; word++) {
        ((uintptr_t *)tally)[1] += *word == ~((uintptr_t *)tally)[0];
    }
}

__attribute__((noinline)) static void fork_with_hidden(gort_task *task, uintptr_t hidden) {
    gort_task_fork(task, free, (void *)~hidden);
}

TEST(a_collector_finds_the_argument_of_a_task_that_has_not_begun, "procs=1", "native") {
    static volatile uintptr_t hidden[2];
    gort_task tasks[2];
    for (int i = 0; i < 2; i++) {
        hidden[i] = ~(uintptr_t)malloc(1);
        fork_with_hidden(&tasks[i], hidden[i]);
    }
    uintptr_t tally[2] = {hidden[0], 0};
    CHECK_EQ(gort_stop_world(), 0);
    CHECK_EQ(gort_scan_stacks(find_argument, tally), 0);
    gort_start_world();
    CHECK_GT(tally[1], 0);
    gort_task_join(&tasks[1]);
    gort_task_join(&tasks[0]);
}

/* ---- Panics ---- */

static void panic_with(void *message) {
    calls++;
    gort_panic("%s", (char *)message);
}

static void fork_a_panic(void *is_taken) {
    calls = 0;
    gort_task task;
    gort_task_fork(&task, panic_with, "from a task");
    WAIT_UNTIL(!is_taken || calls > 0);
    gort_task_join(&task);
    FAIL("the join has returned");
}

TEST(a_panic_reaches_the_joiner) {
    for (int is_taken = 0; is_taken < 2; is_taken++) {
        char message[32];
        CHECK(gort_recover(fork_a_panic, is_taken ? message : NULL, message, sizeof message));
        CHECK_STR(message, "from a task");
    }
}

static void exit_now(void *unused) {
    (void)unused;
    calls++;
    gort_exit();
}

static void fork_an_exit(void *unused) {
    gort_task task;
    gort_task_fork(&task, exit_now, unused);
    WAIT_UNTIL(calls > 0);
    gort_task_join(&task);
    FAIL("the join has returned");
}

TEST(an_exit_reaches_the_joiner) {
    run_many(1, fork_an_exit, NULL);
}

static void receive(void *ch) {
    recv_int(ch);
}

static void close_gate(void *unused) {
    (void)unused;
    gort_chan_close(gate);
}

static void check_all_finished(void *unused) {
    (void)unused;
    CHECK_EQ(finished, MANY);
}

static void leave_with_tasks_unjoined(void *exits) {
    GORT_DEFER(check_all_finished, NULL);
    gort_task tasks[MANY + 1];
    gort_task_fork(&tasks[MANY], panic_with, "later");
    for (int i = 0; i < MANY; i++) {
        gort_task_fork(&tasks[i], wait_at_gate, NULL);
        WAIT_UNTIL(i >= MANY / 2 || started > i);
    }
    GORT_DEFER(close_gate, NULL);
    if (exits) {
        gort_exit();
    }
    gort_panic("first");
}

TEST(a_panic_joins_the_tasks_that_it_passes_in_order_with_deferred_calls) {
    gate = int_chan(0);
    gort_chan *later = int_chan(0);
    gort_task outer;
    gort_task_fork(&outer, receive, later);
    char message[32];
    CHECK(gort_recover(leave_with_tasks_unjoined, NULL, message, sizeof message));
    CHECK_STR(message, "first");
    send_int(later, 1);
    gort_task_join(&outer);
    gort_chan_release(later);
    gort_chan_release(gate);
}

TEST(an_exit_joins_them_too) {
    gate = int_chan(0);
    run_many(1, leave_with_tasks_unjoined, gate);
    CHECK_EQ(finished, MANY);
    gort_chan_release(gate);
}

/* ---- Mistakes ---- */

static void join_the_older(void *unused) {
    (void)unused;
    gort_task tasks[2];
    gort_task_fork(&tasks[0], count, &calls);
    gort_task_fork(&tasks[1], count, &calls);
    gort_task_join(&tasks[0]);
}

static void join_twice(void *unused) {
    (void)unused;
    gort_task task;
    gort_task_fork(&task, count, &calls);
    gort_task_join(&task);
    gort_task_join(&task);
}

TEST(a_join_out_of_order_panics) {
    char message[128];
    CHECK(gort_recover(join_the_older, NULL, message, sizeof message));
    CHECK_CONTAINS(message, "forked later");
    CHECK_EQ(calls, 2);
    CHECK(gort_recover(join_twice, NULL, message, sizeof message));
    CHECK_CONTAINS(message, "joined it already");
}

static void forget_to_join(void *unused) {
    (void)unused;
    gort_task task;
    gort_task_fork(&task, count, &calls);
}

CHILD(ends_unjoined) {
    run_many(1, forget_to_join, NULL);
}

CHILD(panics_beside_a_stuck_task) {
    gort_task task;
    gort_task_fork(&task, wait_at_gate, NULL);
    WAIT_UNTIL(started > 0);
    gort_panic("at once");
}

CHILD(waits_for_a_task_that_has_panicked) {
    gort_task task;
    gort_task_fork(&task, panic_with, "unheard");
    wait_at_gate(NULL);
}

TEST_PLAIN(a_deadlock_shows_a_panic_that_nobody_has_joined, "procs=2", "native") {
    CHECK_CHILD(waits_for_a_task_that_has_panicked, 2, "{\"panic\": \"unheard\"}");
}

TEST_PLAIN(fatal_mistakes_are_reported, "procs=2") {
    CHECK_CHILD(ends_unjoined, 2, "ended without joining a task");
    CHECK_CHILD(panics_beside_a_stuck_task, 2, "panic: at once");
}

/* ---- Sizes ---- */

static void descend(void *arg) {
    volatile char frame[256];
    frame[0] = 1;
    int depth = *(int *)arg - 1;
    if (depth > 0) {
        gort_task task;
        gort_task_fork(&task, descend, &depth);
        gort_task_join(&task);
    }
    calls += frame[0];
}

static void descend_far(void *unused) {
    (void)unused;
    int64_t before = memory_in_use();
    descend(&(int){100000});
    CHECK_EQ(calls, 100000);
    CHECK_LT(memory_in_use() - before, 100000 * 2000);
}

TEST(a_tree_may_be_deeper_than_any_stack, "native") {
    run_many(1, descend_far, NULL);
}

TEST_PLAIN(so_may_that_of_a_plain_thread, "native", "procs=2") {
    descend_far(NULL);
}

TEST(a_million_may_be_forked_before_the_first_join, "native") {
    enum { COUNT = 1000000 };
    int64_t before = memory_in_use();
    gort_task *tasks = malloc(COUNT * sizeof *tasks);
    CHECK(tasks != NULL);
    for (int i = 0; i < COUNT; i++) {
        gort_task_fork(&tasks[i], count, &calls);
    }
    CHECK_LT(memory_in_use() - before, COUNT * 250);
    for (int i = COUNT; i-- > 0;) {
        gort_task_join(&tasks[i]);
    }
    CHECK_EQ(calls, COUNT);
    free(tasks);
}
