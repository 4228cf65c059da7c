/* stall.h: how the monitor deals with a P whose goroutine has not switched since its last pass. */
#ifndef GORT_SCHED_MONITOR_STALL_H
#define GORT_SCHED_MONITOR_STALL_H

#include "sched/state/sched.h"

struct stall_report {
    bool handed_off; /* it has taken a P from a thread */
    bool look_again; /* a retake has failed, or work waits behind a call that may be a short one */
    int64_t due;     /* when a goroutine will have had its time, or NEVER */
};

/* Takes Ps from blocked or starved threads, and asks goroutines to make way. Neither is done unless
 * work waits, except that a P is taken from a long call anyway, so that the monitor can go to
 * sleep. */
struct stall_report gort__relieve_stalls(int64_t now);

#endif
