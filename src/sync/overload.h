/* overload.h: bringing an overload to the lock whose deadline is there to shed it.
 *
 * Jobs that compute under a lock, and end within their turn, never meet at it: each P runs one at a
 * time. The excess then waits for a P, where no deadline sees it. So once a P is seen to spend most
 * of its time in such jobs, a caller that has a deadline yields when it has taken the lock, for up
 * to the length of a job. Those behind it run as far as the lock and wait there, until they are
 * served or their time is up.
 *
 * A short hold never yields, since that would make a queue where there need be none. */
#ifndef GORT_SYNC_OVERLOAD_H
#define GORT_SYNC_OVERLOAD_H

#include "sched/state/m.h"

/* The lock whose hold the thread is timing. It is only a name. */
extern INTERNAL THREAD_LOCAL const void *gort__timed_lock;

/* Outside the runtime, for a caller that has taken a lock without waiting, and would have waited
 * until `deadline` or the end of its context. It may yield. */
void gort__job_begin(const void *lock, int64_t deadline);

void gort__job_end_timed(void);

/* Comes with each release of such a lock. */
ALWAYS_INLINE void gort__job_end(const void *lock) {
    const void *timed;
    GORT_ARCH_READ_TLS(timed, gort__timed_lock);
    if (unlikely(timed == lock)) {
        gort__job_end_timed();
    }
}

#endif
