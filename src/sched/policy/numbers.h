/* numbers.h: every number of the scheduling policy, and where its value comes from.
 * docs/policy.md has the rule that each belongs to. */
#ifndef GORT_SCHED_POLICY_NUMBERS_H
#define GORT_SCHED_POLICY_NUMBERS_H

#include "os/clock.h"

/* ---- Which lane a goroutine joins ---- */

/* Turns below this are short. Several hundred of them take a few milliseconds, and a tick after
 * each longer one costs it about 1%. Each further class of length is four times the last. */
#define SHORT_TURN (8 * MICROSECOND)

/* ---- Which lane runs next ---- */

/* A few hundred times what a tick costs. */
#define TICK_PERIOD (20 * MICROSECOND)
/* How much unused time a lane can save: enough for a few light turns. */
#define LANE_CREDIT (100 * MICROSECOND)
/* What a lower priority must have earned before it runs. Preemption cannot deal out less. */
#define PRIORITY_CREDIT MILLISECOND
/* How long new goroutines start newest first. Each time that it ends, a fork-join tree opens one
 * more branch, whose stacks are in use beside the others'. */
#define NEWEST_FIRST_TIME (2 * MILLISECOND)

enum {
    MOST_SWITCHES_APART = 512, /* between two ticks */
    URGENT_SHARE = 3,          /* for each part that normal work gets */
    NORMAL_SHARE = 32,         /* for each part that background work gets */
    THREADS_FOR_A_SLICE = 4,   /* the preempted goroutines on a P that add a slice to a start */
    DEAREST_START = 9,         /* slices */
    SHORT_RING = 8,
    RING_FIRST_EVERY = 4,
};

/* ---- Giving way at a lock or a channel ---- */

/* About a hundred times what a yield and a hand-over cost. */
#define LONG_JOB (10 * MICROSECOND)
/* A thread whose collisions are further apart, on average, has better things to do. */
#define FAR_APART (10 * MICROSECOND)
/* Twice what it takes other Ps to fetch a hundred goroutines from one's cache. */
#define WARM_UP (64 * MICROSECOND)
/* The most that standing aside delays whatever else waits for the P. */
#define LONGEST_TRIAL (300 * MICROSECOND)

enum { SHORTEST_RUN = 8, MOST_DOUBLINGS = 8 };

/* ---- Moving work between Ps ---- */

/* Several times what it costs to move a goroutine's cache lines between cores. */
#define STEAL_PATIENCE (3 * MICROSECOND)
/* How much longer a goroutine must have waited on one busy P to be moved to another. */
#define IMBALANCE (250 * MICROSECOND)
/* By when a P's own M would have fired a timer, if it were not in a long turn. */
#define TIMER_GRACE (20 * MICROSECOND)
/* How often busy Ps ask the kernel for events. */
#define POLL_PERIOD MILLISECOND
/* The monitor does either for Ps that have not. A timer that is so late has no thread to fire it,
 * and may be one that wakes a plain thread. */
#define POLL_PATIENCE (2 * MILLISECOND)
#define TIMER_PATIENCE (20 * MILLISECOND)
/* Waking a thread costs far more than firing a timer, so timers this close fire together. */
#define TIMER_GRID (250 * MICROSECOND)
/* About what sleeping and being woken again would cost the two threads. */
#define SPIN_TIME (15 * MICROSECOND)
#define SPIN_TIME_AFTER_NAP (2 * MICROSECOND)
#define FIRST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (400 * MICROSECOND)

enum { MOST_WAKES = 4 }; /* by one M at a time, each of which costs it a system call */

/* ---- Who keeps a P ---- */

/* How long a turn may keep somebody with a better claim waiting. */
#define SHORT_SLICE MILLISECOND
/* A call of this length loses its P even if no work waits, so that the monitor can sleep. */
#define LONG_CALL (10 * MILLISECOND)
/* Several times what a hand-off costs the caller. */
#define WORTH_A_HAND_OFF (20 * MICROSECOND)
/* Between two looks at a thread that is about to block, or to finish its slice. */
#define SOON (100 * MICROSECOND)
/* In CPU time: several ticks of the slowest kernel clock. */
#define SIGNAL_PATIENCE (50 * MILLISECOND)
/* A tick of the slowest kernel clock, by when a signal has stopped a thread that computes. */
#define SLOWEST_KERNEL_TICK (10 * MILLISECOND)
/* If the monitor waits this long for a CPU, so does every thread that is given a P. */
#define LATE_MONITOR (300 * MICROSECOND)

/* The monitor's sleeps. */
#define SHORTEST_SLEEP (20 * MICROSECOND)
#define FIRST_SLEEP (250 * MICROSECOND)
#define LONGEST_SLEEP (2500 * MICROSECOND)

enum {
    LONGEST_DETACHED_CLASS = 2, /* below 128 us, a turn would be mostly the wait for a P */
    MOST_DETACHED_CALLS = 512,  /* into gort, in case the thread has blocked the signal */
};

/* ---- Threads ---- */

/* Before a thread of the reserve is lent: twice this for the last, or eight times if an event may
 * come that needs it. */
#define LENDING_DELAY SECOND

#endif
