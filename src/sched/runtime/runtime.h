/* runtime.h: starting and stopping the runtime. */
#ifndef GORT_SCHED_RUNTIME_RUNTIME_H
#define GORT_SCHED_RUNTIME_RUNTIME_H

/* For a plain thread: starts the runtime if need be, and keeps it from stopping. Calls nest. */
void gort__runtime_hold(void);
void gort__runtime_let_go(void);
/* For a thread that has been an M, and now runs the user's thread-local destructors. A stop waits
 * for it by joining it. */
void gort__runtime_hold_until_joined(void);

#endif
