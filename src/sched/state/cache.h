/* cache.h: a P's store of dead Gs, and of reserved address space for the stacks of its newgs.
 * It has one cache for each of the default pools, under the same number.
 *
 * Every newg and every G, cached or not, holds one reservation from its pool. So a newg that takes
 * a cached G leaves one over, which the P keeps for a later spawn. */
#ifndef GORT_SCHED_STATE_CACHE_H
#define GORT_SCHED_STATE_CACHE_H

#include "base/race.h"
#include "sched/state/sched.h"
#include "stack/guard.h"

/* Small, since what a busy P holds is address space that nobody else can have. */
enum { RESERVATION_BATCH = 32, MOST_RESERVATIONS = 2 * RESERVATION_BATCH };

enum { NO_CACHE = DEFAULT_POOLS };

/* For a slow path that would enlarge the frame at the base of every goroutine's stack. */
#define OUT_OF_LINE __attribute__((unused)) static NOINLINE

/* Where a newg with these options, which may be NULL, gets its stack. */
ALWAYS_INLINE struct stack_pool *gort__pool_for(const struct spawn_options *options) {
    if (options && options->pool) {
        return options->pool;
    }
    return gort__default_pool(options && options->private_stack ? POOL_PRIVATE : POOL_ORDINARY);
}

OUT_OF_LINE unsigned gort__cache_for_unusual(const struct spawn_options *options) {
    const struct stack_pool *pool = gort__pool_for(options);
    if (pool == gort__default_pool(POOL_ORDINARY)) {
        return POOL_ORDINARY;
    }
    return pool == gort__default_pool(POOL_PRIVATE) ? POOL_PRIVATE : NO_CACHE;
}

/* Where a newg gets its G, or NO_CACHE. If the two pools are one, so are the caches. */
ALWAYS_INLINE unsigned gort__cache_for(const struct spawn_options *options) {
    bool is_usual = !options || (!options->pool && !options->private_stack);
    return likely(is_usual) ? POOL_ORDINARY : gort__cache_for_unusual(options);
}

/* gort__stack_take(), for stacks that goroutines will run on. */
static inline size_t gort__gs_take(struct stack_pool *pool, struct stack **out, size_t most) {
    struct stacks_taken taken = gort__stack_take(pool, out, most);
    for (size_t i = 0; i < taken.count && (taken.are_cold || gort__guards_ran_out()); i++) {
        uint8_t marks = gort__stack_is_unguarded(out[i]) ? G_MARK_UNGUARDED : 0;
        marks |= taken.are_cold ? G_MARK_COLD : 0;
        atomic_fetch_or(&((struct g *)out[i])->marks, marks);
    }
    return taken.count;
}

/* Returns false if there is no address space left. */
ALWAYS_INLINE bool gort__reservation_take(struct p *p, unsigned cache) {
    if (unlikely(p->reserved_stacks[cache] == 0)) {
        p->reserved_stacks[cache] =
            (uint32_t)gort__stack_reserve(gort__default_pool(cache), RESERVATION_BATCH);
        if (p->reserved_stacks[cache] == 0) {
            return false;
        }
    }
    p->reserved_stacks[cache]--;
    return true;
}

ALWAYS_INLINE void gort__reservation_return(struct p *p, unsigned cache) {
    if (unlikely(++p->reserved_stacks[cache] > MOST_RESERVATIONS)) {
        p->reserved_stacks[cache] -= MOST_RESERVATIONS / 2;
        gort__stack_unreserve(gort__default_pool(cache), MOST_RESERVATIONS / 2);
    }
}

/* Takes a G against the reservation of a newg. */
ALWAYS_INLINE struct g *gort__cache_take(struct p *p, unsigned cache) {
    if (likely(p->cached_count[cache] > 0)) {
        gort__reservation_return(p, cache);
    } else {
        p->cached_count[cache] =
            (uint32_t)gort__gs_take(gort__default_pool(cache), p->cached[cache], G_CACHE_SIZE / 2);
    }
    return (struct g *)p->cached[cache][--p->cached_count[cache]];
}

/* Gives the `count` coldest back to the pool. */
OUT_OF_LINE void gort__cache_shed(struct p *p, unsigned cache, uint32_t count) {
    gort__stack_give(p->cached[cache], count);
    p->cached_count[cache] -= count;
    gort__race_ignore_begin(); /* the compiler makes this a memmove */
    for (uint32_t i = 0; i < p->cached_count[cache]; i++) {
        p->cached[cache][i] = p->cached[cache][count + i];
    }
    gort__race_ignore_end();
}

/* g may still be on its stack, if it leaves before its P takes or sheds anything more. */
ALWAYS_INLINE void gort__cache_put(struct p *p, struct g *g) {
    unsigned cache = g->cache;
    if (unlikely(p->cached_count[cache] == G_CACHE_SIZE)) {
        gort__cache_shed(p, cache, G_CACHE_SIZE / 2);
    }
    p->cached[cache][p->cached_count[cache]++] = &g->stack;
}

static inline void gort__cache_flush(struct p *p) {
    for (unsigned cache = 0; cache < DEFAULT_POOLS; cache++) {
        if (p->cached_count[cache] > 0) {
            gort__cache_shed(p, cache, p->cached_count[cache]);
        }
        if (p->reserved_stacks[cache] > 0) {
            gort__stack_unreserve(gort__default_pool(cache), p->reserved_stacks[cache]);
            p->reserved_stacks[cache] = 0;
        }
    }
}

/* Gives the stacks of the idle Ps back to the pools, where they can be trimmed. An idle P belongs
 * to whoever holds the lock. */
static inline void gort__flush_idle_caches_locked(void) {
    GORT_ASSERT_SCHED_LOCKED();
    for (struct p *p = gort__sched.idle_ps; p; p = p->next_idle) {
        gort__cache_flush(p);
    }
}

#endif
