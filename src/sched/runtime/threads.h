/* threads.h: creating and retiring Ms. */
#ifndef GORT_SCHED_RUNTIME_THREADS_H
#define GORT_SCHED_RUNTIME_THREADS_H

#include "sched/state/sched.h"

/* With no lock held, before a plain thread leaves it something to do (a goroutine, a timer, a
 * descriptor to poll): makes sure that there is an M. Returns 0 or -EAGAIN. */
int gort__threads_ensure(void);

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

/* Makes the caller M0, which then calls gort__schedule(). Returns NULL if memory is short. */
struct m *gort__threads_adopt_main(void);
/* Ends and joins every thread. */
void gort__threads_stop(void);

#endif
