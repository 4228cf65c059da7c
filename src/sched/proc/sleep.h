/* sleep.h: what an M does while it has no P. */
#ifndef GORT_SCHED_PROC_SLEEP_H
#define GORT_SCHED_PROC_SLEEP_H

#include "sched/state/sched.h"

/* With sched.lock held, which it releases: makes m idle until it has a P, or is to take one from
 * background work (priority.h). Returns false if its thread is to end instead. */
bool gort__m_idle_and_unlock(struct m *m);

/* For an M whose G is in one of LANES_WITH_THREADS, or will be: sleeps until it has a P. */
void gort__m_await_p(struct m *m);

/* Sleeps on its note, counting as stopped meanwhile. Returns false if the deadline came first. */
bool gort__m_sleep(struct m *m, int64_t deadline);

#endif
