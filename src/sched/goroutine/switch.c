/* switch.c: the ways out of a goroutine, and the way in from g0. */
#include "sched/goroutine/switch.h"

#include "sched/goroutine/pick.h"
#include "sched/keep/keep.h"
#include "sched/memory/reclaim.h"
#include "sched/state/latency.h"
#include "sched/state/observe.h"

NOINLINE void gort__switch_to_g0(struct g *self) {
    struct m *m = self->m;
    struct p *p = load_relaxed(&m->p);
    if (p) {
        gort__turn_end(p, self);
        gort__trace(TRACE_STOP, p, self, gort__g_state(self));
    }
    if (unlikely(self->tied)) {
        gort__keep_begin(self);
    }
    gort__switch_stacks(m, self, &m->g0, load_relaxed(&m->g0.sp),
                        gort__observed_by(OBSERVER_SANITIZER));
    if (unlikely(self->tied)) {
        gort__keep_end(self);
    }
}

/* Never inlined, so that a dump may hide its frame. */
SIM_REPLACES NOINLINE void gort__switch_away(struct g *self) {
    struct m *m = self->m;
    struct p *p = load_relaxed(&m->p);
    /* It is detached, so it cannot pick another G. Its turn began when its last call ended. */
    if (unlikely(!p)) {
        int64_t now = gort__os_now();
        store_relaxed(&self->waiting_since, now);
        if (m->call.ended != 0) {
            gort__g_add_turn(self, now - m->call.ended);
        }
        gort__switch_to_g0(self);
        return;
    }
    store_relaxed(&self->waiting_since, load_relaxed(&p->clock));
    bool is_direct = gort__may_switch_directly(p, self);
    gort__switch_to(m, p, self, likely(is_direct) ? gort__pick(p) : NULL);
}

NOINLINE void gort__switch_to_chosen(struct g *self, struct g *next) {
    gort__switch_to(self->m, load_relaxed(&self->m->p), self, next);
}

void gort__switch_for_good(struct g *self, struct g *next) {
    gort__switch_to(self->m, load_relaxed(&self->m->p), self, next);
    gort__bug("a goroutine was resumed after its end", __FILE__, __LINE__);
}

void gort__switch_from_g0(struct m *m, struct g *g) {
    struct p *p = load_relaxed(&m->p);
    /* g may have been woken while it was still switching away on another thread. */
    void *sp;
    for (unsigned round = 0; !(sp = load_acquire(&g->sp));) {
        gort__back_off(&round);
    }
    if (!gort__set_running(g)) {
        gort__reclaim_undo(g);
    }
    gort__turn_begin(p);
    gort__latency_end(p, g);
    gort__trace(TRACE_RUN, p, g, 0);
    gort__switch_stacks(m, &m->g0, g, sp, gort__observed_by(OBSERVER_SANITIZER));
}
