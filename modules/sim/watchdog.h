/* watchdog.h: whatever ends or freezes the process in the middle of a run still names its seed. */
#ifndef GORT_SIM_WATCHDOG_H
#define GORT_SIM_WATCHDOG_H

#include "sim.h"

/* On the thread that is to run the goroutines. Returns 0, -ENOMEM or -EAGAIN. */
int gort__sim_watchdog_start(int64_t patience);
void gort__sim_watchdog_stop(void);

/* What the core calls in place of libc's. See prelude.h. */
int gort__sim_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));
NORETURN void gort__sim_exit(int status);

#endif
