/* switch.h: leaving one G for another, directly if possible and otherwise by way of g0. */
#ifndef GORT_SCHED_GOROUTINE_SWITCH_H
#define GORT_SCHED_GOROUTINE_SWITCH_H

#include "base/observers.h"
#include "sched/state/observe.h"
#include "sched/state/span.h"

/* For functions that are different ways for one call to park. A dump hides their frames, and knows
 * them by their section even in a program that has no symbols. */
#define WAY_TO_PARK NOINLINE __attribute__((section("gort_ways_to_park")))

/* The caller's state already says why it stops. It returns once an M has resumed it. */
void gort__switch_away(struct g *self);
/* The same, if it has a P, may switch directly, and has dequeued `next` itself. */
void gort__switch_to_chosen(struct g *self, struct g *next);
/* The same, always by way of g0. The M need not have a P. */
void gort__switch_to_g0(struct g *self);
/* For a dead G, which is cached or is m->ended: goes on to `next`, or to g0 if that is NULL. */
NORETURN void gort__switch_for_good(struct g *self, struct g *next);

/* On g0: runs g, which the caller has dequeued. Returns when some G switches to g0. */
void gort__switch_from_g0(struct m *m, struct g *g);

/* Whether each switch must pass through g0, where the tools are told of it. */
ALWAYS_INLINE bool gort__switches_are_observed(void) {
    return gort__observed_by(OBSERVER_TRACER | OBSERVER_SANITIZER);
}

ALWAYS_INLINE bool gort__may_switch_directly(const struct p *p, const struct g *self) {
    return likely(!self->tied) && likely(!gort__tick_is_due(p)) && !gort__switches_are_observed();
}

/* ---- The steps of a switch, for switch.c and quick.h ---- */

/* `sp` is what to->sp held. errno and the C++ exception state follow the goroutine from thread to
 * thread, so it keeps them in its frame. */
ALWAYS_INLINE void gort__switch_stacks(struct m *m, struct g *from, struct g *to, void *sp,
                                       bool observed) {
    int own_errno = *m->errno_slot;
    struct exceptions own_exceptions = *m->exceptions;
    store_relaxed(&to->sp, NULL);
    to->m = m;
    store_relaxed(&m->g, to);
    m->forks = NULL;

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

/* Returns false if g has marks. They are read after the change of state: see hold.h. */
ALWAYS_INLINE bool gort__set_running(struct g *g) {
    gort__g_move(g, G_RUNNABLE, G_RUNNING);
    atomic_signal_fence(memory_order_seq_cst);
    return likely(!atomic_load(&g->marks));
}

/* g0 does any waiting: two Gs that each waited for the other's stack would deadlock. It also
 * ends a timed wait (latency.h), so that there is no call to make room for here. */
ALWAYS_INLINE void gort__switch_to(struct m *m, struct p *p, struct g *self, struct g *next) {
    /* Acquire: pairs with the store in gort__arch_switch(). */
    void *sp = likely(next) ? load_acquire(&next->sp) : NULL;
    if (likely(sp && !next->is_timed)) {
        if (gort__set_running(next)) {
            add_owned(&p->switches, 1);
            gort__switch_stacks(m, self, next, sp, false);
            return;
        }
        gort__g_move(next, G_RUNNING, G_RUNNABLE);
    }
    m->chosen = next;
    gort__switch_to_g0(self);
}

#endif
