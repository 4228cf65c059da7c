/* lane.h: which lane a runnable goroutine joins.
 *
 * In one queue, a heartbeat would wait for a turn of each of 300 busy workers. So goroutines are
 * sorted into lanes by why they became runnable and by how long their turns are, and share.h gives
 * each lane an equal part of the time. Every P has a set of lanes for each priority.
 *
 * Like the rest of this folder, it takes no lock, reads no clock and makes no system call. It
 * decides from its arguments, and the layers above carry the decision out. */
#ifndef GORT_SCHED_POLICY_LANE_H
#define GORT_SCHED_POLICY_LANE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "sched/policy/numbers.h"

enum priority { PRIORITY_BACKGROUND, PRIORITY_NORMAL, PRIORITY_URGENT, PRIORITY_COUNT };

/* Turns below SHORT_TURN are of class 0, and those of 2 ms or more are of the last. */
enum { LENGTH_CLASSES = 6 };

/* Where there is a lane for each class of length, the name is that of the shortest. */
enum lane {
    LANE_OWNER,                                  /* the next owner of a lock */
    LANE_EVENT,                                  /* woken by a timer, a descriptor or a thread */
    LANE_WOKEN = LANE_EVENT + LENGTH_CLASSES,    /* woken by a goroutine */
    LANE_YIELDED = LANE_WOKEN + LENGTH_CLASSES,  /* has yielded */
    LANE_TIED = LANE_YIELDED + LENGTH_CLASSES,   /* any of those, but has a thread of its own */
    LANE_PREEMPTED = LANE_TIED + LENGTH_CLASSES, /* stopped at the end of a slice, on its thread */
    LANE_LONG,                                   /* the same, but any thread can run it */
    /* The rest have not started. */
    LANE_CALLBACK,  /* a hook or a timer's function */
    LANE_SUBMITTED, /* spawned without a P, as by a plain thread */
    LANE_BACKLOG,   /* left over from LANE_NEW */
    LANE_NEW,       /* has just been spawned on this P. The one lane that is newest first */
    LANE_NONE,
};

/* Sets of lanes. */
#define LANE_BIT(lane) (1U << (lane))
#define LANES_WITH_THREADS (LANE_BIT(LANE_LONG) - LANE_BIT(LANE_TIED))
#define LANES_STARTING (LANE_BIT(LANE_NONE) - LANE_BIT(LANE_SUBMITTED))
#define LANES_PAST_SLICE (LANE_BIT(LANE_PREEMPTED) | LANE_BIT(LANE_LONG))
#define LANES_IN_MID_JOB (LANE_BIT(LANE_CALLBACK) - LANE_BIT(LANE_YIELDED))

static inline enum lane gort__first_lane(uint32_t set) {
    return (enum lane)__builtin_ctz(set);
}

#define FOR_EACH_LANE(name, set)                  \
    for (uint32_t lanes_left = (set), (name) = 0; \
         lanes_left && ((name) = gort__first_lane(lanes_left), 1); lanes_left &= lanes_left - 1)

/* ---- The record of a goroutine's turns ---- */

/* From the lowest bit: its class of length; whether its last turn ended by blocking its thread; and
 * the classes of the last four turns that were timed, each plus one. A new goroutine's is 0. */
typedef uint16_t turn_record;

enum { CLASS_BITS = 3, CLASS_MASK = 7, TURN_BLOCKED = 8, HISTORY_SHIFT = 4, HISTORY_LENGTH = 4 };

ALWAYS_INLINE unsigned gort__turns_class(turn_record turns) {
    return turns & CLASS_MASK;
}

ALWAYS_INLINE bool gort__turns_blocked(turn_record turns) {
    return turns & TURN_BLOCKED;
}

static inline turn_record gort__turns_ended(turn_record turns, bool blocked) {
    return (turn_record)(blocked ? turns | TURN_BLOCKED : turns & ~TURN_BLOCKED);
}

/* Adds a turn of this length. */
turn_record gort__turns_add(turn_record turns, int64_t length);

/* ---- The decision ---- */

/* Why a goroutine has become runnable. */
enum cause {
    CAUSE_LOCK = LANE_OWNER,
    CAUSE_EVENT = LANE_EVENT,
    CAUSE_GOROUTINE = LANE_WOKEN,
    CAUSE_YIELD = LANE_YIELDED,
    CAUSE_SLICE = LANE_LONG,
};

struct arrival {
    enum cause cause;
    enum priority priority;
    turn_record turns;
    bool has_thread; /* no other can run it */
    bool is_awaited; /* it holds a lock that somebody is waiting for (state/held_locks.h) */
};

struct placing {
    enum priority priority;
    enum lane lane;
};

struct placing gort__place_for(struct arrival arrival);

/* Whether a goroutine woken by another may run in its waker's time, ahead of the lanes. What they
 * share is then still in the cache. */
ALWAYS_INLINE bool gort__may_follow_waker(turn_record turns, enum priority priority) {
    return gort__turns_class(turns) == 0 && priority == PRIORITY_NORMAL;
}

/* Whether the goroutines in the ring go before such a one. Behind a chain of wake-ups they would
 * wait long enough to be stolen, away from those that they work with. */
ALWAYS_INLINE bool gort__ring_goes_first(uint32_t ring_length, uint64_t switches) {
    return ring_length <= SHORT_RING || switches % RING_FIRST_EVERY == 0;
}

#endif
