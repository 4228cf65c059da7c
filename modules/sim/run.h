/* run.h: one run, from its first step to its verdict. */
#ifndef GORT_SIM_RUN_H
#define GORT_SIM_RUN_H

#include "sim.h"

/* Runs gort__sim.seed, and reports it if it fails. `again` means that it must repeat the last run.
 * Returns 0, the verdict, or -ENOMEM. */
int gort__sim_run_seed(gort_fn test, void *arg, bool again);

#endif
