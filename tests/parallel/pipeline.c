/* gort_pipeline. */
#include "gate.h"

enum stage { NONE, FIRST, MIDDLE, LAST };

struct job {
    int count, window;
    enum stage failing;
    int failing_item;
    bool panics;
    int result;

    int filled, taken; /* plain, since their stages run one at a time */
    atomic_int gone;
};

static struct job *job_now;

static int outcome(const struct job *job, enum stage stage, int item) {
    if ((item + (int)stage) % 5 == 0) {
        gort_yield();
    }
    if (stage == job->failing && item == job->failing_item && job->panics) {
        gort_panic("a stage");
    }
    return stage == job->failing && item == job->failing_item ? 9 : 0;
}

static int fill(void *item, void *arg) {
    struct job *job = arg;
    int result = job->filled == job->count ? -EPIPE : outcome(job, FIRST, job->filled);
    if (result == 0) {
        CHECK_LT(job->filled - job->gone, job->window);
        *(int *)item = job->filled++;
    }
    return result;
}

static int work(void *item, void *job) {
    return outcome(job, MIDDLE, *(int *)item);
}

static int take(void *item, void *arg) {
    struct job *job = arg;
    CHECK_EQ(*(int *)item, job->taken++);
    job->gone++;
    return outcome(job, LAST, *(int *)item);
}

static void drop(void *item) {
    CHECK_EQ(*(int *)item, job_now->gone++);
}

static void run(void *arg) {
    struct job *job = job_now = arg;
    job->result = gort_pipeline(sizeof(int), (size_t)job->window, fill, work, take, drop, job);
}

TEST(items_come_out_in_order_and_within_the_window) {
    for (int window = 1; window < 300; window = 3 * window - 1) {
        for (int count = 0; count < 3000; count = 7 * count + 1) {
            struct job job = {.count = count, .window = window};
            run(&job);
            CHECK_EQ(job.result, 0);
            CHECK_EQ(job.taken, count);
        }
    }
}

TEST_PLAIN(after_a_failure_each_item_is_taken_or_dropped) {
    for (int i = 0; i < 120; i++) {
        struct job job = {.count = 1000,
                          .window = 1 + i % 7,
                          .failing = (enum stage)(FIRST + i % 3),
                          .failing_item = i / 6,
                          .panics = i % 2};
        CHECK_EQ(gort_recover(run, &job, NULL, 0), job.panics);
        CHECK_EQ(job.result, job.panics ? 0 : 9);
        CHECK_EQ(job.gone, job.filled);
        CHECK_LE(job.taken, job.failing_item + (job.failing == LAST));
        CHECK(gort_ctx_current() == NULL);
    }
    CHECK_EQ(gort_runtime_stop(gort_after(AN_HOUR)), 0);
}

static int meet(void *item, void *arg) {
    (void)item;
    if (++finished == ((struct job *)arg)->window) {
        gort_chan_close(gate);
    }
    gort_chan_recv(gate, NULL);
    return 0;
}

TEST(a_whole_window_may_be_parked_at_once) {
    gate = int_chan(0);
    struct job job = {.count = 500, .window = 300};
    CHECK_EQ(gort_pipeline(sizeof(int), 300, fill, meet, take, NULL, &job), 0);
    gort_chan_release(gate);
}

static int fill_one_and_wait(void *item, void *arg) {
    return started++ == 0 ? fill(item, arg) : gort_sleep(AN_HOUR);
}

static int await_the_reader(void *item, void *arg) {
    (void)item, (void)arg;
    WAIT_UNTIL(started > 1);
    return 0;
}

TEST(a_first_stage_that_waits_holds_back_no_item_and_no_failure) {
    struct job job = {.count = 9, .window = 4, .failing = LAST};
    CHECK_EQ(gort_pipeline(sizeof(int), 4, fill_one_and_wait, await_the_reader, take, NULL, &job),
             9);
}

TEST(a_cancellation_ends_it) {
    GORT_WITH_DEADLINE(gort_after(BRIEFLY));
    struct job job = {.count = INT32_MAX, .window = 4};
    run(&job);
    CHECK_EQ(job.result, -ECANCELED);
    CHECK_EQ(job.gone, job.filled);
}

TEST(bad_arguments_are_refused, "procs=1") {
    CHECK_EQ(gort_pipeline(0, 1, fill, work, take, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_pipeline(1, 0, fill, work, take, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_pipeline(1, 1, fill, NULL, take, NULL, NULL), -EINVAL);
    CHECK_EQ(gort_pipeline(SIZE_MAX, 1, fill, work, take, NULL, NULL), -ENOMEM);
    CHECK_EQ(gort_pipeline(1, SIZE_MAX, fill, work, take, NULL, NULL), -ENOMEM);
}
