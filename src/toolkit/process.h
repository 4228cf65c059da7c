/* process.h: the steps of ending a child process, between which gort_run goes on reading. */
#ifndef GORT_TOOLKIT_PROCESS_H
#define GORT_TOOLKIT_PROCESS_H

#include <gort.h>

/* Sends SIGTERM. Returns the end of the grace. */
gort_time gort__process_ask_to_end(gort_process *p);

/* [parks] Waits until then for the program, kills what is left, and returns as gort_process_wait
 * does. It ignores the context. */
int gort__process_force_to_end(gort_process *p, int *status, gort_time end_of_grace);

#endif
