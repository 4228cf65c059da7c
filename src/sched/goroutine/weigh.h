/* weigh.h: telling heavy goroutines from light ones, by how long their last turn held a P. */
#ifndef GORT_SCHED_GOROUTINE_WEIGH_H
#define GORT_SCHED_GOROUTINE_WEIGH_H

#include "sched/state/sched.h"

/* For a goroutine whose turn on p is ending: notes which lane it belongs in next time. */
void gort__weigh_turn(const struct p *p, struct g *self);

#endif
