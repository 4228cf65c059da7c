/* prelude.h: where the simulation meets the core, which is compiled for it with this file in front.
 *
 * Channels, locks, contexts, timers and descriptors are the core's own code. The scheduler beneath
 * them is linked but never runs: goroutines have an M and no P, which sends every wake-up through
 * a function. Each definition that the core marks with SIM_REPLACES is weak in this build, and one
 * in this folder takes its place. The build fails unless the two sets are the same.
 *
 * Every file of this folder but calls.c includes it first. To them, as to the core, gort_NAME is
 * the function itself, whose symbol is gort__real_NAME, and not the step that the program calls. */
#ifndef GORT_SIM_PRELUDE_H
#define GORT_SIM_PRELUDE_H

#ifdef __ASSEMBLER__
/* The one replaced function that is in assembly. */
#define gort_syscall_enter gort__unused_syscall_enter
#else

#define SIM_PRAGMA(text) _Pragma(#text)
#define BY_HAND(name) SIM_PRAGMA(redefine_extname gort_##name gort__real_##name)
#define FUNCTION(kind, result, name, ...) BY_HAND(name)
#define PROCEDURE(kind, name, ...) BY_HAND(name)
#define UNSEEN(result, name, ...) BY_HAND(name)
#include "every_call.h"
#undef BY_HAND
#undef FUNCTION
#undef PROCEDURE
#undef UNSEEN

#ifdef GORT_SIM_CORE
#define SIM_REPLACES __attribute__((weak))

/* What the core asks of libc goes to kernel.c, libc.c and watchdog.c. */
#pragma redefine_extname syscall gort__sim_syscall
#pragma redefine_extname close gort__sim_close
#pragma redefine_extname clock_gettime gort__sim_clock_gettime
#pragma redefine_extname pthread_atfork gort__sim_atfork
#pragma redefine_extname _exit gort__sim_exit
#endif
#endif
#endif
