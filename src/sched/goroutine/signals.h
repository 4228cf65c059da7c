/* signals.h: the signal that stops a goroutine which reaches no check.
 *
 * It comes from a timer on the thread's CPU clock, which the kernel looks at only as the thread
 * returns to user code, so it interrupts no system call. Armed, the timer fires on every tick until
 * the thread itself disarms it: a handler that finds the moment wrong just waits for the next. */
#ifndef GORT_SCHED_GOROUTINE_SIGNALS_H
#define GORT_SCHED_GOROUTINE_SIGNALS_H

#include "sched/state/sched.h"

void gort__signals_start(void);
void gort__signals_stop(void);

/* After setting M_PREEMPT or M_NO_P. Returns false if no signal will come. */
bool gort__signals_arm(struct m *m);
/* For stopping the world. The first, after setting M_FREEZE, arms the timer even where preemption
 * is off. The second sends a signal at once, even into a system call, and returns false at
 * RLIMIT_SIGPENDING. */
bool gort__signals_arm_to_stop(struct m *m);
bool gort__signals_send(struct m *m);
/* The same for any thread, to cancel its call. Returns whether it was sent. */
bool gort__signals_send_to(int thread_id);

/* The CPU profile's timers send the same signal to any thread, tagged with this variable's address,
 * and the handler then calls it. The number is 0 while the handler is not ours. */
extern INTERNAL void (*_Atomic gort__sampler)(const siginfo_t *info, const ucontext_t *context);
int gort__signals_number(void);

/* On m's own thread. */
void gort__signals_disarm(struct m *m);
void gort__signals_forget(struct m *m);

#endif
