/* steal.h: moving another P's work into the lanes of one's own. The thief is on g0. */
#ifndef GORT_SCHED_LOOP_STEAL_H
#define GORT_SCHED_LOOP_STEAL_H

#include "sched/state/sched.h"

/* Takes about half of what has been waiting on the victim. Returns whether there was any. */
bool gort__steal_patiently(struct p *p, struct p *victim);

#endif
