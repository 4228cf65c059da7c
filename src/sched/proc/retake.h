/* retake.h: taking a P from a thread that is outside the runtime, without its help. enter.h has the
 * protocol. The goroutine runs on without a P, until it next needs one. */
#ifndef GORT_SCHED_PROC_RETAKE_H
#define GORT_SCHED_PROC_RETAKE_H

#include "sched/policy/verdict.h"
#include "sched/state/sched.h"

void gort__retakes_start(void);
/* Whether the kernel has no process-wide barrier, so that each M must have M_FENCE. */
bool gort__retakes_need_fences(void);

/* A fence in every thread, for those that began something before fences were needed. */
void gort__barrier(void);

struct retake {
    struct p *p;
    uint64_t switches;  /* p is wanted only if it is still at this switch */
    enum action action; /* what becomes of its goroutine */
    struct m *from;     /* the outcome: its M, or NULL if it could not be taken */
};

enum { MOST_RETAKES = 64 };

/* For the holder of the right to stop the world. Takes each P whose M is outside the runtime, with
 * one barrier for them all. The caller then owns those, in state P_RUNNING. */
void gort__retake(struct retake *retakes, size_t count);

/* For the owner of m's P: parts the two as a retake would. */
struct p *gort__m_lose_p(struct m *m);

#endif
