/* preempt.h: a goroutine's side of making way, when its slice is over or its P has been retaken. */
#ifndef GORT_SCHED_GOROUTINE_PREEMPT_H
#define GORT_SCHED_GOROUTINE_PREEMPT_H

#include "sched/state/sched.h"

/* Whether m's G has been asked to stop, rather than an earlier one, or has no P. */
static inline bool gort__must_make_way(const struct m *m) {
    unsigned attention = atomic_load(&m->attention);
    const struct p *p = load_relaxed(&m->p);
    return (attention & M_NO_P) || ((attention & M_PREEMPT) && p &&
                                    load_relaxed(&p->switches) == load_relaxed(&m->preempt_at));
}

/* For an M whose G has stopped: forgets what was asked of that G. */
void gort__drop_requests(struct m *m);

/* Both are called inside the runtime, and return with a P unless the G stays detached. */

/* At a call that may park: the G goes to a queue, and leaves its thread to others. */
void gort__make_way(struct g *self);
/* Anywhere: the G keeps its thread, which sleeps, and the P goes to another. If there is no other
 * thread yet, it returns at once, and the request stands. */
void gort__make_way_in_place(struct m *m);

#endif
