/* life.c: starting and ending a goroutine.
 *
 * gort__life_begin() gives a newg a G, whose first frame is gort__goroutine(). That is a loop: when
 * a goroutine ends and the next to run is a newg that wants the same kind of stack, the newg takes
 * over the G, with no switch. */
#include "sched/goroutine/life.h"

#include "sched/goroutine/pick.h"
#include "sched/goroutine/switch.h"
#include "sched/memory/reclaim.h"
#include "sched/state/cache.h"
#include "sched/state/latency.h"

void (*_Atomic gort__release_locals)(struct g *self);
void (*_Atomic gort__release_ctx)(struct g *self);

/* Makes g the goroutine that the newg describes. */
ALWAYS_INLINE void become(struct g *g, const struct newg *newg, enum priority priority) {
    g->origin = *newg;
    gort__latency_inherit(g);
    g->priority = (uint8_t)priority;
    g->held_locks = (struct held_locks){0};
    g->private_stack = newg->options && newg->options->private_stack;
    store_relaxed(&g->turns, 0);
}

/* Runs the goroutine's last clean-ups, and enters the runtime. Returns its P. */
ALWAYS_INLINE struct p *finish(struct g *self) {
    gort__release_belongings(self);
    gort__enter_with_p();
    struct p *p = gort__p_of(self);
    add_owned(&p->counters.exits, 1);
    return p;
}

/* g0 frees the G, once nothing runs on its stack. */
NORETURN static void end_on_g0(struct g *self) {
    gort__g_move(self, G_RUNNING, G_DEAD);
    self->m->ended = self;
    gort__switch_for_good(self, NULL);
}

SIM_REPLACES void gort__g_exit(struct g *self) {
    finish(self);
    end_on_g0(self);
}

void gort__life_free(struct p *p, struct g *g) {
    if (g->segments) {
        gort__segments_release(g);
    }
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_destroy(g);
    }
    g->tied = false;
    g->thread_locks = 0;
    if (g->cache == NO_CACHE) {
        gort__stack_give(&(struct stack *){&g->stack}, 1);
    } else {
        gort__cache_put(p, g);
    }
}

/* Returns only if the next goroutine is a newg, which then takes over this G where it stands. */
ALWAYS_INLINE void end_or_pass_on(struct p *p, struct g *self) {
    if (unlikely(self->tied || self->cache == NO_CACHE || self->segments || gort__tick_is_due(p) ||
                 gort__switches_are_observed())) {
        end_on_g0(self);
    }
    struct g *next = gort__pick_started(p);
    const struct newg *newg = next ? NULL : gort__pick_unstarted(p);
    if (newg && likely(gort__cache_for(newg->options) == self->cache)) {
        become(self, newg, load_relaxed(&p->span.priority));
        gort__latency_end(p, self);
        gort__reservation_return(p, self->cache);
        add_owned(&p->switches, 1);
        gort__arch_reset_modes();
        return;
    }
    if (!next) {
        next = newg ? gort__life_begin(p, newg, load_relaxed(&p->span.priority))
                    : gort__pick_yielded(p);
    }
    gort__g_move(self, G_RUNNING, G_DEAD);
    gort__cache_put(p, self);
    gort__switch_for_good(self, next);
}

__attribute__((hot)) void gort__goroutine(void *arg) {
    struct g *self = arg;
    /* This keeps a frame pointer here, so that a profiler that follows those finds the end. */
    __asm__("" : : "r"(__builtin_frame_address(0)));
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_arrived(self);
        gort__sanitizers_begin(self);
    }
    for (;;) {
        *self->m->errno_slot = 0;
        *self->m->exceptions = (struct exceptions){0};
        gort__leave(self); /* a G arrives inside the runtime */
        struct spawn_options *options = self->origin.options;
        if (options && options->begin) {
            options->begin(self, options);
        }
        self->origin.fn(self->origin.arg);
        end_or_pass_on(finish(self), self);
    }
}

struct g *gort__life_begin(struct p *p, const struct newg *newg, enum priority priority) {
    struct g *g;
    unsigned cache = likely(p) ? gort__cache_for(newg->options) : NO_CACHE;
    if (unlikely(cache == NO_CACHE)) {
        struct stack *stack;
        gort__gs_take(newg->options->pool, &stack, 1);
        g = (struct g *)stack;
    } else {
        g = gort__cache_take(p, cache);
    }
    g->cache = (uint8_t)cache;
    become(g, newg, priority);
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_create(g);
    }
    store_relaxed(&g->sp, gort__arch_prepare(g->stack.top, gort__goroutine, g));
    gort__g_move(g, load_relaxed(&g->state) == G_IDLE ? G_IDLE : G_DEAD, G_RUNNABLE);
    return g;
}
