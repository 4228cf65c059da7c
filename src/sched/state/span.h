/* span.h: the turns from one tick to the next, which all count as one lane's.
 *
 * A span is opened with a grant from policy/share.h, and charged to its lane when it is closed. In
 * between, goroutines switch to each other directly. The first turn of each is timed, which is how
 * every goroutine comes to be sorted by the length of its turns at a cost of one sample a tick.
 *
 * All of it is for the P's owner. */
#ifndef GORT_SCHED_STATE_SPAN_H
#define GORT_SCHED_STATE_SPAN_H

#include "sched/state/sched.h"

void gort__span_open(struct p *p, struct grant grant, int64_t now);
/* Does nothing if none is open. Returns its length. It may take the lock of p's lanes. */
int64_t gort__span_close(struct p *p, int64_t now);

/* Opens one for a single turn that does not come from a tick. LANE_NONE is for an idle P. */
static inline void gort__span_open_for(struct p *p, struct placing place) {
    gort__span_open(p, (struct grant){.place = place, .turns = 1}, gort__os_now());
}

/* For a P that its M is giving up. */
static inline void gort__span_abandon(struct p *p, int64_t now) {
    gort__span_close(p, now);
    gort__span_open(p, (struct grant){.place = {PRIORITY_NORMAL, LANE_NONE}}, now);
}

/* For a goroutine that has changed its own priority: the rest of its turn counts as at that one. */
void gort__span_change_priority(struct p *p, enum priority priority);

/* For anybody: the lane that the open span counts as, or LANE_NONE. */
static inline struct placing gort__span_place(const struct p *p) {
    return (struct placing){load_relaxed(&p->span.priority), load_relaxed(&p->span.lane)};
}

/* It counts switches, and reads no clock. */
ALWAYS_INLINE bool gort__tick_is_due(const struct p *p) {
    return load_relaxed(&p->switches) >= load_relaxed(&p->tick_at);
}

/* For anybody: has the span end with the present turn. */
static inline void gort__call_for_tick(struct p *p) {
    store_relaxed(&p->tick_at, 0);
}

/* These two bracket a turn that passes through g0, as the first of a span does. */

static inline void gort__turn_begin(struct p *p) {
    add_owned(&p->switches, 1);
    if (load_relaxed(&p->switches) == p->span.first_switch) {
        p->span.turn_began = gort__os_now();
    }
}

void gort__turn_end(struct p *p, struct g *g);

static inline void gort__g_add_turn(struct g *g, int64_t length) {
    store_relaxed(&g->turns, gort__turns_add(load_relaxed(&g->turns), length));
}

static inline void gort__g_note_blocked(struct g *g, bool blocked) {
    store_relaxed(&g->turns, gort__turns_ended(load_relaxed(&g->turns), blocked));
}

#endif
