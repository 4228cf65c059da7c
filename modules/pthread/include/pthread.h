/* pthread.h: libc's, with gort-pthread's clean-up handlers and without what it cannot map. */
#ifndef GORT_PTHREAD_PTHREAD_H
#define GORT_PTHREAD_PTHREAD_H
#pragma GCC system_header
#include_next <pthread.h>

#include "gort-pthread-cleanup.h"

#undef pthread_cleanup_push
#undef pthread_cleanup_pop
#define pthread_cleanup_push(routine, argument)    \
    do {                                           \
        struct gort_pthread_cleanup gort__cleanup; \
        gort_pthread_cleanup_push(&gort__cleanup, (routine), (argument));
#define pthread_cleanup_pop(execute)                     \
    gort_pthread_cleanup_pop(&gort__cleanup, (execute)); \
    }                                                    \
    while (0)

#ifdef pthread_cleanup_push_defer_np
#undef pthread_cleanup_push_defer_np
#undef pthread_cleanup_pop_restore_np
#define pthread_cleanup_push_defer_np pthread_cleanup_push
#define pthread_cleanup_pop_restore_np pthread_cleanup_pop
#endif

/* glibc gives these their symbols itself. */
#ifdef __USE_GNU
#undef pthread_yield
#undef pthread_mutex_consistent_np
#define pthread_yield sched_yield
#define pthread_mutex_consistent_np pthread_mutex_consistent
#endif

#undef PTHREAD_PROCESS_SHARED
#undef PTHREAD_EXPLICIT_SCHED
#undef PTHREAD_PRIO_PROTECT
#define PTHREAD_PROCESS_SHARED GORT__NO_SHARING 1
#define PTHREAD_EXPLICIT_SCHED GORT__NO_SCHEDULING 1
#define PTHREAD_PRIO_PROTECT GORT__NO_SCHEDULING 2

#define pthread_cancel GORT__NO_CANCELLING pthread_cancel
#define pthread_gettid_np GORT__NO_TARGETS pthread_gettid_np
#define pthread_attr_setsigmask_np GORT__NO_TARGETS pthread_attr_setsigmask_np

#define pthread_getschedparam GORT__NO_SCHEDULING pthread_getschedparam
#define pthread_setschedparam GORT__NO_SCHEDULING pthread_setschedparam
#define pthread_setschedprio GORT__NO_SCHEDULING pthread_setschedprio
#define pthread_getaffinity_np GORT__NO_SCHEDULING pthread_getaffinity_np
#define pthread_setaffinity_np GORT__NO_SCHEDULING pthread_setaffinity_np
#define pthread_attr_setaffinity_np GORT__NO_SCHEDULING pthread_attr_setaffinity_np
#define pthread_getcpuclockid GORT__NO_SCHEDULING pthread_getcpuclockid
#define pthread_mutex_getprioceiling GORT__NO_SCHEDULING pthread_mutex_getprioceiling
#define pthread_mutex_setprioceiling GORT__NO_SCHEDULING pthread_mutex_setprioceiling

#define pthread_attr_setstack GORT__NO_STACKS pthread_attr_setstack
#define pthread_attr_setstackaddr GORT__NO_STACKS pthread_attr_setstackaddr
#define pthread_getattr_np GORT__NO_STACKS pthread_getattr_np
#define pthread_setattr_default_np GORT__NO_STACKS pthread_setattr_default_np

#endif
