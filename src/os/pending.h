/* pending.h: signals that stay pending because every thread blocks them. */
#ifndef GORT_OS_PENDING_H
#define GORT_OS_PENDING_H

#include <signal.h>
#include <stdbool.h>

/* Whether the calling thread blocks it. */
bool gort__os_signal_is_blocked(int signo);
/* Removes one of these that is pending, and returns it; or returns 0. */
int gort__os_pending_take(const sigset_t *signals);
/* Returns a descriptor that is readable while one of these is pending, or an error. */
int gort__os_pending_open(const sigset_t *signals);

#endif
