/* yield.c: gort_yield. The caller joins the back of its lane, and switches to whoever is next. */
#include "os/wait.h"
#include "sched/goroutine/pick.h"
#include "sched/goroutine/switch.h"
#include "sched/keep/keep.h"
#include "sched/proc/ready.h"

/* Whether the span would go on to the lane that the caller is about to join. */
ALWAYS_INLINE bool only_yielders_are_next(const struct p *p, const struct g *self) {
    const struct lanes *lanes = p->span.lanes;
    return gort__may_switch_directly(p, self) && lanes == &p->lanes[self->priority] &&
           gort__turns_class(load_relaxed(&self->turns)) == 0 && gort__runq_is_empty(&p->runq) &&
           (p->span.open & gort__lanes_with_work(lanes)) == LANE_BIT(LANE_YIELDED);
}

/* If nobody else is in its lane, that lane is passed over once (policy/share.h). */
static NOINLINE void queue_behind_others(struct p *p, struct g *self) {
    struct placing place = gort__place_of(self, CAUSE_YIELD);
    if (gort__p_has_work(p) || gort__tick_is_due(p)) {
        p->span.passed = gort__passed_after_yield(place.lane, gort__p_lanes(p, place.priority));
        p->span.open &= ~p->span.passed;
    }
    gort__queue(p, self, CAUSE_YIELD);
}

SIM_REPLACES void gort_yield(void) {
    struct g *self = gort__enter_with_p();
    if (unlikely(!self->m)) {
        gort__leave(self);
        gort__os_yield();
        return;
    }
    struct p *p = gort__p_of(self);
    if (unlikely(gort__tick_is_due(p))) {
        gort__turn_end(p, self);
    }
    gort__keep_if_needed(self);
    gort__g_move(self, G_RUNNING, G_RUNNABLE);
    gort__latency_begin(p, self);
    store_relaxed(&self->waiting_since, load_relaxed(&p->clock));
    if (likely(only_yielders_are_next(p, self))) { /* so it can queue and pick under one lock */
        gort__switch_to_chosen(self, gort__lanes_rotate(p->span.lanes, LANE_YIELDED, self));
    } else {
        queue_behind_others(p, self);
        gort__switch_away(self);
    }
    gort__leave(self);
}
