/* When a gort_writer's output goes out, though nobody flushes it. */
#include "../stack/stacks.h"
#include "sink.h"

static struct sink sink;

/* A turn that the kernel or the monitor cuts short may split a batch, so the best of a few counts.
 */
TEST(the_writes_of_one_turn_go_out_in_one_call) {
    gort_writer *w = writer_to(&sink, 0);
    int calls = 0;
    for (size_t round = 1; round <= 100 && calls != 1; round++) {
        sink.calls = 0;
        for (int i = 0; i < 16; i++) {
            put(w, "a line of some length, so that they do not all fit in the first block\n");
        }
        WAIT_UNTIL(sink.size == round * 16 * 70);
        calls = sink.calls;
    }
    CHECK_EQ(calls, 1);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
}

/* Were it left to the timer, the output would be a millisecond old by then, and the sleep over. */
static void check_that_output_precedes_a_short_sleep(void) {
    gort_writer *w = writer_to(&sink, 0);
    int prompt = 0;
    for (int round = 0; round < 2000 && prompt < 20; round++) {
        gort_time start = gort_now();
        size_t before = sink.size;
        put(w, "x");
        gort_sleep(200 * GORT_MICROSECOND);
        prompt += sink.size > before && gort_since(start) < 600 * GORT_MICROSECOND;
        CHECK_EQ(gort_writer_flush(w, GORT_FOREVER), 0);
    }
    CHECK_EQ(prompt, 20);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
}

TEST(output_goes_when_the_p_runs_out_of_work, "native") {
    check_that_output_precedes_a_short_sleep();
}

TEST(so_does_that_of_a_goroutine_tied_to_its_thread, "native") {
    gort_lock_thread();
    check_that_output_precedes_a_short_sleep();
}

TEST(output_goes_though_its_author_never_parks) {
    gort_writer *w = writer_to(&sink, 0);
    put(w, "yield");
    while (sink.size < 5) {
        gort_yield();
    }
    put(w, "loop");
    while (sink.size < 9) {
        burn_cpu(100 * GORT_MICROSECOND);
    }
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
}

TEST(output_goes_though_its_author_blocks_in_the_kernel) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    gort_writer *w = gort_writer_new(opened(gort_fd_adopt(ends[1])), 0);
    put(w, "?");
    CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
}

static void write_and_change_the_ps(void *w) {
    put(w, "x");
    CHECK_GT(gort_set_maxprocs(1 + (int)(gort_id() % 4)), 0);
}

TEST(output_outlasts_the_p_that_it_waited_on) {
    gort_writer *w = writer_to(&sink, 0);
    for (size_t round = 1; round <= 10; round++) {
        run_many(4, write_and_change_the_ps, w);
        WAIT_UNTIL(sink.size == 4 * round);
    }
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
}

/* ---- Packing ---- */

enum { SLEEPERS = 1000 };

static gort_waitgroup sleepers;

static void write_from_the_stack(void *w) {
    char line[] = "0123456789";
    put(w, line);
    gort_waitgroup_done(&sleepers);
}

TEST(goroutines_that_wait_for_room_are_packed, "native", "procs=2") {
    need_guard_markers();
    sink.gate = int_chan(0);
    gort_writer *w = writer_to(&sink, 25);
    gort_waitgroup_add(&sleepers, SLEEPERS);
    for (int i = 0; i < SLEEPERS; i++) {
        CHECK_EQ(gort_go_with(&(gort_attr){.flags = GORT_PRIVATE_STACK}, write_from_the_stack, w),
                 0);
    }
    WAIT_UNTIL(stats_now().goroutines_waiting >= SLEEPERS - 1);
    while (stats_now().stack_resident > SLEEPERS * UINT64_C(2048)) {
        gort_sleep(20 * GORT_MILLISECOND);
    }
    gort_chan_close(sink.gate);
    gort_waitgroup_wait(&sleepers);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
    CHECK_EQ(test_occurrences(sink.bytes, "0123456789"), SLEEPERS);
}
