/* steal.h: taking work from other Ps. The thief is on g0. */
#ifndef GORT_SCHED_LOOP_STEAL_H
#define GORT_SCHED_LOOP_STEAL_H

#include "sched/state/sched.h"

/* Takes about half of the victim's work. Returns one G of it, or NULL. */
struct g *gort__steal_at_once(struct p *p, struct p *victim);

/* Visits every other P once, for work that has been waiting or a timer that is overdue. It sets
 * *saw_churn if there was work, even if its own P got to it first. */
struct g *gort__steal(struct m *m, struct p *p, bool *saw_churn);

#endif
