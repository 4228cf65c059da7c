/* start.h: calls that go up through the layers. The runtime starts on first use, and that use may
 * be in any of them. runtime.c and creator.c define these. */
#ifndef GORT_SCHED_STATE_START_H
#define GORT_SCHED_STATE_START_H

/* For a plain thread: starts the runtime if need be, and keeps it from stopping. Calls nest. */
void gort__runtime_hold(void);
void gort__runtime_let_go(void);
/* For a thread that has been an M, and now runs the user's thread-local destructors. A stop waits
 * for it by joining it. */
void gort__runtime_hold_until_joined(void);

/* With no lock held, before a plain thread leaves it something to do (a goroutine, a timer, a
 * descriptor to poll): makes sure that there is an M. Returns 0 or -EAGAIN. */
int gort__threads_ensure(void);

#endif
