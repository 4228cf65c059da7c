/* system.c: child processes, signals and files. */
#include "soak.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_URING
#include <gort-uring.h>
#endif

enum { MOST_WORDS = 10000 };

/* Fills a number of `words` that varies widely, and returns their size in bytes. */
static size_t fill_some(uint64_t words[MOST_WORDS], struct test_random *random) {
    size_t count = MOST_WORDS >> between(random, 0, 13);
    for (size_t i = 0; i < count; i++) {
        words[i] = test_random_next(random);
    }
    return count * sizeof *words;
}

/* ---- Child processes ---- */

static void copy_through_a_child(struct test_random *random) {
    uint64_t words[MOST_WORDS];
    gort_command command = {.argv = (const char *[]){"cat", NULL}, .input = words};
    command.input_size = fill_some(words, random);
    gort_output output;
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), 0);
    GORT_DEFER_FREE(&output);
    CHECK_EQ(output.status, 0);
    CHECK_EQ(output.out_size, command.input_size);
    CHECK_EQ(memcmp(output.out, words, output.out_size), 0);
}

/* The context may end before the start, during it or after. */
static void give_up_on_a_child(struct test_random *random) {
    GORT_WITH_DEADLINE(gort_after(2 * a_moment(random)));
    gort_command command = {.argv = (const char *[]){"sleep", "100", NULL}};
    gort_output output;
    CHECK_EQ(gort_run(&command, &output, GORT_FOREVER), -ECANCELED);
    CHECK(output.status == -1 || WIFSIGNALED(output.status));
    gort_output_free(&output);
}

static void talk_to_a_child(struct test_random *random) {
    gort_command command = {.argv = (const char *[]){"cat", NULL}};
    gort_process *child = NULL;
    gort_fd in = -1;
    gort_fd out = -1;
    CHECK_EQ(gort_process_start(&child, &command, &in, &out, NULL, GORT_FOREVER), 0);
    GORT_DEFER_FREE(child);
    GORT_DEFER_CLOSE(out);
    CHECK_EQ(gort_write(in, "x", 1, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_read(out, &(char){0}, 1, GORT_FOREVER), 1);
    int status = -1;
    CHECK_EQ(gort_process_wait(child, &status, gort_after(a_moment(random))), -ETIMEDOUT);
    bool stops = one_in(random, 2);
    if (stops) {
        CHECK_EQ(gort_process_stop(child, NULL), 0);
    }
    CHECK_EQ(gort_close(in), 0);
    CHECK_EQ(gort_process_wait(child, &status, GORT_FOREVER), 0);
    CHECK(stops ? WIFSIGNALED(status) : status == 0);
}

void run_children(struct test_random *random) {
    static activity_fn *const uses[] = {copy_through_a_child, give_up_on_a_child, talk_to_a_child};
    uses[test_random_below(random, COUNT_OF(uses))](random);
}

/* ---- Signals ---- */

/* The channel holds one, so the second often has to wait for room. */
void catch_signals(struct test_random *random) {
    static gort_mutex turn;
    if (gort_mutex_trylock(&turn)) {
        GORT_DEFER_UNLOCK(&turn);
        gort_chan *caught = int_chan(1);
        GORT_DEFER_RELEASE(caught);
        CHECK_EQ(gort_signal_notify(caught, SIGUSR1), 0);
        CHECK_EQ(gort_signal_notify(caught, SIGUSR2), 0);
        CHECK_EQ(kill(getpid(), SIGUSR1), 0);
        CHECK_EQ(kill(getpid(), SIGUSR2), 0);
        maybe_pause(random);
        int first = recv_int(caught);
        CHECK_EQ(first + recv_int(caught), SIGUSR1 + SIGUSR2);
        CHECK_EQ(gort_signal_stop(caught), 0);
    }
    gort_sleep(a_moment(random));
}

/* ---- Files ---- */

#ifdef WITH_URING
static void write_and_read_back(void *shared, struct test_random *random) {
    (void)shared;
    uint64_t words[MOST_WORDS];
    uint64_t copy[MOST_WORDS];
    size_t size = fill_some(words, random);
    int file = memfd_create("ring", MFD_CLOEXEC);
    CHECK_EQ(gort_uring_pwrite(file, words, size, 0, GORT_FOREVER), size);
    int synced = gort_uring_fsync(file, gort_after(a_moment(random) / 8));
    CHECK(synced == 0 || synced == -ETIMEDOUT);
    CHECK_EQ(gort_uring_pread(file, copy, size, 0, GORT_FOREVER), size);
    CHECK_EQ(memcmp(copy, words, size), 0);
    CHECK_EQ(close(file), 0);
}

void use_a_ring(struct test_random *random) {
    gort_waitgroup wg = {{0}};
    start_members(&wg, between(random, 1, 6), random, write_and_read_back, NULL);
    gort_waitgroup_wait(&wg);
}
#endif
