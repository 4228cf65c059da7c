/* retake.h: taking a P from a thread that is outside the runtime, without its help. enter.h has the
 * protocol. The goroutine runs on without a P, until it next needs one. */
#ifndef GORT_SCHED_PROC_RETAKE_H
#define GORT_SCHED_PROC_RETAKE_H

#include "sched/state/sched.h"

void gort__retakes_start(void);
/* Whether the kernel has no process-wide barrier, so that each M must have M_FENCE. */
bool gort__retakes_need_fences(void);

/* For the holder of the right to stop the world. Takes p if its M is outside the runtime and it is
 * still at this switch. On success the caller owns p, in state P_RUNNING. See detached.h for the
 * last argument. */
bool gort__retake(struct p *p, uint64_t switches, bool detaches);

/* For the owner of m's P: parts the two as a retake would. */
struct p *gort__m_lose_p(struct m *m);

#endif
