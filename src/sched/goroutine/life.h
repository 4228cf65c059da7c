/* life.h: a goroutine from its first instruction to its last. */
#ifndef GORT_SCHED_GOROUTINE_LIFE_H
#define GORT_SCHED_GOROUTINE_LIFE_H

#include "sched/goroutine/enter.h"
#include "sched/state/observe.h"

/* Counts a newg as a live goroutine, before anybody can start it. p is self's, or NULL. */
ALWAYS_INLINE void gort__life_note_spawn(struct g *self, struct p *p, const struct newg *newg) {
    GORT_COUNT_ON(p, spawns, 1);
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_spawn(newg);
    }
    gort__trace(TRACE_SPAWN, p, self, newg->id);
}

/* The outermost frame of every goroutine. */
void gort__goroutine(void *arg);

/* Gives a newg a stack. Returns a runnable G that the caller owns. Without a P, the newg must name
 * its pool. */
struct g *gort__life_begin(struct p *p, const struct newg *newg, enum priority priority);

/* Outside the runtime, once its deferred calls have run: ends the calling goroutine. */
NORETURN void gort__g_exit(struct g *self);
/* On g0: frees m->ended. */
void gort__life_free(struct p *p, struct g *g);

/* The layer above sets these before any G needs them. Each clears the field that it is for. */
extern INTERNAL void (*_Atomic gort__release_locals)(struct g *self); /* outside the runtime */
extern INTERNAL void (*_Atomic gort__release_ctx)(struct g *self);    /* outside the runtime */

/* As a goroutine ends. Outside the runtime, since all of these may run the user's code. */
ALWAYS_INLINE void gort__release_belongings(struct g *self) {
    if (unlikely(self->locals)) {
        load_relaxed (&gort__release_locals)(self);
    }
    if (unlikely(self->ctx)) {
        load_relaxed (&gort__release_ctx)(self);
    }
    struct spawn_options *options = self->origin.options;
    if (options && options->end) {
        /* A dump must not read options that are being freed. It lets a thread that was asleep run
         * on until that enters the runtime, so this enters first. */
        gort__enter_as(ENTRY_QUIET);
        self->origin.options = NULL;
        gort__leave(self);
        options->end(self, options);
    }
}

#endif
