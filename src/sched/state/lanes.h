/* lanes.h: the kinds of runnable goroutine, and a P's account of the time that each has had.
 * loop/tick.c is the policy that uses it. */
#ifndef GORT_SCHED_STATE_LANES_H
#define GORT_SCHED_STATE_LANES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/options.h"
#include "os/clock.h"

/* In the order that breaks a tie. */
enum lane {
    LANE_READY,    /* woken, or has yielded: a P's ring, and GLOBAL_READY behind it */
    LANE_LOCKED,   /* the same, but locked to a thread */
    LANE_CALLBACK, /* a hook or a timer's function that has not started */
    LANE_NEW,      /* has just been spawned on this P. The one lane that is newest first */
    LANE_BACKLOG,  /* not started either: left over from a LANE_NEW, or spawned without a P */
    LANE_HEAVY,    /* woken, or has yielded, and its last turn was a long one */
    LANE_LONG,     /* was stopped at the end of a slice */
    LANE_NONE,
};

#define LANE_BIT(lane) (1U << (lane))

/* A goroutine whose turn lasts this long waits in LANE_HEAVY for its next. It is well above a turn
 * that serves a request, and makes the global lock that this lane needs cheap beside the turn. */
#define HEAVY_TURN (250 * MICROSECOND)

/* The P's owner's. The monitor reads the atomic fields. */
struct lanes {
    unsigned open;     /* the LANE_BITs that pick.h may take from until the next tick */
    enum lane current; /* whose time is running */
    int64_t charged_at;
    int64_t used[LANE_NONE + 1];

    /* What has happened since the last tick. */
    uint64_t first_switch; /* of the first turn, which began at charged_at */
    bool yielded_alone;    /* a goroutine has yielded with nobody behind it in its lane */
    bool took_thread;      /* one has been stopped in place */

    /* tick.c's own. */
    bool next_inherited;  /* runq.next was left in place at the last tick */
    bool in_branch;       /* children of the last G to start from the backlog are yet to start */
    int64_t branch_base;  /* newq.tail before that G started */
    int64_t newest_first; /* how long LANE_NEW has run since its leftovers were moved */
    int64_t buried_below; /* the least that newq.tail has been in that time */
    uint64_t spawns_seen; /* the P's count, when LANE_NEW last ran */
    uint64_t round_end;   /* where in the ring the Gs from GLOBAL_READY end */
    uint32_t neighbour;
    uint32_t spacing[LANE_NONE + 1]; /* switches from one tick to the next */

    _Atomic bool holds_reserve; /* its M starts nothing but callbacks (threads.h) */
    _Atomic uint64_t ticks, backlog_turns;
};

/* Charges the current lane up to `now`, and goes on to `next`. Returns the charge. No turn takes
 * two slices unless the process was stopped or nobody was waiting. */
static inline int64_t gort__lanes_change(struct lanes *lanes, enum lane next, int64_t now) {
    int64_t charge = gort__earlier(now - lanes->charged_at, 2 * gort__options.slice_ns);
    lanes->used[lanes->current] += charge;
    lanes->charged_at = now;
    lanes->current = next;
    return charge;
}

#endif
