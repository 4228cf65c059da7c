/* tasks.h: the goroutines of a run. Each turn is a switch from the loop to one of them and back. */
#ifndef GORT_SIM_TASKS_H
#define GORT_SIM_TASKS_H

#include "clock.h"

struct task_counts {
    uint64_t live, spawns, switches;
};

extern INTERNAL struct task_counts gort__sim_tasks;

/* Between these two, the calling thread is the loop. */
void gort__sim_tasks_adopt_thread(void);
void gort__sim_tasks_release_thread(void);

/* Starts goroutine 1. Returns 0 or -ENOMEM. */
int gort__sim_tasks_begin(gort_fn test, void *arg);
/* Discards the goroutines that are left. */
void gort__sim_tasks_end(void);

uint64_t gort__sim_tasks_in_state(enum g_state state);

/* For a goroutine: lets the others go first, or gives up its turn for good. */
void gort__sim_yield(void);
NORETURN void gort__sim_abandon(void);

#endif
