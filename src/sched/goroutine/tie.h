/* tie.h: the calls by which a running goroutine ties itself to its thread. */
#ifndef GORT_SCHED_GOROUTINE_TIE_H
#define GORT_SCHED_GOROUTINE_TIE_H

#include "sched/state/m.h"

/* How many pthread locks that know their owner the caller holds. Any thread may call both, and a
 * plain one always has 0. A count below 0 is taken as 0: the lock was taken by code that was linked
 * without gort's flags. */
static inline int64_t gort__owned_locks(void) {
    const struct m *m = gort__current_m();
    return m ? m->keeping.owned_locks : 0;
}

void gort__set_owned_locks(int64_t count);

#endif
