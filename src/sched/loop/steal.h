/* steal.h: moving another P's work into the lanes of one's own. The thief is on g0. */
#ifndef GORT_SCHED_LOOP_STEAL_H
#define GORT_SCHED_LOOP_STEAL_H

#include "sched/state/sched.h"

enum { MOST_VICTIMS = 8 };

/* Takes about half of what has been waiting on one of the victims, if anything has. */
void gort__steal_patiently(struct p *p, struct p *const *victims, size_t count);

#endif
