/* bench-sim [BUG...]: how many seeds each bug takes to find, and how fast runs are. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "bug.h"

enum { SEARCHES = 21, MOST_RUNS = 100000 };

static int compare(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void search_for(const struct bug *bug) {
    uint64_t seeds[SEARCHES];
    for (uint64_t i = 0; i < SEARCHES; i++) {
        gort_sim_options options = {
            .seed = 1 + i * MOST_RUNS, .runs = MOST_RUNS, .flags = bug->flags};
        gort_sim_result result;
        gort_sim_run(&options, bug->test, NULL, &result);
        seeds[i] = result.runs;
    }
    uint64_t from_one = seeds[0];
    qsort(seeds, SEARCHES, sizeof *seeds, compare);
    printf("%-24s %12lu %8lu %8lu\n", bug->name, from_one, seeds[SEARCHES / 2],
           seeds[SEARCHES - 1]);
}

/* ---- Speed: five goroutines that make 100 calls in all ---- */

struct shop {
    gort_mutex lock;
    gort_chan *orders;
};

static void take_orders(void *arg) {
    struct shop *shop = arg;
    for (int i = 0; i < 6; i++) {
        gort_chan_recv(shop->orders, NULL);
        gort_mutex_lock(&shop->lock);
        gort_mutex_unlock(&shop->lock);
    }
}

static void hundred_steps(void *unused) {
    (void)unused;
    struct shop shop = {.orders = gort_chan_new(0, 2)};
    gort_waitgroup clerks = {0};
    for (int i = 0; i < 4; i++) {
        gort_waitgroup_go(&clerks, take_orders, &shop);
    }
    for (int i = 0; i < 4 * 6; i++) {
        gort_chan_send(shop.orders, NULL);
    }
    gort_waitgroup_wait(&clerks);
    gort_chan_release(shop.orders);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void measure_speed(void) {
    double start = seconds();
    if (gort_sim_run(&(gort_sim_options){.runs = MOST_RUNS}, hundred_steps, NULL, NULL) != 0) {
        errx(1, "the test of 100 steps failed");
    }
    printf("\n%.0f runs a second on a test of 100 steps\n", MOST_RUNS / (seconds() - start));
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (!find_bug(argv[i])) {
            errx(2, "there is no bug called \"%s\"", argv[i]);
        }
    }
    setenv("GORT_SIM_SHRINK", "0", 1);
    int errors = dup(STDERR_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* hundreds of reports */
    printf("Seeds to the first failure, in %d searches\n", SEARCHES);
    printf("%-24s %12s %8s %8s\n", "bug", "from seed 1", "median", "worst");
    for (const struct bug *bug = all_bugs; bug && argc == 1; bug = bug->next) {
        search_for(bug);
    }
    for (int i = 1; i < argc; i++) {
        search_for(find_bug(argv[i]));
    }
    dup2(errors, STDERR_FILENO);
    measure_speed();
    return 0;
}
