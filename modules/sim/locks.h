/* locks.h: libc's locks, when goroutines hold them. */
#ifndef GORT_SIM_LOCKS_H
#define GORT_SIM_LOCKS_H

#include "sim.h"

/* Releases those of a goroutine that is being discarded. When its run has failed, a deferred call
 * may have freed any lock that is not static. */
void gort__sim_locks_release(const struct g *g, bool only_static);
void gort__sim_locks_end(void);

#endif
