/* sim.h: what the tests of gort-sim share. */
#ifndef TEST_SIM_H
#define TEST_SIM_H

#include <gort-sim.h>

#include "test.h"

enum { SEEDS = 50 };

/* Runs each seed twice, so it also shows that the simulation repeats itself. */
static inline gort_sim_result check_passes(gort_fn test, void *arg, uint64_t runs) {
    gort_sim_options options = {.runs = runs, .flags = GORT_SIM_TWICE};
    gort_sim_result result;
    CHECK_EQ(gort_sim_run(&options, test, arg, &result), 0);
    CHECK_EQ(result.runs, runs);
    CHECK_STR(result.message, "");
    return result;
}

static inline void sleep_for_ever(void *unused) {
    (void)unused;
    gort_chan_recv(NULL, NULL);
}

#endif
