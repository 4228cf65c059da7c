/* tie.h: the calls by which a running goroutine ties itself to its thread. */
#ifndef GORT_SCHED_GOROUTINE_TIE_H
#define GORT_SCHED_GOROUTINE_TIE_H

#include <stdbool.h>

/* For any thread, after it has taken or released a pthread lock that knows its owner. */
void gort__tie_count_lock(bool is_taken);

#endif
