/* cache.h: a P's store of dead Gs, and of reserved address space for the stacks of its newgs.
 *
 * Every newg and every G, cached or not, holds one reservation from its pool. So a newg that takes
 * a cached G leaves one over, which becomes the P's credit for a later spawn. */
#ifndef GORT_SCHED_STATE_CACHE_H
#define GORT_SCHED_STATE_CACHE_H

#include "base/race.h"
#include "sched/state/sched.h"
#include "stack/guard.h"

/* Small, since what a busy P holds is address space that nobody else can have. */
enum { CREDIT_BATCH = 32, MOST_CREDIT = 2 * CREDIT_BATCH };

/* gort__stack_take(), for stacks that goroutines will run on. */
static inline size_t gort__gs_take(struct stack_pool *pool, struct stack **out, size_t most) {
    struct stacks_taken taken = gort__stack_take(pool, out, most);
    for (size_t i = 0; i < taken.count && (taken.are_cold || gort__guards_ran_out()); i++) {
        uint8_t marks = gort__stack_is_bare(out[i]) ? G_MARK_BARE : 0;
        marks |= taken.are_cold ? G_MARK_COLD : 0;
        atomic_fetch_or(&((struct g *)out[i])->marks, marks);
    }
    return taken.count;
}

/* Returns false if there is no address space left. */
ALWAYS_INLINE bool gort__credit_take(struct p *p) {
    if (unlikely(p->stack_credit == 0)) {
        p->stack_credit = gort__stack_reserve(gort__sched.default_pool, CREDIT_BATCH);
        if (p->stack_credit == 0) {
            return false;
        }
    }
    p->stack_credit--;
    return true;
}

ALWAYS_INLINE void gort__credit_return(struct p *p) {
    if (unlikely(++p->stack_credit > MOST_CREDIT)) {
        p->stack_credit -= MOST_CREDIT / 2;
        gort__stack_unreserve(gort__sched.default_pool, MOST_CREDIT / 2);
    }
}

/* Takes a G against the reservation of a newg. */
ALWAYS_INLINE struct g *gort__cache_take(struct p *p) {
    if (likely(p->cached_count > 0)) {
        gort__credit_return(p);
    } else {
        p->cached_count =
            (uint32_t)gort__gs_take(gort__sched.default_pool, p->cached, G_CACHE_SIZE / 2);
    }
    return (struct g *)p->cached[--p->cached_count];
}

/* Gives the `count` coldest back to the pool. */
static inline void gort__cache_shed(struct p *p, uint32_t count) {
    gort__stack_give(p->cached, count);
    p->cached_count -= count;
    gort__race_ignore_begin(); /* the compiler makes this a memmove */
    for (uint32_t i = 0; i < p->cached_count; i++) {
        p->cached[i] = p->cached[count + i];
    }
    gort__race_ignore_end();
}

/* g may still be on its stack, if it leaves before its P takes or sheds anything more. */
ALWAYS_INLINE void gort__cache_put(struct p *p, struct g *g) {
    if (unlikely(p->cached_count == G_CACHE_SIZE)) {
        gort__cache_shed(p, G_CACHE_SIZE / 2);
    }
    p->cached[p->cached_count++] = &g->stack;
}

static inline void gort__cache_flush(struct p *p) {
    if (p->cached_count > 0) {
        gort__cache_shed(p, p->cached_count);
    }
    if (p->stack_credit > 0) {
        gort__stack_unreserve(gort__sched.default_pool, p->stack_credit);
        p->stack_credit = 0;
    }
}

#endif
