/* pack.h: keeping a parked goroutine's frames off its stack, which then needs no memory. */
#ifndef GORT_SCHED_MEMORY_PACK_H
#define GORT_SCHED_MEMORY_PACK_H

#include "sched/state/g.h"

enum { PACK_BATCH = 32 };

/* The bytes from g->sp up to g->stack.top. g->packed has them from packing to unpacking. */
struct packed_stack {
    uint32_t size;
    uint32_t offset; /* from the start of its slab (pack.c) */
    char bytes[];
};

/* Where to read what belongs at `address` of a live G's stack: there, unless the G is packed.
 * For whoever has stopped the world. */
static inline const void *gort__stack_view(const struct g *g, const void *address) {
    const struct packed_stack *packed = g->packed;
    if (!packed) {
        return address;
    }
    uintptr_t offset = (uintptr_t)address - ((uintptr_t)g->stack.top - packed->size);
    return offset < packed->size ? packed->bytes + offset : address;
}

/* For the holder of a parked G (hold.h): whether packing it is allowed, and worth it. */
bool gort__may_pack(const struct g *g, const char *sp);
/* Packs up to PACK_BATCH of those, as far as memory and the kernel allow, and lets go of them. */
void gort__pack(struct g *const *gs, size_t count);
/* There will be no more packing for a while. */
void gort__pack_pause(void);
void gort__pack_stop(void);

/* Whether, since the last call, a slab has been left with too little on it. */
bool gort__slabs_became_sparse(void);
/* For the monitor: if g is packed on such a slab, moves it to another. */
void gort__repack(struct g *g);

/* For the G's owner. */
void gort__unpack(struct g *g);

#endif
