/* supply.h: the supply of threads, and the CPU time of those that run without a P. */
#ifndef GORT_SCHED_POLICY_SUPPLY_H
#define GORT_SCHED_POLICY_SUPPLY_H

#include "sched/policy/lane.h"

/* ---- Goroutines that block ---- */

/* One whose last turn ended by blocking is likely to block again. So when it announces a call it
 * gives up its P without waiting to be noticed; and if it has been found blocking unannounced, it
 * does not keep a P that it is given in mid-turn. */
static inline bool gort__gives_up_p(turn_record turns) {
    return gort__turns_blocked(turns);
}

/* Whether an announced call that its goroutine made without a P counts as blocking. */
static inline bool gort__call_blocked(int64_t length) {
    return length >= WORTH_A_HAND_OFF;
}

/* Whether the goroutine then goes on without one, as it would after a call that it had not
 * announced. Waiting for a P after each call would take longer than the turns in between. */
static inline bool gort__goes_on_detached(turn_record turns, bool blocked, bool was_detached) {
    return gort__turns_class(turns) <= LONGEST_DETACHED_CLASS &&
           (was_detached || (blocked && gort__turns_blocked(turns)));
}

/* What the detached goroutines may use between them, in quarters of a CPU: the CPUs that the Ps
 * leave free, up to one and a half for each P in all. It is at least a quarter of what the Ps could
 * use, and no more than that while the monitor is kept waiting for a CPU. */
static inline int64_t gort__detached_allowance(int64_t procs, int64_t busy, int64_t cpus,
                                               int64_t monitor_lateness) {
    int64_t free = gort__earlier(6 * procs, 4 * cpus) - 4 * busy;
    int64_t least = gort__earlier(procs, cpus);
    return free > least && monitor_lateness < LATE_MONITOR ? free : least;
}

/* ---- The reserve (proc/threads.h) ---- */

/* How many of the most Ms that there may be start no ordinary goroutine. */
static inline int gort__thread_reserve_for(int most_ms) {
    return most_ms >= 8 ? 2 : most_ms >= 3 ? 1 : 0;
}

/* Whether one more of those left is lent, when no goroutine has been able to start for so long. A
 * program may need every thread, but once the last is gone nothing can free the others. */
static inline bool gort__is_lent(int left, int64_t waited, bool event_may_come) {
    return left > 0 && waited >= (left > 1 ? 1 : event_may_come ? 8 : 2) * LENDING_DELAY;
}

#endif
