/* shrink.h: the search for a simpler run that fails in the same way. */
#ifndef GORT_SIM_SHRINK_H
#define GORT_SIM_SHRINK_H

#include "choices.h"

/* What two failures have in common if they are the same. It is 0 for a run that passes. */
typedef uint64_t signature;

/* In the process of trials.h. Reports a simpler run of `seed` and returns true, if it finds one
 * before the real time `deadline`. */
bool gort__sim_shrink(uint64_t seed, signature wanted, int64_t deadline);

/* How many choices of each kind a run made. */
struct shrinking {
    const size_t *before, *after;
};

/* Returns NULL except in the run that shrinking has ended with. */
const struct shrinking *gort__sim_shrinking(void);

#endif
