/* hold.h: a *hold* keeps a G from being resumed while somebody else works on its stack.
 *
 * The holder sets G_MARK_HELD and then reads the G's state and sp, sequentially consistent. It may
 * work on the frames if the G is still G_WAITING and sp is not NULL. A waker moves the state before
 * it queues the G, and whoever dequeues it does so by a read-modify-write before reading the marks.
 * So either the holder sees that the G is awake, or the resumer sees the mark. Wakers never touch
 * a private stack, so they need not look.
 *
 * A resumer also makes the G G_RUNNING before it reads the marks, though with no fence. So the same
 * goes for a G that is runnable or dead, if the holder pays for a barrier in every thread.
 *
 * A holder is inside the runtime. Unless it is the monitor, it has also pinned the stacks. */
#ifndef GORT_SCHED_MEMORY_HOLD_H
#define GORT_SCHED_MEMORY_HOLD_H

#include "sched/state/sched.h"

/* Returns false if g is held already, or has any of the `unwanted` marks. */
static inline bool gort__hold(struct g *g, unsigned unwanted) {
    uint8_t marks = load_relaxed(&g->marks);
    return !(marks & (G_MARK_HELD | unwanted)) &&
           atomic_compare_exchange_strong(&g->marks, &marks, (uint8_t)(marks | G_MARK_HELD));
}

/* Leaves these further marks on g. Pairs with gort__await_holder(). */
static inline void gort__let_go(struct g *g, unsigned added) {
    uint8_t marks = load_relaxed(&g->marks);
    while (!atomic_compare_exchange_weak(&g->marks, &marks,
                                         (uint8_t)((marks | added) - G_MARK_HELD))) {
    }
}

/* Holds g if it is parked and its frames are on its stack. Returns its sp, or NULL. */
static inline const char *gort__hold_parked(struct g *g) {
    if (gort__g_state(g) != G_WAITING || !gort__hold(g, G_MARK_PACKED)) {
        return NULL;
    }
    gort__racy();
    const char *sp = atomic_load(&g->state) == G_WAITING ? atomic_load(&g->sp) : NULL;
    /* A G that ends its own wait does not look at its marks, and may even have ended since. */
    if (!sp || atomic_load(&g->state) != G_WAITING) {
        gort__let_go(g, 0);
        return NULL;
    }
    return sp;
}

/* For g's owner: clears its marks once nobody holds it, and returns them. A later holder finds it
 * awake. */
static inline unsigned gort__await_holder(struct g *g) {
    uint8_t marks = load_relaxed(&g->marks);
    for (unsigned round = 0;
         (marks & G_MARK_HELD) || !atomic_compare_exchange_strong(&g->marks, &marks, 0);) {
        gort__back_off(&round);
        marks = load_relaxed(&g->marks);
    }
    return marks;
}

#endif
