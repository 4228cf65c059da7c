/* task.h: tasks, for the loops that are built on them. Outside the runtime. */
#ifndef GORT_PARALLEL_TASK_H
#define GORT_PARALLEL_TASK_H

#include <gort.h>

/* gort_task_fork, but where that would have to make the call at once, this returns false. */
bool gort__task_offer(gort_task *task, gort_fn fn, void *arg, const void *site);

/* gort_task_join, but a call that has not begun is never made. */
void gort__task_withdraw(gort_task *task);

#endif
