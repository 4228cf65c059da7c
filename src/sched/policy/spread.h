/* spread.h: when work moves from one P to another, and how hard a P with none looks for it. */
#ifndef GORT_SCHED_POLICY_SPREAD_H
#define GORT_SCHED_POLICY_SPREAD_H

#include "sched/policy/share.h"

/* ---- A P with nothing to do ---- */

/* Another P, as a thief sees it at one moment. */
struct victim_view {
    bool is_running;
    uint64_t switches;
    uint64_t ring_head, ring_tail;
    uint64_t queued; /* in its lanes, apart from the ring */
};

enum { STEAL_RING = 1, STEAL_LANES = 2, STEAL_NEXT = 4, STEAL_ALL = 7 };

/* A thief takes only work that would otherwise wait. Most goroutines are woken by one that is about
 * to park, and run on its P within nanoseconds. Moving one of those to another core costs more than
 * it could save, and drags its channels along. So a thief takes the first of these at once, and the
 * second after STEAL_PATIENCE. */
unsigned gort__stealable_at_once(const struct victim_view *victim);
unsigned gort__stealable_after_waiting(const struct victim_view *before,
                                       const struct victim_view *after);

/* Whether a thief that takes the oldest new goroutine also takes this younger one. The oldest of a
 * fork-join tree is half of it, and the rest are ever smaller parts that the owner is about to
 * need. Siblings, though, are likely to be alike, and many. */
static inline bool gort__is_stolen_along(uint64_t oldest_parent, uint64_t parent) {
    return parent == oldest_parent;
}

/* Spinners are limited to about half of the busy Ps, whose queues they are all reading. */
static inline bool gort__may_spin(int spinning, int busy) {
    return 2 * spinning < busy;
}

/* How a spinner's search has gone. It is ready when zeroed. */
struct search {
    int64_t give_up_at;
    int64_t nap;   /* the last */
    bool saw_work; /* work came and went on another P */
};

enum search_step { SEARCH_SPIN, SEARCH_NAP, SEARCH_END };

/* For a spinner that has just found nothing. The length of a nap is left in search->nap. */
enum search_step gort__search_step(struct search *search, int64_t now, int spinning);

/* How many idle Ps an M wakes when it has come by this much more than it can start on. Waking them
 * one by one would take longer than the work does. */
static inline int gort__wakes_for(uint64_t surplus, int spinning) {
    int64_t wanted = gort__earlier((int64_t)(surplus + 1) / 2, MOST_WAKES) - spinning;
    return wanted > 0 ? (int)wanted : 0;
}

/* ---- A busy P ---- */

/* How many other Ps a tick looks at, after a span of this length. A visit costs both Ps cache
 * misses, so where ticks come close together, most make none. */
static inline int gort__visits_after(int64_t span, int64_t since_last_visit, int others) {
    return since_last_visit < TICK_PERIOD
               ? 0
               : (int)gort__earlier(span / (4 * TICK_PERIOD) + 1, others);
}

/* Whether a turn may never end, if it was first asked to at this time, which is 0 if it has not
 * been. Preemption may be off, or there may be no thread to pass the P to. */
static inline bool gort__is_stuck(int64_t asked_at, int64_t now) {
    return asked_at != 0 && now - asked_at > 2 * SLOWEST_KERNEL_TICK;
}

/* The lowest priority that a busy P steals from another as an idle one would, or PRIORITY_COUNT for
 * none. It takes anything from a P that is stuck or has no thread, and prefers other work to its
 * own background work. */
static inline enum priority gort__helps_from(bool other_is_helpless, bool has_only_background) {
    return other_is_helpless     ? PRIORITY_BACKGROUND
           : has_only_background ? PRIORITY_NORMAL
                                 : PRIORITY_COUNT;
}

/* Whether a busy P takes overdue work of one priority from another. Behind higher work it would
 * wait here too, until the other P took it back. Neither would find it waiting at the end of a
 * span, so it would earn no time. */
static inline bool gort__evens_out(struct demand own, enum priority priority) {
    uint32_t higher = 0;
    while (++priority < PRIORITY_COUNT) {
        higher |= own.lanes[priority];
    }
    return !higher;
}

/* The goroutines in another P's lane that joined it before the time returned move to the front of
 * one's own, so that the two lanes act as one queue. `own_since` is when one's own first joined, or
 * NEVER. Those that have not started can only be put at the back, so they move to an empty lane. */
static inline int64_t gort__overdue_before(enum lane lane, int64_t own_since, int64_t now) {
    bool can_move = lane < LANE_CALLBACK || own_since == NEVER;
    return can_move ? gort__earlier(own_since, now) - IMBALANCE : 0;
}

/* A P asks for events unless somebody has done so since the time returned. */
static inline int64_t gort__poll_unless_since(bool has_foreground_work, int64_t now) {
    return has_foreground_work ? now - POLL_PERIOD : NEVER;
}

/* ---- Late spawns (goroutine/late_spawn.h) ---- */

/* Whether a tick starts them. They go before the P asks for events or steals, either of which would
 * delay a lone reply. Nor do they wait for background work. */
static inline bool gort__late_spawns_are_due(bool has_foreground_work) {
    return !has_foreground_work;
}

/* When they start on a P that stays busy. That is as often as it asks for events, so output waits
 * no longer than input does. */
static inline int64_t gort__late_spawns_due_by(int64_t first_posted) {
    return first_posted + POLL_PERIOD;
}

#endif
