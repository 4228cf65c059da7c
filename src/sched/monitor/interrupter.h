/* interrupter.h: the monitor's part in gort_call_cancellable (goroutine/interruptible.h).
 *
 * It falls to the monitor because that needs neither a P nor a spare thread. At the thread limit, a
 * cancellation may be the only thing that can free one. */
#ifndef GORT_SCHED_MONITOR_INTERRUPTER_H
#define GORT_SCHED_MONITOR_INTERRUPTER_H

#include "sched/goroutine/interruptible.h"
#include "sched/state/service.h"

/* Inside the runtime, on any thread: from now on each wait of that thread's is to fail. */
void gort__interrupter_add(struct interruptible *call);

/* Inside the runtime, on its own thread. Afterwards no signal is on its way, and none will be. */
void gort__interrupter_remove(struct interruptible *call);

extern INTERNAL const struct service gort__interrupter_service;

#endif
