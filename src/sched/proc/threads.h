/* threads.h: how many Ms there are, and whether there should be another. */
#ifndef GORT_SCHED_PROC_THREADS_H
#define GORT_SCHED_PROC_THREADS_H

#include "sched/state/sched.h"

/* Asks for an idle M, unless there is one. */
void gort__threads_want_spare_locked(void);
/* The same, if threads are being used up by blocking rather than by filling the Ps. */
void gort__threads_anticipate_locked(void);
/* A new M is about to become idle. */
void gort__threads_arrived(void);
/* An M is ending with the goroutine that was locked to it. */
void gort__threads_lose_locked(void);
/* Whether an idle M may end. If so, it is no longer counted. */
bool gort__threads_retire_locked(const struct m *m);

/* The creator's side. */
enum demand { DEMAND_NONE, DEMAND_ONE, DEMAND_OVER_LIMIT };
enum demand gort__threads_demand(void);
/* Counts an M that is about to be created, or takes that back. */
void gort__threads_count_on_way(bool on_way);
void gort__threads_count_main(void);
/* Returns the old one. */
int gort__threads_set_limit(int limit);
void gort__threads_forget(void);

#endif
