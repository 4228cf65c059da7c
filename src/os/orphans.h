/* orphans.h: the duty of a PID namespace's first process, to reap those that have lost their
 * parent.
 *
 * The kernel does not say which children are orphans, and the status of any other is the program's
 * to collect. But a child of this process's own either shares its session or leads one. So one that
 * is a mere member of another session is an orphan, as is nearly all that gort's children leave. */
#ifndef GORT_OS_ORPHANS_H
#define GORT_OS_ORPHANS_H

#include <stdbool.h>

/* Reaps those that have ended, unless this is not the first process or the program listens for
 * SIGCHLD itself. Returns whether there may be more later. It does not allocate. */
bool gort__os_orphans_reap(void);

#endif
