/* threads.h: every modelled thread that has been made. */
#ifndef SCALE_THREADS_H
#define SCALE_THREADS_H

#include "cpus.h"

extern struct thread threads[MAX_THREADS];

/* Makes the process's first thread a modelled one. */
void adopt_first_thread(void);

struct thread *thread_by_id(long tid);

#endif
