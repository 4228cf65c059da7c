/* space.h: the address space of one pool: mapping it, counting it and giving it back.
 *
 * Invariant: every mapped slot is counted once, in `room` or in somebody's reservation, and a stack
 *            in use has a reservation. So the holder of one more finds a free slot, unless that is
 *            being trimmed for a moment. Unmapping takes its slots out of `room`.
 * No system call is made under the lock. */
#ifndef GORT_STACK_SPACE_H
#define GORT_STACK_SPACE_H

#include "base/lock.h"
#include "stack/arena.h"

struct space {
    /* Fixed. */
    struct stack_pool *pool;
    size_t limit;

    OWN_CACHE_LINE struct lock lock;
    bool growing;                /* somebody is mapping more, and alone may put blocks in use */
    struct stack_shape shape;    /* set by whoever first does that */
    size_t mapped, vacant, room; /* in slots */
    size_t carve_batch;          /* grows, so that a small program carves little */
    struct stack_arena *roomy;   /* no arena before it has a vacancy */
    struct stack_arena *sparse;  /* no arena before it has a block that is not in use */
    struct stack_arena *last;
    _Atomic(struct stack_arena *) first;
};

void gort__spaces_start(void);
/* Unmaps everything. */
void gort__space_stop(struct space *space);

/* Reserves up to `count` of the slots that are mapped already, and returns how many. */
size_t gort__space_reserve(struct space *space, size_t count);
/* The same, but maps more if need be. Returns 0 only if the kernel refuses. */
size_t gort__space_reserve_or_grow(struct space *space, size_t count);
void gort__space_unreserve(struct space *space, size_t count);

/* Takes up to `most` vacant slots, carves those that need it, and stores their records. */
size_t gort__space_take(struct space *space, struct stack **out, size_t most);
/* Makes vacant the slots of these free stacks, which have no pages. */
void gort__space_vacate(struct space *space, struct stack *const *stacks, size_t count);

/* Unmaps one run of vacant slots in the arena's blocks from *block on, and moves *block up to it.
 * Returns false if there is none that may go. */
bool gort__space_unmap(struct space *space, struct stack_arena *arena, size_t *block,
                       enum unmap_scope scope);

#endif
