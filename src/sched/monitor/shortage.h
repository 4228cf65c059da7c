/* shortage.h: what the monitor does when goroutines wait for a thread (threads.h). */
#ifndef GORT_SCHED_MONITOR_SHORTAGE_H
#define GORT_SCHED_MONITOR_SHORTAGE_H

#include "sched/state/sched.h"

/* Ready when zeroed. */
struct shortage {
    uint64_t progress;  /* a count that moves when what waits is being served */
    int64_t since;      /* when it last moved, or 0 if nothing waits */
    int64_t last_short; /* when threads were last other than plentiful */
    bool warned;        /* since then */
};

/* At each pass: lends out the reserve if need be, and reports a long wait. */
void gort__shortage_review(struct shortage *shortage, int64_t now);

/* Whether goroutines wait for a thread, at the limit, while each is locked to a parked G. */
bool gort__every_thread_is_locked(void);

#endif
