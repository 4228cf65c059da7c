/* latency.h: timing a sample of the waits from runnable to running, for gort_stats.
 *
 * Two readings of the clock cost more than a switch. So whoever makes a goroutine runnable counts
 * down, and only at zero notes the time, in a table by the goroutine's id. The count is longer the
 * faster it runs out, and a timed wait stands for as many as that is on average. The queue that
 * carries the goroutine also carries the note to whoever runs it.
 *
 * All of it is called inside the runtime, and a begin comes before the goroutine is queued. */
#ifndef GORT_SCHED_STATE_LATENCY_H
#define GORT_SCHED_STATE_LATENCY_H

#include "sched/state/sched.h"

enum { LATENCY_SLOTS = 4096 };

/* For each slot, 0 if it is free, or else its goroutine's tag. They are packed close, since each
 * goroutine that starts has to ask. */
extern INTERNAL _Atomic uint8_t gort__latency_tags[LATENCY_SLOTS];

ALWAYS_INLINE uint8_t gort__latency_tag(uint64_t id) {
    return (uint8_t)(id / LATENCY_SLOTS * 2 + 1);
}

/* Each returns whether the wait is being timed. The first is for when the countdown has run out. */
__attribute__((cold)) bool gort__latency_sample(struct p *p, uint64_t id);
bool gort__latency_time(uint64_t id, unsigned weight_log2);
__attribute__((cold)) void gort__latency_record(struct p *p, struct g *g);

/* p may be NULL. Those without one share a countdown, and a lost update only lengthens it. */
ALWAYS_INLINE bool gort__latency_is_due(struct p *p) {
    struct countdown *countdown = p ? &p->countdown : &gort__sched.countdown;
    int32_t left = load_relaxed(&countdown->left) - 1;
    store_relaxed(&countdown->left, left);
    return unlikely(left < 0);
}

ALWAYS_INLINE void gort__latency_begin(struct p *p, struct g *g) {
    if (gort__latency_is_due(p)) {
        g->is_timed = gort__latency_sample(p, g->origin.id);
    }
}

ALWAYS_INLINE void gort__latency_begin_new(struct p *p, const struct newg *newg) {
    if (gort__latency_is_due(p)) {
        gort__latency_sample(p, newg->id);
    }
}

/* For a wait that is rare, and costs far more than timing it. */
static inline void gort__latency_begin_surely(struct g *g) {
    g->is_timed = gort__latency_time(g->origin.id, 0);
}

/* For a G that has just taken on a new goroutine. The slot may turn out to be another's. */
ALWAYS_INLINE void gort__latency_inherit(struct g *g) {
    uint64_t id = g->origin.id;
    g->is_timed = load_relaxed(&gort__latency_tags[id % LATENCY_SLOTS]) == gort__latency_tag(id);
}

/* For p's owner, as g gets it. */
ALWAYS_INLINE void gort__latency_end(struct p *p, struct g *g) {
    if (unlikely(g->is_timed)) {
        gort__latency_record(p, g);
    }
}

#endif
