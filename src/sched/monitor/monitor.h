/* monitor.h: the thread that keeps any goroutine from stalling the others. It has no P. */
#ifndef GORT_SCHED_MONITOR_MONITOR_H
#define GORT_SCHED_MONITOR_MONITOR_H

/* The thread's function. It returns once sched.exiting is set. */
void *gort__monitor(void *unused);

#endif
