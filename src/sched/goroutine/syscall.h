/* syscall.h: announced blocking calls. The P stays with the M until the monitor retakes it, unless
 * the goroutine's last call blocked: then it is handed off at once. */
#ifndef GORT_SCHED_GOROUTINE_SYSCALL_H
#define GORT_SCHED_GOROUTINE_SYSCALL_H

#include "sched/state/sched.h"

/* The body of gort_syscall_enter, which is in assembly so that `frame` has its caller's
 * registers. */
void gort__syscall_announce(struct switch_frame *frame, void *unused);

/* Inside the runtime: ends the announcement, however deep. Any call that may park does so. */
void gort__syscall_end(struct m *m);

#endif
