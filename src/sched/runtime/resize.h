/* resize.h: the number of Ps. */
#ifndef GORT_SCHED_RUNTIME_RESIZE_H
#define GORT_SCHED_RUNTIME_RESIZE_H

#include "sched/state/g.h"

/* Makes the first Ps, all idle. */
void gort__procs_start(int count);
/* Once every thread has gone: frees them. */
void gort__procs_stop(void);
/* For the holder of the right to stop the world (world.h). Returns false if memory is short. */
bool gort__procs_resize(struct g *self, int count);

#endif
