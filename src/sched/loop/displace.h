/* displace.h: an idle M's side of taking a P from background work (proc/priority.h). */
#ifndef GORT_SCHED_LOOP_DISPLACE_H
#define GORT_SCHED_LOOP_DISPLACE_H

#include "sched/state/sched.h"

/* For an M with no P. If it succeeds, m has one and is spinning. */
void gort__displace(struct m *m);

#endif
