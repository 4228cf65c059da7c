/* stand_in.h: handlers that stand in for the default action of the signals that end a process,
 * while there is something to be done first (death.h). The process still ends, by the same signal.
 *
 * A signal that the program handles or ignores is left alone, and so is every signal of a PID
 * namespace's first process, on which the default actions have no effect. */
#ifndef GORT_OS_STAND_IN_H
#define GORT_OS_STAND_IN_H

#include <signal.h>
#include <stdbool.h>

/* A signal whose action cannot be read counts as ignored. */
struct sigaction gort__os_action_of(int signo);

/* They are in place while there have been more holds than releases. Each of these takes a lock. */
void gort__os_stand_ins_hold(void);
void gort__os_stand_ins_release(void);
/* For when a signal may have its default action again. */
void gort__os_stand_ins_renew(void);

bool gort__os_is_stand_in(const struct sigaction *action);

#endif
