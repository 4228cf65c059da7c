/* forker.h: what the layers beneath parallel/task.c must tell it about a G that may have forked. */
#ifndef GORT_SCHED_GOROUTINE_FORKER_H
#define GORT_SCHED_GOROUTINE_FORKER_H

#include "sched/state/g.h"

struct forks;

/* All are called outside the runtime, and all but the last by the G itself. */
struct forker_hooks {
    /* It has another context, priority or set of labels. */
    void (*changed)(struct g *self);
    /* A panic or an exit is about to leave the frames up to its latest deferred call. It will stop
     * at `goal`, which may be NULL, where the latest will be `last`. */
    void (*departing)(struct g *self, const struct unwinding *goal, const gort_defer *last);
    void (*ending)(struct g *self);
    void (*forget)(struct forks *forks);
};

/* Set before the first fork. */
extern INTERNAL const struct forker_hooks *_Atomic gort__forker_hooks;

/* NULL if g has certainly not forked. */
static inline const struct forker_hooks *gort__hooks_of_forker(const struct g *g) {
    return unlikely(g->locals) ? load_relaxed(&gort__forker_hooks) : NULL;
}

static inline void gort__forker_changed(struct g *self) {
    const struct forker_hooks *hooks = gort__hooks_of_forker(self);
    if (hooks) {
        hooks->changed(self);
    }
}

#endif
