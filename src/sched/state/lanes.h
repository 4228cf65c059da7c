/* lanes.h: the queues of one priority on one P. policy/lane.h says who waits in which.
 *
 * Each lane but LANE_NEW is first in, first out, and all of those are under one lock, so any thread
 * may add to them or take from them. Mostly it is the P's owner that does, and the lock's line
 * stays in its cache. The two busiest paths avoid even that: LANE_NEW is a deque (newq.h), and the
 * front of the shortest LANE_WOKEN at the normal priority is the P's ring (runq.h).
 *
 * Taking a G out is a read-modify-write, of the lock, which hold.h relies on. */
#ifndef GORT_SCHED_STATE_LANES_H
#define GORT_SCHED_STATE_LANES_H

#include "sched/policy/lane.h"
#include "sched/state/g.h"
#include "sched/state/newg_fifo.h"
#include "sched/state/newq.h"
#include "sched/state/runq.h"

struct lanes {
    /* Under the lock. The atomic fields are also read without it, as hints. */
    OWN_CACHE_LINE struct lock lock;
    _Atomic uint32_t busy;         /* the lanes that are not empty, LANE_NEW apart */
    _Atomic uint64_t length;       /* of those together */
    _Atomic uint32_t held_summary; /* includes the locks of each G that is here (held_locks.h) */
    bool is_closed;                /* its P is gone */
    struct g_list gs[LANE_CALLBACK];
    struct newg_fifo newgs[LANE_NEW - LANE_CALLBACK];
    _Atomic int64_t since[LANE_NEW]; /* no later than when the first in each lane joined it */

    struct newq newq;
};

/* ---- Hints ---- */

static inline uint32_t gort__lanes_with_work(const struct lanes *lanes) {
    return load_relaxed(&lanes->busy) |
           (gort__newq_count(&lanes->newq) > 0 ? LANE_BIT(LANE_NEW) : 0);
}

static inline uint64_t gort__lanes_length(const struct lanes *lanes) {
    int64_t newest = gort__newq_count(&lanes->newq);
    return load_relaxed(&lanes->length) + (uint64_t)(newest > 0 ? newest : 0);
}

/* NEVER if the lane is empty. */
static inline int64_t gort__lane_since(const struct lanes *lanes, enum lane lane) {
    return load_relaxed(&lanes->busy) & LANE_BIT(lane) ? load_relaxed(&lanes->since[lane]) : NEVER;
}

/* The lane of this set in which somebody has waited longest, or LANE_NONE if all are empty. */
enum lane gort__lanes_oldest(const struct lanes *lanes, uint32_t set);

/* ---- Adding. These return false if the lanes are closed, or there is no memory for a newg. ----
 */

bool gort__lanes_put(struct lanes *lanes, enum lane lane, struct g *g);
bool gort__lanes_put_newg(struct lanes *lanes, enum lane lane, const struct newg *newg);
/* For the owner: move the older half of LANE_NEW, or all of it, to LANE_BACKLOG. */
bool gort__lanes_half_to_backlog(struct lanes *lanes);
bool gort__lanes_all_to_backlog(struct lanes *lanes);

/* ---- Taking. These return NULL or false if the lane is empty. ---- */

struct g *gort__lanes_take(struct lanes *lanes, enum lane lane);
bool gort__lanes_take_newg(struct lanes *lanes, enum lane lane, struct newg *newg);
/* For the owner: adds g, and then takes the first. */
struct g *gort__lanes_rotate(struct lanes *lanes, enum lane lane, struct g *g);
/* For the owner: moves as much of LANE_WOKEN into the ring as fits. */
void gort__lanes_refill(struct lanes *lanes, struct runq *ring);
uint32_t gort__lanes_count(struct lanes *lanes, enum lane lane);

/* ---- Moving ---- */

/* Moves those of a lane that joined it before this time, but no more than half of them, rounded up.
 * Gs go to the front of `to`, and newgs to the back. Returns how many. */
uint32_t gort__lanes_move(struct lanes *to, struct lanes *from, enum lane lane, int64_t before);
/* Moves each G that holds a lock which somebody is waiting for. */
void gort__lanes_move_awaited(struct lanes *to, struct lanes *from);
/* Moves everything but LANE_NEW, and refuses more until they are opened again. */
void gort__lanes_close(struct lanes *to, struct lanes *from);
void gort__lanes_open(struct lanes *lanes);

/* With the world stopped. `visit` runs under the lock. */
void gort__lanes_each_newg(struct lanes *lanes, newg_visitor visit, void *arg);
void gort__lanes_free(struct lanes *lanes);

/* Each stack has a page of its own, so among a few hundred Gs a switch would mostly be spent on
 * misses in the cache and the TLB. This starts them early. The sizes are the bytes of stack that a
 * G reads on its way out of a channel operation, and out of most waits. */
enum { WAKING_FRAMES = 192, DEEPER_FRAMES = 384 };

ALWAYS_INLINE void gort__prefetch_frames(const struct g *g, uintptr_t bytes) {
    uintptr_t sp = (uintptr_t)load_relaxed(&g->sp);
#pragma GCC unroll 6
    for (uintptr_t offset = 0; offset < bytes; offset += 64) {
        __builtin_prefetch((const void *)(sp + offset));
    }
}

#endif
