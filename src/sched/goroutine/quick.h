/* quick.h: entering and parking in the usual case, for the quickest channel operations.
 *
 * These are made of the same steps as gort__enter() and gort__park(), and leave every other case to
 * those. Two things make them quicker. The M and the P stay in registers, where the general forms
 * fetch them again after every store. And they make no calls: a goroutine resumes in other frames
 * than the processor expects, so each return from one may be mispredicted. */
#ifndef GORT_SCHED_GOROUTINE_QUICK_H
#define GORT_SCHED_GOROUTINE_QUICK_H

#include "sched/goroutine/park.h"
#include "sched/goroutine/pick.h"

/* A goroutine that is inside the runtime and has a P. It holds until the goroutine parks. */
struct quick {
    struct g *self;
    struct m *m;
    struct p *p;
};

ALWAYS_INLINE struct quick gort__quick_on(struct m *m) {
    return (struct quick){load_relaxed(&m->g), m, load_relaxed(&m->p)};
}

ALWAYS_INLINE void gort__quick_leave(struct quick caller) {
    gort__step_outside(caller.m);
}

/* gort__enter_with_p(), if that would have nothing to attend to. Otherwise it stays outside. */
ALWAYS_INLINE bool gort__quick_enter(struct quick *caller) {
    struct m *m = gort__current_m();
    if (unlikely(!m)) {
        return false;
    }
    unsigned attention = gort__step_inside(m);
    *caller = gort__quick_on(m);
    if (unlikely(attention || !caller->p)) {
        gort__quick_leave(*caller);
        return false;
    }
    return true;
}

ALWAYS_INLINE bool gort__quick_ready(struct quick caller, struct g *g) {
    return gort__ready_quickly(caller.p, g);
}

/* gort__park() for a wait with no deadline. */
ALWAYS_INLINE int gort__quick_park(struct quick caller) {
    struct g *self = caller.self;
    bool is_direct = !gort__cancelled(self) && !gort__observed_by(OBSERVER_WAITS) &&
                     gort__may_switch_directly(caller.p, self);
    struct g *next = likely(is_direct) ? gort__pick_woken(caller.p) : NULL;
    if (unlikely(!next)) {
        return gort__park(self, NEVER);
    }
    gort__racy();
    store_relaxed(&self->waiting_since, load_relaxed(&caller.p->clock));
    gort__switch_to(caller.m, caller.p, self, next);
    return gort__wait_end(self, 0);
}

#endif
