#include "sched/proc/ready.h"

#include "sched/state/global.h"

static void queue_globally(struct g_list *list) {
    gort__sched_lock();
    gort__global_splice_locked(GLOBAL_READY, list);
    gort__wake_p_locked();
    gort__sched_unlock();
}

void gort__queue_global(struct g *g, bool is_long) {
    enum global_kind kind = g->tied                   ? (is_long ? GLOBAL_PREEMPTED : GLOBAL_LOCKED)
                            : is_long                 ? GLOBAL_LONG
                            : load_relaxed(&g->heavy) ? GLOBAL_HEAVY
                                                      : GLOBAL_READY;
    gort__sched_lock();
    struct p *p = g->tied ? gort__p_take_idle_locked() : NULL;
    if (p) {
        gort__m_give_p_locked(g->m, p);
    } else {
        gort__global_put_locked(kind, g);
        gort__wake_p_locked();
    }
    gort__sched_unlock();
}

/* Not inlined, since its array would be part of every parked goroutine's frames. */
NOINLINE void gort__ring_spill(struct p *p, uint32_t kept, struct g *last) {
    struct g *ring[RUNQ_SLOTS];
    uint32_t count = gort__runq_grab(&p->runq, ring, 1);
    p->lanes.round_end += count; /* those that are kept move up by so many places */
    struct g_list rest = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (i < kept) {
            gort__runq_push(&p->runq, ring[i]);
        } else {
            gort__g_list_append(&rest, ring[i]);
        }
    }
    if (last) {
        gort__g_list_append(&rest, last);
    }
    queue_globally(&rest);
}

/* Returns true if g does not belong in LANE_READY, and has been sent where it does. */
static bool make_runnable(struct g *self, struct g *g) {
    gort__trace(TRACE_READY, gort__p_of(self), self, g->origin.id);
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    if (g->origin.id != 0) { /* a guest needs no P */
        gort__latency_begin(gort__p_of(self), g);
    }
    if (likely(gort__g_fits_ring(g))) {
        return false;
    }
    if (g->m) {
        gort__queue_global(g, false);
    } else {
        gort__guest_wake(g);
    }
    return true;
}

void gort__ready_elsewhere(struct g *self, struct g *g) {
    if (make_runnable(self, g)) {
        return;
    }
    struct p *p = gort__p_of(self);
    if (!p || gort__shuffled(2)) {
        gort__queue_global(g, false);
    } else {
        gort__queue_next(p, g);
    }
}

void gort__ready_owner(struct g *self, struct g *g) {
    store_relaxed(&g->heavy, false); /* its next turn is weighed afresh */
    struct p *p = gort__p_of(self);
    struct g *displaced = p && !g->tied ? gort__runq_take_next(&p->runq) : NULL;
    if (displaced) {
        gort__queue_local(p, displaced);
    }
    gort__ready(self, g);
}

void gort__ready_all(struct g *self, struct g_list *list) {
    struct p *p = gort__p_of(self);
    struct g_list homeless = {0};
    bool queued = false;
    for (struct g *g; (g = gort__g_list_take(list));) {
        if (make_runnable(self, g)) {
            continue;
        }
        if (p) {
            if (gort__runq_length(&p->runq) < RUNQ_SLOTS / 2) { /* the rest may spill */
                gort__prefetch_sleeper(g);
            }
            gort__queue_local(p, g);
            queued = true;
        } else {
            gort__g_list_append(&homeless, g);
        }
    }
    if (homeless.first) {
        queue_globally(&homeless);
    }
    /* g0 is about to run one of them itself, and offers what is left. */
    if (queued && self != &self->m->g0) {
        gort__offer_work();
    }
}
