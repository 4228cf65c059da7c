/* ready.h: making Gs runnable. The caller is inside the runtime, and has claimed them (park.h). */
#ifndef GORT_SCHED_PROC_READY_H
#define GORT_SCHED_PROC_READY_H

#include "sched/proc/idle.h"
#include "sched/state/latency.h"
#include "sched/state/observe.h"

/* ---- Queueing ---- */

struct placing gort__place_of(const struct g *g, enum cause cause);

/* Puts a runnable G in its lane on the caller's P, or if `p` is NULL on any. An owner that goes on
 * running follows it with gort__offer_work(). */
void gort__queue(struct p *p, struct g *g, enum cause cause);
/* The same for a newg that is not for LANE_NEW. Returns false if memory is short. */
bool gort__queue_newg(struct p *p, struct placing place, const struct newg *newg);

/* The ring is the front of its lane, so it takes nobody while others wait behind it. */
ALWAYS_INLINE bool gort__ring_has_room(const struct p *p) {
    return likely(gort__runq_length(&p->runq) < RUNQ_SLOTS) &&
           likely(!(load_relaxed(&p->lanes[PRIORITY_NORMAL].busy) & LANE_BIT(LANE_WOKEN)));
}

/* For the owner, and a G that belongs in that lane. */
ALWAYS_INLINE void gort__queue_in_ring(struct p *p, struct g *g) {
    if (gort__ring_has_room(p)) {
        gort__runq_push(&p->runq, g);
    } else {
        gort__lanes_put(&p->lanes[PRIORITY_NORMAL], LANE_WOKEN, g);
    }
}

/* ---- Waking ---- */

/* The time for a goroutine that becomes runnable on p, which may be NULL. */
ALWAYS_INLINE int64_t gort__ready_time(const struct p *p) {
    return likely(p) && !gort__observed_by(OBSERVER_READY_TIMES) ? load_relaxed(&p->clock)
                                                                 : gort__os_now();
}

ALWAYS_INLINE bool gort__g_fits_ring(const struct g *g) {
    return likely(!g->tied) && likely(gort__may_follow_waker(load_relaxed(&g->turns), g->priority));
}

/* The usual case of a wake-up, which makes no call: g has short turns, and goes in `next` or the
 * ring of the caller's P, to run while what the two share is still in the cache. Returns false,
 * with g untouched, if that would take a lock, wake a thread or have to be timed or traced. */
ALWAYS_INLINE bool gort__ready_quickly(struct p *p, struct g *g) {
    bool is_next = !load_relaxed(&p->runq.next);
    if (unlikely(!gort__g_fits_ring(g) ||
                 gort__observed_by(OBSERVER_TRACER | OBSERVER_READY_TIMES) || gort__shuffled(8) ||
                 !(is_next || gort__ring_has_room(p)) || gort__spinner_wanted() ||
                 gort__latency_is_due(p))) {
        return false;
    }
    gort__prefetch_frames(g, WAKING_FRAMES);
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    g->origin.ready_at = load_relaxed(&p->clock);
    if (!gort__runq_put_next(&p->runq, g)) {
        gort__runq_push(&p->runq, g);
    }
    return true;
}

/* Every other case. */
void gort__ready_slowly(struct g *self, struct g *g);

/* Makes a parked G runnable. */
ALWAYS_INLINE void gort__ready(struct g *self, struct g *g) {
    struct p *p = gort__p_of(self);
    if (unlikely(!p || !gort__ready_quickly(p, g))) {
        gort__ready_slowly(self, g);
    }
}

/* For a G that is the next owner of a lock, or is about to try to be. Others wait for it, so it
 * waits behind nobody but its like. */
void gort__ready_owner(struct g *self, struct g *g);

/* Empties the list. Gs of one lane run in its order. */
void gort__ready_all(struct g *self, struct g_list *list);

#endif
