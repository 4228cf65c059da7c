/* sched.h: libc's, without the calls that change a thread and those that it will create. */
#ifndef GORT_PTHREAD_SCHED_H
#define GORT_PTHREAD_SCHED_H
#pragma GCC system_header
#include_next <sched.h>

#define sched_setparam GORT__NO_SCHEDULING sched_setparam
#define sched_setscheduler GORT__NO_SCHEDULING sched_setscheduler
#define sched_setaffinity GORT__NO_SCHEDULING sched_setaffinity
#define setns(fd, type) (GORT__NO_NAMESPACES 0)
#define unshare(flags) (GORT__NO_NAMESPACES 0)

#endif
