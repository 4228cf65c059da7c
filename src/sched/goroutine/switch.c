#include "sched/goroutine/switch.h"

#include "sched/goroutine/pick.h"
#include "sched/memory/reclaim.h"
#include "sched/state/latency.h"
#include "sched/state/observe.h"

/* `sp` is what to->sp held. errno and the C++ exception state follow the goroutine from thread to
 * thread, so it keeps them in its frame. */
ALWAYS_INLINE void exchange(struct m *m, struct g *from, struct g *to, void *sp, bool observed) {
    int own_errno = *m->errno_slot;
    struct exceptions own_exceptions = *m->exceptions;
    store_relaxed(&to->sp, NULL);
    to->m = m;
    store_relaxed(&m->g, to);

    if (observed) {
        gort__sanitizers_leaving(from, to);
    }
    gort__arch_switch(&from->sp, sp);
    if (observed) {
        gort__sanitizers_arrived(from);
    }

    m = from->m;
    *m->errno_slot = own_errno;
    *m->exceptions = own_exceptions;
}

ALWAYS_INLINE void count_switch(struct p *p, struct g *to) {
    gort__g_move(to, G_RUNNABLE, G_RUNNING);
    gort__latency_end(p, to);
    add_owned(&p->switches, 1);
}

NOINLINE void gort__switch_to_g0(struct g *self) {
    struct m *m = self->m;
    struct p *p = load_relaxed(&m->p);
    if (p) {
        gort__weigh_turn(p, self);
        gort__trace(TRACE_STOP, p, self, gort__g_state(self));
    }
    exchange(m, self, &m->g0, load_relaxed(&m->g0.sp), gort__observed_by(OBSERVER_SANITIZER));
}

/* g0 does any waiting: two Gs that each waited for the other's stack would deadlock. */
ALWAYS_INLINE void switch_to(struct m *m, struct p *p, struct g *self, struct g *next) {
    /* Acquire: pairs with the store in gort__arch_switch(). The marks: see hold.h. */
    void *sp = likely(next) ? load_acquire(&next->sp) : NULL;
    if (unlikely(!sp || atomic_load(&next->marks))) {
        m->chosen = next;
        gort__switch_to_g0(self);
        return;
    }
    count_switch(p, next);
    exchange(m, self, next, sp, false);
}

/* Never inlined, so that a dump may hide its frame. */
NOINLINE void gort__switch_away(struct g *self) {
    struct m *m = self->m;
    struct p *p = load_relaxed(&m->p);
    if (unlikely(!p)) {
        self->waiting_since = gort__os_now();
        store_relaxed(&self->heavy, true); /* it held its last P until the monitor noticed */
        gort__switch_to_g0(self);
        return;
    }
    self->waiting_since = load_relaxed(&p->clock);
    bool is_direct = !self->tied && !gort__tick_is_due(p) && !gort__switches_are_observed();
    switch_to(m, p, self, likely(is_direct) ? gort__pick(p) : NULL);
}

void gort__switch_for_good(struct g *self, struct g *next) {
    switch_to(self->m, load_relaxed(&self->m->p), self, next);
    gort__bug("a goroutine was resumed after its end", __FILE__, __LINE__);
}

void gort__switch_from_g0(struct m *m, struct g *g) {
    struct p *p = load_relaxed(&m->p);
    void *sp;
    for (unsigned round = 0; !(sp = load_acquire(&g->sp));) {
        gort__back_off(&round);
    }
    if (atomic_load(&g->marks)) {
        gort__reclaim_settle(g);
    }
    count_switch(p, g);
    gort__trace(TRACE_RUN, p, g, 0);
    exchange(m, &m->g0, g, sp, gort__observed_by(OBSERVER_SANITIZER));
}
