/* signals.h: gort_signal_notify for signals that a goroutine raises, which arrive at a known step.
 */
#ifndef GORT_SIM_SIGNALS_H
#define GORT_SIM_SIGNALS_H

/* On the loop's stack: sends those that have been raised. */
void gort__sim_signals_relay(void);
/* Ends the subscriptions that the run has left. */
void gort__sim_signals_end(void);

#endif
