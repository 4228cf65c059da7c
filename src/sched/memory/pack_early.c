/* pack_early.c: the sweep would come too late to lower the peak, so whoever adds to it packs.
 *
 * A ring remembers the last private stacks to be given a page. Each that joins pushes out the
 * oldest, which is packed if it is parked, and stands for a free stack to be discarded if it is
 * dead. Fewer stacks than the ring holds are left to the sweep.
 *
 * An entry is only a hint. It may be missed, or name a G that has ended and begun again, so nothing
 * here is ordered: the hold decides. */
#include "sched/memory/pack_early.h"

#include "sched/memory/hold.h"
#include "sched/memory/pack.h"

enum {
    RING_SIZE = 8192,       /* 32 MiB of first pages */
    LEAD = 16 * PACK_BATCH, /* entries leave this early, before other threads overwrite them */
};

static struct {
    OWN_CACHE_LINE _Atomic size_t joined;
    OWN_CACHE_LINE _Atomic(struct g *) gs[RING_SIZE];
    _Atomic bool may_pack[RING_SIZE];
} ring;

/* Most of them have one size of stack, so the dead are taken to be of the newcomer's pool. */
static void push_out_batch(size_t first, struct stack_pool *pool) {
    struct g *parked[PACK_BATCH];
    size_t parked_count = 0;
    size_t dead_count = 0;
    gort__stacks_pin();
    for (size_t i = first; i < first + PACK_BATCH; i++) {
        struct g *g = load_relaxed(&ring.gs[i]);
        const char *sp = g && load_relaxed(&ring.may_pack[i]) ? gort__hold_parked(g) : NULL;
        if (sp && gort__may_pack(g, sp)) {
            parked[parked_count++] = g;
        } else if (sp) {
            gort__let_go(g, 0);
        } else if (g && gort__g_state(g) == G_DEAD) {
            dead_count++;
        }
    }
    gort__pack(parked, parked_count);
    gort__stacks_unpin();
    if (dead_count > 0) {
        gort__stacks_shed(pool, dead_count);
    }
}

void gort__pack_early_note(struct g *g, bool may_pack) {
    size_t place = atomic_fetch_add(&ring.joined, 1) % RING_SIZE;
    store_relaxed(&ring.gs[place], g);
    store_relaxed(&ring.may_pack[place], may_pack);
    if (place % PACK_BATCH == 0) {
        push_out_batch((place + LEAD) % RING_SIZE, gort__stack_pool_of(&g->stack));
    }
}

void gort__pack_early_stop(void) {
    size_t joined = atomic_exchange(&ring.joined, 0);
    for (size_t i = 0; i < joined && i < RING_SIZE; i++) {
        store_relaxed(&ring.gs[i], NULL);
    }
}
