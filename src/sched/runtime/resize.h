/* resize.h: the number of Ps. */
#ifndef GORT_SCHED_RUNTIME_RESIZE_H
#define GORT_SCHED_RUNTIME_RESIZE_H

/* Makes the first Ps, all idle. */
void gort__procs_start(int count);

#endif
