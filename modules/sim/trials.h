/* trials.h: runs that are made for shrinking, each in a process of its own.
 *
 * A failed run leaves the program in no state to be run again, and a trial may crash. So a copy of
 * the process is made before the search begins, and sleeps. If a run fails, the copy shrinks it,
 * and forks for each trial. What a trial prints is discarded. */
#ifndef GORT_SIM_TRIALS_H
#define GORT_SIM_TRIALS_H

#include "shrink.h"

struct trial {
    signature signature;
    uint64_t steps;
    bool has_reported;
    struct script record;
};

/* Makes the copy, in which `run(arg)` is to run gort__sim.seed. Without it nothing is shrunk. */
void gort__sim_trials_open(gort_fn run, void *arg, int64_t allowance);
void gort__sim_trials_close(void);

/* For a run that has failed so. Returns true if a simpler one has been reported in its place. It
 * may be called in a signal handler. */
bool gort__sim_trials_shrink(signature failure);

/* In the copy. `script` may be NULL. The result lasts until the next call. */
const struct trial *gort__sim_trial(uint64_t seed, struct script *script, uint64_t most_steps,
                                    bool reports);

/* For the end of any run. In a trial it ends the process, after calling `report` if that is due. */
void gort__sim_trial_end(signature failure, gort_fn report, void *arg);

#endif
