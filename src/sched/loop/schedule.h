/* schedule.h: the main loop of every M. */
#ifndef GORT_SCHED_LOOP_SCHEDULE_H
#define GORT_SCHED_LOOP_SCHEDULE_H

#include "sched/state/sched.h"

/* On the thread's own stack, which is g0's. Returns when the thread is to end. */
void gort__schedule(struct m *m);

#endif
