/* detached.h: goroutines that run without a P, because they keep blocking.
 *
 * Taking a P from a blocked thread costs the monitor tens of microseconds, so a goroutine that
 * makes one short call after another must not get it back each time. It stays detached until it
 * has to park, or has used a slice of CPU time. Then it queues for a P like any long goroutine, and
 * if it is still blocking gives that P straight back.
 *
 * Hundreds of such threads would keep the Ps' own off the CPUs. So they share a budget, whose size
 * policy/supply.h decides. Each tick of the kernel that finds one running stands for a
 * tick's worth of CPU time. If the budget cannot cover that, the thread sleeps in sched.throttled
 * until the monitor lets it go on, first in, first out. */
#ifndef GORT_SCHED_PROC_DETACHED_H
#define GORT_SCHED_PROC_DETACHED_H

#include "sched/state/sched.h"

/* On m's thread, when the kernel's tick has found it running: waits for the budget to cover that
 * tick. Returns false if its slice is over, so that it must have a P. Notes in the G whether it has
 * blocked since the tick before. */
bool gort__detached_pay(struct m *m);

/* For the monitor: whether any thread was being held back at its last pass. */
bool gort__detached_are_throttled(void);
/* For the monitor, at each pass, which has begun so much later than it meant to. Returns when to
 * call again, or NEVER if nobody is throttled. */
int64_t gort__detached_release(int64_t now, int64_t lateness);

#endif
