/* children.h: the programs that gort has started and not yet freed, and their end if this process
 * meets its own.
 *
 * Each leads a session, which is how all that it started can be told from other processes. In a
 * mere group it would be stopped for ever by asking the terminal for a password. So the terminal's
 * signals do not reach it, and there are two ways in which it follows this process:
 *
 * - Whoever ends the process abnormally calls gort__os_children_end(). That ends whole sessions,
 *   with their grace. It is certain of the cause, but needs code to run.
 * - While a child is tied, the kernel signals its group however the process goes (death_signal.h).
 *   That cannot tell SIGKILL from _exit or exec, so only a child that is being waited for is tied.
 *
 * A process that watched this one all along could do both. But a fork of it would keep a copy of
 * its memory, and one that shared the memory would die with it when memory ran out, and stay root
 * after a setuid. */
#ifndef GORT_OS_CHILDREN_H
#define GORT_OS_CHILDREN_H

#include <stdbool.h>
#include <stdint.h>

#include "os/death_signal.h"
#include "os/spawn.h"

struct os_child {
    int64_t grace;
    pid_t pid;
    int pidfd; /* or negative. The caller closes it, once the child has been forgotten. */

    /* Under the lock of the list. */
    struct os_child *next, **place;
    struct os_death_signal death;
    int tie_count;
    bool ends_at_exit;
    bool is_to_end; /* for gort__os_children_end() */
};

/* `child` is zeros but for its grace. Returns 0, or an error of gort__os_spawn(). */
int gort__os_child_start(struct os_child *child, const struct os_program *program);
/* Reaps it if it has ended. */
void gort__os_child_forget(struct os_child *child);

/* Returns 0 if it has ended, -EAGAIN if not, or -ECHILD if somebody else has reaped it and the
 * kernel has not kept its status. It is not reaped here, so that its id stays its own. */
int gort__os_child_look(const struct os_child *child, int *status);
/* Whether its id still names nothing but it, its group and its session. */
bool gort__os_child_has_id(const struct os_child *child);

/* These nest. A call of `exit` unties it, unless some tie was made `even_at_exit`. */
void gort__os_child_tie(struct os_child *child, bool even_at_exit);
void gort__os_child_untie(struct os_child *child);

/* For a process that is about to end abnormally. Once it has, each session gets SIGTERM, and
 * SIGKILL after its grace. No child is started or forgotten from now on. It is async-signal-safe.
 */
void gort__os_children_end(void);

#endif
