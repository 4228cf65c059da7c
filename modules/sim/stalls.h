/* stalls.h: under GORT_SIM_STALLS, time passes while a goroutine could run. */
#ifndef GORT_SIM_STALLS_H
#define GORT_SIM_STALLS_H

#include "tasks.h"

void gort__sim_stalls_begin(void);
/* At the start of each turn. Returns true if the task has stalled instead of taking it. */
bool gort__sim_stalls(struct task *task);

#endif
