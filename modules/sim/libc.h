/* libc.h: the program's own clocks, sleeps and random numbers. */
#ifndef GORT_SIM_LIBC_H
#define GORT_SIM_LIBC_H

#include "sim.h"

void gort__sim_libc_begin(void);

/* The monotonic clock of the machine, whoever asks. */
int64_t gort__sim_real_now(void);

/* The virtual time for a deadline that was worked out from a clock of libc's. */
int64_t gort__sim_deadline_of(clockid_t clock, const struct timespec *time);

/* What the core calls in place of libc's. See prelude.h. */
int gort__sim_clock_gettime(clockid_t clock, struct timespec *time);

#endif
