/* discard.h: goroutines that vanish where they stand. */
#ifndef GORT_SIM_DISCARD_H
#define GORT_SIM_DISCARD_H

/* For a goroutine of another host. */
void gort__sim_discard_host(int host);
/* For the end of a run. */
void gort__sim_discard_all(void);

#endif
