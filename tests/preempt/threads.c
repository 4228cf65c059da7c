/* Threads come on demand, stay within the limit, and go when they are spare. */
#include "go.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

enum { BLOCKERS = 30, THREAD_LIMIT = 6 };

static atomic_bool refuse_threads;

/* Takes the place of libc's, for the runtime too. */
__attribute__((visibility("default"))) int
pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*routine)(void *), void *arg) {
    if (refuse_threads) {
        return EAGAIN;
    }
    __typeof__(&pthread_create) create = (__typeof__(create))dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attr, routine, arg);
}

static gort_waitgroup wg;
static int release_pipe[2];
static atomic_int started;
static atomic_int finished;

static void block_in_read(void *arg) {
    (void)arg;
    started++;
    char byte = 0;
    CHECK_EQ(read(release_pipe[0], &byte, 1), 0);
    finished++;
}

static void start_blockers(int count) {
    started = 0;
    finished = 0;
    CHECK_EQ(pipe(release_pipe), 0);
    spawn_many(&wg, count, block_in_read, NULL);
}

static void finish_blockers(int count) {
    CHECK_EQ(close(release_pipe[1]), 0);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(finished, count);
    CHECK_EQ(close(release_pipe[0]), 0);
}

static void block_all_at_once(int count) {
    start_blockers(count);
    WAIT_UNTIL(started == count);
    finish_blockers(count);
}

static void compute(void *arg) {
    (void)arg;
    burn_cpu(8 * GORT_MILLISECOND);
    finished++;
}

/* For a child, whose stderr is a file. */
static void work_while_short_of_threads(void) {
    start_blockers(BLOCKERS);
    WAIT_UNTIL(lseek(STDERR_FILENO, 0, SEEK_CUR) > 0);
    CHECK_LT(started, BLOCKERS);
    finish_blockers(BLOCKERS);

    run_many(12, compute, NULL);
    CHECK_EQ(finished, BLOCKERS + 12);
}

static void check_one_warning(struct test_child child) {
    CHECK_EQ(child.status, 0);
    CHECK_EQ(test_occurrences(child.err, "gort: "), 1);
    CHECK_CONTAINS(child.err, "thread");
}

CHILD_PLAIN(reach_the_limit, "GORT_DEBUG=slice=100us") {
    CHECK_EQ(gort_set_max_threads(THREAD_LIMIT), 10000);
    work_while_short_of_threads();
    CHECK_LE(stats_now().threads, THREAD_LIMIT);
    CHECK_EQ(gort_set_max_threads(100), THREAD_LIMIT);
    block_all_at_once(BLOCKERS);
}

TEST_PLAIN(at_the_limit_work_queues_with_one_warning) {
    check_one_warning(RUN_CHILD(reach_the_limit));
}

CHILD_PLAIN(be_refused_threads, "GORT_DEBUG=slice=100us") {
    block_all_at_once(1);
    refuse_threads = true;
    work_while_short_of_threads();
    refuse_threads = false;
    block_all_at_once(BLOCKERS);
}

TEST_PLAIN(when_threads_are_refused_work_queues_with_one_warning) {
    check_one_warning(RUN_CHILD(be_refused_threads));
}

TEST_PLAIN(a_start_without_any_thread_is_not_fatal) {
    refuse_threads = true;
    bool accepted = gort_waitgroup_go(&wg, compute, NULL) == 0;
    refuse_threads = false;
    spawn(&wg, compute, NULL);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(finished, accepted ? 2 : 1);
}

TEST_PLAIN(a_limit_below_one_is_refused, "procs=1") {
    CHECK_EQ(gort_set_max_threads(0), -EINVAL);
    CHECK_EQ(gort_set_max_threads(-1), -EINVAL);
    CHECK_EQ(gort_set_max_threads(50), 10000);
}

TEST_PLAIN(threads_are_reused) {
    for (int round = 0; round < 4; round++) {
        block_all_at_once(BLOCKERS);
    }
    CHECK_LT(test_thread_count(), 2 * BLOCKERS + gort_maxprocs());
}

TEST_PLAIN(spare_threads_are_gone_within_10_seconds, "heavy") {
    block_all_at_once(200);
    int few = gort_maxprocs() + 6;
    for (int naps = 0; test_thread_count() > few; naps++) {
        CHECK_LT(naps, 200); /* load stretches these naps as it does the runtime's */
        CHECK_EQ(usleep(50000), 0);
    }
    block_all_at_once(BLOCKERS);
}
