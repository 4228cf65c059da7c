/* p.h: P, the right to run goroutines, with the queues and caches that go with it.
 *
 * A P's owner is the M that holds it, while that M is inside the runtime. An idle or stopped P
 * belongs to whoever holds sched.lock. */
#ifndef GORT_SCHED_STATE_P_H
#define GORT_SCHED_STATE_P_H

#include "sched/policy/share.h"
#include "sched/state/g.h"
#include "sched/state/lanes.h"
#include "sched/state/late_spawn.h"
#include "sched/state/runq.h"
#include "sched/state/timer.h"

enum { MAX_PROCS = 1024, G_CACHE_SIZE = 64 };

enum p_state {
    P_DEAD,    /* beyond the P count */
    P_IDLE,    /* on the idle list; any work that it has is for a thief */
    P_RUNNING, /* an M has it, or has been woken to take it */
    P_SYSCALL, /* its M is in an announced blocking call */
    P_STOPPED, /* the P count is being changed */
};

/* Each has one writer, so adding them up takes no shared counter. */
struct counters {
    _Atomic uint64_t spawns, exits, steals, preemptions, handoffs;
    _Atomic int64_t objects; /* channels and the like, made less freed */
};

/* How many more waits pass before latency.h times one, and how many that one stands for. */
struct countdown {
    _Atomic int32_t left;
    _Atomic unsigned weight_log2;
    _Atomic int64_t last; /* when it last ran out */
};

/* The turns from one tick to the next, which all count as one lane's (span.h). */
struct open_span {
    struct lanes *lanes; /* those of its priority */
    uint32_t open;       /* the ones that may supply its turns */
    uint64_t first_switch, last_switch;
    _Atomic int64_t began;
    int64_t turn_began; /* the first; 0 once that has been timed */
    uint32_t passed;    /* the lanes for the next tick to pass over */
    uint32_t preempted; /* as in struct span */
    bool is_extension;  /* as in struct grant */
    /* The monitor reads these too. */
    _Atomic uint8_t priority, lane;
    _Atomic bool is_displaceable; /* it is background work that keeps nobody waiting */
};

struct p {
    /* The owner writes these; the atomic ones are also read by thieves and the monitor. */
    OWN_CACHE_LINE _Atomic uint64_t switches;
    _Atomic uint64_t tick_at; /* the switch at which the next tick is due; anybody may clear it */
    _Atomic int64_t clock;    /* a recent time; the monitor refreshes it too */
    struct open_span span;
    struct countdown countdown;
    uint32_t cached_count[DEFAULT_POOLS];
    uint32_t reserved_stacks[DEFAULT_POOLS]; /* not yet given to a newg (cache.h) */
    uint64_t next_id, last_id;
    uint64_t random;
    struct counters counters;
    _Atomic uint64_t syscalls;
    _Atomic uint64_t ticks, starts; /* `starts` counts the spans that begin a goroutine */
    _Atomic bool m_is_in_reserve;   /* its M starts nothing but callbacks (threads.h) */
    uint32_t neighbour;             /* the P that it visited last */
    int64_t visited_at;             /* and when */
    struct newg starting;           /* where one from a lane under the lock is copied to */
    struct time_share shares[PRIORITY_COUNT];
    struct stack *cached[DEFAULT_POOLS][G_CACHE_SIZE]; /* dead Gs, the warmest last */
    struct {
        _Atomic uint64_t counts[GORT_WAIT_BUCKETS], ns;
    } waits; /* as in gort_stats */

    OWN_CACHE_LINE _Atomic uint8_t state;
    _Atomic(struct m *) m;
    _Atomic int64_t asked_at; /* when the monitor first asked this turn to end, or 0 */
    struct p *next_idle;
    int id;

    OWN_CACHE_LINE struct sighting { /* the monitor's */
        uint64_t switches, syscalls;
        int64_t since, in_call_since;    /* when it first saw those two counts */
        int64_t turn_began;              /* by the P's clock, so perhaps a little sooner */
        int64_t checked, cpu_time;       /* when it last asked whether the thread is blocked */
        int64_t slice_began;             /* on the thread's CPU clock; 0 until that is read */
        int64_t cpu_time_when_signalled; /* 0 until it has armed the signal */
        uint32_t signals;
    } seen;

    struct runq runq;
    struct lanes lanes[PRIORITY_COUNT];
    OWN_CACHE_LINE struct timers timers;
    OWN_CACHE_LINE struct late_spawns late_spawns;
};

/* The first sched.most_procs are there. They stay until the runtime stops, so a stale pointer to a
 * P is harmless. */
extern INTERNAL struct p *gort__procs[MAX_PROCS];

static inline enum p_state gort__p_state(const struct p *p) {
    return (enum p_state)load_relaxed(&p->state);
}

/* Every change of state. */
static inline void gort__p_move(struct p *p, enum p_state from, enum p_state to) {
    static const uint8_t next_states[] = {
        [P_DEAD] = 1U << P_STOPPED,
        [P_IDLE] = 1U << P_RUNNING,
        [P_RUNNING] = 1U << P_IDLE | 1U << P_SYSCALL | 1U << P_STOPPED,
        [P_SYSCALL] = 1U << P_RUNNING,
        [P_STOPPED] = 1U << P_RUNNING | 1U << P_DEAD,
    };
    GORT_CHECK(next_states[from] & 1U << to, "illegal change of a P's state");
    GORT_CHECK(gort__p_state(p) == from, "a P's state changed behind its owner");
    store_relaxed(&p->state, (uint8_t)to);
}

#endif
