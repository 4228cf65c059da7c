/* pack_early.c: packs private stacks as fast as new ones come into use. The sweep would come too
 * late to lower the peak of memory, so the threads that add to it do the packing.
 *
 * A ring remembers the last private stacks to be given a page. Each that joins pushes out the
 * oldest, which is packed if it is parked, and stands for a free stack to be discarded if it is
 * dead. Fewer stacks than the ring holds are left to the sweep.
 *
 * An entry is only a hint. It may be missed, or name a G that has ended and begun again, so nothing
 * here is ordered: the hold decides. */
#include "sched/memory/pack_early.h"

#include "os/memory.h"
#include "sched/memory/hold.h"
#include "sched/memory/pack.h"

enum {
    RING_SIZE = 8192,       /* 32 MiB of first pages */
    LEAD = 16 * PACK_BATCH, /* entries leave this early, before other threads overwrite them */
};

struct ring {
    OWN_CACHE_LINE _Atomic size_t joined;
    OWN_CACHE_LINE _Atomic(struct g *) gs[RING_SIZE];
    _Atomic bool may_pack[RING_SIZE];
};

static _Atomic(struct ring *) mapped_ring;

/* A program that has no private stacks has no ring. Returns NULL if memory is short. */
static struct ring *find_ring(void) {
    struct ring *ring = load_acquire(&mapped_ring);
    struct ring *fresh = ring ? NULL : gort__os_map(sizeof *fresh);
    if (fresh && !atomic_compare_exchange_strong(&mapped_ring, &ring, fresh)) {
        gort__os_unmap(fresh, sizeof *fresh);
    }
    return ring ? ring : fresh;
}

/* Most of them have one size of stack, so the dead are taken to be of the newcomer's pool. */
static void push_out_batch(struct ring *ring, size_t first, struct stack_pool *pool) {
    struct g *parked[PACK_BATCH];
    size_t parked_count = 0;
    size_t dead_count = 0;
    gort__stacks_pin();
    for (size_t i = first; i < first + PACK_BATCH; i++) {
        struct g *g = load_relaxed(&ring->gs[i]);
        const char *sp = g && load_relaxed(&ring->may_pack[i]) ? gort__hold_parked(g) : NULL;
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
    struct ring *ring = find_ring();
    if (!ring) {
        return;
    }
    size_t place = atomic_fetch_add(&ring->joined, 1) % RING_SIZE;
    store_relaxed(&ring->gs[place], g);
    store_relaxed(&ring->may_pack[place], may_pack);
    if (place % PACK_BATCH == 0) {
        push_out_batch(ring, (place + LEAD) % RING_SIZE, gort__stack_pool_of(&g->stack));
    }
}

void gort__pack_early_stop(void) {
    struct ring *ring = atomic_exchange(&mapped_ring, NULL);
    if (ring) {
        gort__os_unmap(ring, sizeof *ring);
    }
}
