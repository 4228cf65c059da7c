/* affinity.h: changing the CPUs of gort's threads, and leaving no trace.
 *
 * Since Linux 6.2 the kernel remembers the mask that a thread asked for, and keeps the thread and
 * its children within it when the cpuset grows. What was asked for cannot be read back. So a mask
 * that is the whole of the cpuset is given back by asking for every CPU there could be.
 *
 * With more than CPU_SETSIZE CPUs no mask can be read, and nothing is changed. */
#ifndef GORT_OS_AFFINITY_H
#define GORT_OS_AFFINITY_H

#include <sched.h>
#include <stdbool.h>

/* What a thread was last given. It may start as zeros. */
struct os_affinity {
    cpu_set_t cpus;
    bool is_narrow; /* the cpuset had more */
};

/* `thread_id` may be 0, for the caller. */
bool gort__os_affinity_get(int thread_id, cpu_set_t *cpus);
/* Gives the caller these CPUs, and any that join the cpuset if these are all of it. */
void gort__os_affinity_take(struct os_affinity *own, const cpu_set_t *cpus);

/* Names a thread that nothing in the process pins, whose CPUs are therefore those that the
 * container and the operator allow at any moment; or 0 for none. */
void gort__os_affinity_set_model(int thread_id);

/* Confines a sleeping thread to the caller's CPU, and returns whether it did. A thread that the
 * program has pinned is left alone. */
bool gort__os_thread_confine(int thread_id, const struct os_affinity *its);
/* On that thread, to undo it: takes the CPUs that the model has now. */
void gort__os_thread_unconfine(struct os_affinity *own);

#endif
