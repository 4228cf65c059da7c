/* creator.h: making and joining the threads. */
#ifndef GORT_SCHED_RUNTIME_CREATOR_H
#define GORT_SCHED_RUNTIME_CREATOR_H

#include "sched/state/sched.h"
#include "sched/state/start.h"

/* Makes the caller M0, which then calls gort__schedule(). Returns NULL if memory is short. */
struct m *gort__threads_adopt_main(void);
/* Ends and joins every thread. */
void gort__threads_stop(void);

#endif
