/* kernel.h: the table of simulated descriptors, and the poller for them. */
#ifndef GORT_SIM_KERNEL_H
#define GORT_SIM_KERNEL_H

#include "sim.h"

/* On the loop's stack: wakes whoever waits for a socket that has changed. */
void gort__sim_kernel_poll(void);
/* Forgets every descriptor, the core's record of it included. */
void gort__sim_kernel_end(void);

/* What the core calls in place of libc's. See prelude.h. */
long gort__sim_syscall(long number, ...);
int gort__sim_close(int fd);

#endif
