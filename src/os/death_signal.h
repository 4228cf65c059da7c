/* death_signal.h: having the kernel send SIGTERM to a process group once this process has gone.
 *
 * When one end of a pipe is closed, the other signals its owner if it has O_ASYNC. So this process
 * holds both ends, with the group as their owner. That works after SIGKILL. Unlike PR_SET_PDEATHSIG
 * it depends on no thread, reaches a whole group, and can be called off. But the kernel does not
 * say why the pipe was closed: _exit and exec have the same effect. */
#ifndef GORT_OS_DEATH_SIGNAL_H
#define GORT_OS_DEATH_SIGNAL_H

#include <sys/types.h>

/* Zeros mean that it is not armed. */
struct os_death_signal {
    int ends[2];
};

/* It stays unarmed if there are no two descriptors to be had. Both are async-signal-safe. */
void gort__os_death_signal_arm(struct os_death_signal *death, pid_t group);
void gort__os_death_signal_disarm(struct os_death_signal *death);

#endif
