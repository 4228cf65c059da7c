/* report.h: what a failing run tells its user. */
#ifndef GORT_SIM_REPORT_H
#define GORT_SIM_REPORT_H

#include <stdbool.h>

/* Writes the verdict, the way to replay it, the history, the last steps and the goroutines to
 * standard error. They are those of a simpler run, if shrinking finds one. */
void gort__sim_report_failure(void);
/* For a process that is ending in the middle of a run: the same without the goroutines, at most
 * once. It may be called in a signal handler. */
void gort__sim_report_ending(const char *why, bool may_shrink);
/* Returns 0, or the error from writing. */
int gort__sim_report_goroutines(int fd);

#endif
