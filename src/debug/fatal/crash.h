/* crash.h: the handlers for faults and SIGQUIT.
 *
 * An overflow or a stray access to a packed stack is always ours to report. Any other signal goes
 * to the handler that the host had. If it had none, the signal ends the process as it would have,
 * after a report if those are wanted. */
#ifndef GORT_DEBUG_FATAL_CRASH_H
#define GORT_DEBUG_FATAL_CRASH_H

void gort__crash_start(void);
void gort__crash_stop(void);
/* In the monitor's tick. */
void gort__crash_tick(void);

#endif
