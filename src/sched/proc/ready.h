/* ready.h: making Gs runnable. The caller is inside the runtime, and has claimed them (park.h). */
#ifndef GORT_SCHED_PROC_READY_H
#define GORT_SCHED_PROC_READY_H

#include "sched/proc/idle.h"
#include "sched/state/latency.h"
#include "sched/state/observe.h"

void gort__ready_elsewhere(struct g *self, struct g *g);
/* For p's owner: moves all but the first `kept` Gs of the ring to GLOBAL_READY, and then `last`,
 * which may be NULL. */
void gort__ring_spill(struct p *p, uint32_t kept, struct g *last);

ALWAYS_INLINE bool gort__g_fits_ring(const struct g *g) {
    return likely(!g->tied) && likely(!load_relaxed(&g->heavy));
}

/* Adds a runnable G, which is not tied, to the end of the owner's ring. */
ALWAYS_INLINE void gort__queue_local(struct p *p, struct g *g) {
    if (unlikely(!gort__runq_push(&p->runq, g))) {
        gort__ring_spill(p, RUNQ_SLOTS / 2, g);
    }
}

/* The same, but as runq.next if that is free. */
ALWAYS_INLINE void gort__queue_next(struct p *p, struct g *g) {
    if (!gort__runq_put_next(&p->runq, g)) {
        gort__queue_local(p, g);
    }
    gort__offer_work();
}

/* Leaves a runnable G to whichever P is free first. `is_long` if its slice has just run out. */
void gort__queue_global(struct g *g, bool is_long);

/* Bytes of stack that a G reads on its way out of a channel operation, and out of most waits. */
enum { WAKING_FRAMES = 192, DEEPER_FRAMES = 384 };

/* Each stack has a page of its own, so among a few hundred Gs a switch would mostly be spent on
 * misses in the cache and the TLB. This starts them early. */
ALWAYS_INLINE void gort__prefetch_frames(const struct g *g, uintptr_t bytes) {
    uintptr_t sp = (uintptr_t)load_relaxed(&g->sp);
#pragma GCC unroll 6
    for (uintptr_t offset = 0; offset < bytes; offset += 64) {
        __builtin_prefetch((const void *)(sp + offset));
    }
}

/* Gs that are queued in a batch have mostly waited long. Their misses may as well overlap. */
ALWAYS_INLINE void gort__prefetch_sleeper(const struct g *g) {
    gort__prefetch_frames(g, DEEPER_FRAMES);
    __builtin_prefetch(&g->ctx_error);
    __builtin_prefetch(&g->deadline.home);
}

ALWAYS_INLINE bool gort__g_may_run_next(const struct g *g) {
    return gort__g_fits_ring(g) && !gort__observed_by(OBSERVER_TRACER) && !gort__shuffled(8);
}

/* g runs soon on the caller's P, while what the two share is still in its cache. */
ALWAYS_INLINE void gort__ready(struct g *self, struct g *g) {
    struct p *p = gort__p_of(self);
    if (unlikely(!p || !gort__g_may_run_next(g))) {
        gort__ready_elsewhere(self, g);
        return;
    }
    gort__prefetch_frames(g, WAKING_FRAMES);
    gort__g_move(g, G_WAITING, G_RUNNABLE);
    gort__latency_begin(p, g);
    gort__queue_next(p, g);
}

/* For a G that is the next owner of a lock, or is about to try to be. Others wait for it, so it
 * runs next on the caller's P and in the caller's time, whatever its own lane. Of several, the
 * last is the one that runs first. */
void gort__ready_owner(struct g *self, struct g *g);

/* Empties the list. Its Gs run in order. */
void gort__ready_all(struct g *self, struct g_list *list);

#endif
