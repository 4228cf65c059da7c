/* inherit.h: what gort's threads take from the process, rather than from whichever thread happens
 * to start them. Linux keeps all of this for each thread. As for ps and taskset, the process's is
 * that of its first thread. */
#ifndef GORT_OS_INHERIT_H
#define GORT_OS_INHERIT_H

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

/* Zeros change nothing. */
struct os_heritage {
    bool has_cpus, has_policy, has_niceness;
    int policy, niceness;
    cpu_set_t cpus;
};

/* Notes where the process differs from the calling thread, for a thread that it is to start. */
void gort__os_heritage_read(struct os_heritage *heritage);
/* On that thread. */
void gort__os_heritage_take(const struct os_heritage *heritage);
/* Whether some thread, since the last call, was not allowed to raise its priority that far. */
bool gort__os_priority_was_refused(void);

/* The signals that the process blocks. Another thread than the first may wait a moment here. */
void gort__os_process_signal_mask(sigset_t *mask);

#endif
