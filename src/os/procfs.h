/* procfs.h: reading /proc with neither stdio nor malloc, so in a signal handler too. */
#ifndef GORT_OS_PROCFS_H
#define GORT_OS_PROCFS_H

#include <stdbool.h>
#include <sys/types.h>

/* Visits each entry of a directory that has a number for its name. `directory` is the descriptor
 * through which it is being read. Returns 0, or an error. */
int gort__os_each_number(const char *path, void (*visit)(int number, int directory, void *arg),
                         void *arg);

/* The id that the newest process or thread of this PID namespace was given, or an error. */
pid_t gort__os_last_process_id(void);

/* Whether a process is a zombie. It returns false if it cannot tell. */
bool gort__os_process_is_zombie(pid_t pid);

#endif
