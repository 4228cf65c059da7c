/* space.c: vacant slots are taken from the lowest arena and block, so that the others empty out.
 *
 * An address that has been unmapped is never asked for again, since it may be another's by then.
 * So a gap in a block stays until the whole block has gone. */
#include "stack/space.h"

#include "os/memory.h"
#include "os/pages.h"
#include "stack/guard.h"

enum {
    /* A block of small stacks. A pool starts with that, and makes no gaps to free it. */
    SPARE_BYTES = 20 << 20,
    LARGEST_GROWTH_BYTES = 1280 << 20, /* an arena of the same, unless the slots are wide */
    /* What a crowd of stacks leaves unmapped at the limit, for threads and for malloc. */
    MOST_HEADROOM_BYTES = 16 << 20,
    /* Each gap costs a mapping, and together they may have this part of the process's allowance. */
    MAPPINGS_PER_GAP = 8,
};

enum { UNMAPPING = 1, ONE_PIN = 2 };

/* What all spaces share. */
static struct {
    _Atomic bool refused;
    _Atomic size_t gap_count;
    OWN_CACHE_LINE _Atomic unsigned pins; /* a lock: pins share it, and unmapping has it alone */
} spaces;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t slot_size(const struct space *space) {
    return space->shape.slot_size;
}

void gort__spaces_start(void) {
    store_relaxed(&spaces.refused, false);
    store_relaxed(&spaces.gap_count, 0);
}

void gort__space_stop(struct space *space) {
    struct stack_arena *arena = load_relaxed(&space->first);
    *space = (struct space){0};
    while (arena) {
        struct stack_arena *next = load_relaxed(&arena->next);
        gort__arena_unmap(arena);
        arena = next;
    }
}

/* ---- The accounts ---- */

static void lower_hint(struct stack_arena **hint, struct stack_arena *arena) {
    if (!*hint || arena->serial < (*hint)->serial) {
        *hint = arena;
    }
}

static void occupy_locked(struct space *space, struct slots slots) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    space->vacant -= gort__bit_count(slots.bits);
    gort__block_of(slots)->vacant &= ~slots.bits;
    if (!gort__block_of(slots)->vacant) {
        slots.arena->blocks_with_vacancies &= ~gort__bit(slots.block);
    }
}

static void vacate_locked(struct space *space, struct slots slots) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    space->vacant += gort__bit_count(slots.bits);
    gort__block_of(slots)->vacant |= slots.bits;
    slots.arena->blocks_with_vacancies |= gort__bit(slots.block);
    lower_hint(&space->roomy, slots.arena);
}

static size_t gaps_in(uint64_t mapped) {
    return mapped ? gort__bit_count(~mapped & (mapped << 1 | 1)) : 0;
}

/* Says which slots of their block are mapped from now on. */
static void set_mapped_locked(struct space *space, struct slots slots) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    uint64_t before = atomic_exchange(&gort__block_of(slots)->mapped, slots.bits);
    space->mapped += gort__bit_count(slots.bits) - gort__bit_count(before);
    if (gaps_in(slots.bits) != gaps_in(before)) {
        atomic_fetch_add(&spaces.gap_count, gaps_in(slots.bits) - gaps_in(before));
    }
    if (slots.bits) {
        slots.arena->blocks_in_use |= gort__bit(slots.block);
    } else {
        slots.arena->blocks_in_use &= ~gort__bit(slots.block);
        lower_hint(&space->sparse, slots.arena);
    }
}

/* The lowest `count` of the bits. */
static uint64_t lowest_of(uint64_t bits, size_t count) {
    uint64_t rest = bits;
    for (; rest && count > 0; count--) {
        rest &= rest - 1;
    }
    return bits - rest;
}

/* ---- Growing ---- */

/* Drops the lock meanwhile. Returns an arena with a block that is not in use, or NULL. */
static struct stack_arena *find_sparse_locked(struct space *space) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    while (space->sparse && space->sparse->blocks_in_use == UINT64_MAX) {
        space->sparse = load_relaxed(&space->sparse->next);
    }
    if (space->sparse) {
        return space->sparse;
    }
    gort__unlock(&space->lock, RANK_STACK);
    struct stack_shape shape = space->last ? space->shape : gort__shape_for(space->limit);
    struct stack_arena *arena = gort__arena_map(space->pool, shape);
    gort__lock(&space->lock, RANK_STACK);
    space->shape = shape;
    if (arena) {
        arena->serial = space->last ? space->last->serial + 1 : 0;
        /* Release: hands the header to the walks in stack.c. */
        store_release(space->last ? &space->last->next : &space->first, arena);
        space->last = arena;
        lower_hint(&space->sparse, arena);
    }
    return arena;
}

/* Each growth doubles the pool, within limits. */
static size_t growth_locked(const struct space *space, const struct stack_arena *arena) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    size_t least = SPARE_BYTES / slot_size(space);
    size_t most = gort__bit_count(~arena->blocks_in_use) * BLOCK_SLOTS;
    if (!space->shape.is_wide) {
        most = smaller(most, LARGEST_GROWTH_BYTES / slot_size(space));
    }
    size_t wanted = space->mapped > least ? space->mapped : least;
    return wanted == 0 ? 1 : smaller(wanted, most);
}

/* Wide slots get their place among the page tables (shape.c), and leave a hole above them. So the
 * mappings of a million do not merge into one, which the kernel would lock for a long time. */
static char *map_leaving(const struct space *space, size_t size, size_t headroom) {
    size_t play = space->shape.is_wide ? 2 * PAGE_TABLE_SPAN : 0;
    char *mapping = gort__os_map(headroom + size + play);
    if (!mapping) {
        return NULL;
    }
    size_t below = headroom;
    if (play > 0) {
        below += (WIDE_GUARD_SIZE - ((uintptr_t)mapping + headroom)) % PAGE_TABLE_SPAN;
        gort__os_unmap(mapping + below + size, headroom + play - below);
    }
    if (below > 0) {
        gort__os_unmap(mapping, below);
    }
    return mapping + below;
}

/* Maps *count slots, or if address space is short, as many as leave the headroom. */
static char *map_slots(const struct space *space, size_t *count, size_t headroom) {
    for (; *count > 0; *count /= 2) {
        size_t size = *count * slot_size(space);
        char *start = map_leaving(space, size, headroom);
        if (start) {
            gort__os_prefer_huge_pages(start, size, false);
            return start;
        }
        store_relaxed(&spaces.refused, true);
    }
    return NULL;
}

static void add_blocks_locked(struct space *space, struct stack_arena *arena, char *start,
                              size_t count) {
    space->room += count;
    for (size_t done = 0; done < count; done += BLOCK_SLOTS) {
        struct slots slots = {arena, gort__lowest_bit(~arena->blocks_in_use), UINT64_MAX};
        if (count - done < BLOCK_SLOTS) {
            slots.bits = gort__bit(count - done) - 1;
        }
        store_relaxed(&gort__block_of(slots)->start, start + done * slot_size(space));
        set_mapped_locked(space, slots);
        vacate_locked(space, slots);
    }
}

/* Drops the lock meanwhile. */
static void grow_locked(struct space *space) {
    struct stack_arena *arena = find_sparse_locked(space);
    if (!arena) {
        return;
    }
    size_t count = growth_locked(space, arena);
    size_t headroom = smaller(space->mapped * slot_size(space) / 8, MOST_HEADROOM_BYTES);
    gort__unlock(&space->lock, RANK_STACK);
    char *start = map_slots(space, &count, headroom - headroom % gort__os_page_size());
    gort__lock(&space->lock, RANK_STACK);
    add_blocks_locked(space, arena, start, count);
}

static size_t reserve_and_unlock(struct space *space, size_t count) {
    count = smaller(count, space->room);
    space->room -= count;
    gort__unlock(&space->lock, RANK_STACK);
    return count;
}

size_t gort__space_reserve(struct space *space, size_t count) {
    gort__lock(&space->lock, RANK_STACK);
    return reserve_and_unlock(space, count);
}

/* One thread grows at a time, or a crowd of them would each double the pool. */
size_t gort__space_reserve_or_grow(struct space *space, size_t count) {
    gort__lock(&space->lock, RANK_STACK);
    for (unsigned round = 0; space->room == 0 && space->growing;) {
        gort__unlock(&space->lock, RANK_STACK);
        gort__back_off(&round);
        gort__lock(&space->lock, RANK_STACK);
    }
    if (space->room == 0) {
        space->growing = true;
        grow_locked(space);
        space->growing = false;
    }
    return reserve_and_unlock(space, count);
}

void gort__space_unreserve(struct space *space, size_t count) {
    gort__lock(&space->lock, RANK_STACK);
    space->room += count;
    GORT_ASSERT(space->room <= space->mapped);
    gort__unlock(&space->lock, RANK_STACK);
}

bool gort__stacks_were_refused(void) {
    return load_relaxed(&spaces.refused);
}

/* ---- Taking and giving ---- */

static struct slots take_vacant(struct space *space, size_t most) {
    struct slots slots = {0};
    gort__lock(&space->lock, RANK_STACK);
    while (space->roomy && !space->roomy->blocks_with_vacancies) {
        space->roomy = load_relaxed(&space->roomy->next);
    }
    if (space->roomy) {
        space->carve_batch = smaller(space->carve_batch + 1, GUARD_BATCH);
        slots.arena = space->roomy;
        slots.block = gort__lowest_bit(slots.arena->blocks_with_vacancies);
        slots.bits = lowest_of(gort__block_of(slots)->vacant, smaller(most, space->carve_batch));
        occupy_locked(space, slots);
    }
    gort__unlock(&space->lock, RANK_STACK);
    return slots;
}

/* One call for the batch is cheaper than a fault for each. */
static NOINLINE void populate_first_pages(struct stack *const *stacks, size_t count) {
    struct iovec ranges[GUARD_BATCH];
    size_t page = gort__os_page_size();
    for (size_t i = 0; i < count; i++) {
        ranges[i] = (struct iovec){gort__stack_end(stacks[i]) - page, page};
    }
    gort__os_advise(PAGES_POPULATE, ranges, count);
}

size_t gort__space_take(struct space *space, struct stack **out, size_t most) {
    struct slots slots = take_vacant(space, most);
    if (!slots.bits) {
        return 0;
    }
    struct slots uncarved = slots;
    uncarved.bits &= ~load_relaxed(&gort__block_of(slots)->carved);
    if (uncarved.bits) {
        gort__guards_install(uncarved);
        gort__arena_publish(uncarved);
    }
    size_t count = 0;
    for (; slots.bits; slots.bits &= slots.bits - 1) {
        out[count++] = gort__record_of(slots);
    }
    if (count > 1 && gort__guard_markers_work()) {
        populate_first_pages(out, count);
    }
    return count;
}

void gort__space_vacate(struct space *space, struct stack *const *stacks, size_t count) {
    gort__lock(&space->lock, RANK_STACK);
    for (size_t i = 0; i < count; i++) {
        vacate_locked(space, gort__slot_of(stacks[i]));
    }
    gort__unlock(&space->lock, RANK_STACK);
}

/* ---- Unmapping ---- */

void gort__stacks_pin(void) {
    for (unsigned round = 0; atomic_fetch_add(&spaces.pins, ONE_PIN) & UNMAPPING;) {
        gort__stacks_unpin();
        while (atomic_load(&spaces.pins) & UNMAPPING) {
            gort__back_off(&round);
        }
    }
}

void gort__stacks_unpin(void) {
    atomic_fetch_sub(&spaces.pins, ONE_PIN);
}

/* The run of this block's slots that may be unmapped next, or 0. */
static uint64_t unwanted_locked(const struct space *space, const struct block *block,
                                bool may_make_gaps) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    uint64_t run = gort__lowest_run(block->vacant);
    if (block->vacant == load_relaxed(&block->mapped) && gort__bit_count(run) <= space->room) {
        return run;
    }
    size_t spare = smaller(SPARE_BYTES / slot_size(space), BLOCK_SLOTS);
    return may_make_gaps && space->vacant > spare
               ? lowest_of(run, smaller(space->room, space->vacant - spare))
               : 0;
}

static struct slots find_unwanted_locked(const struct space *space, struct stack_arena *arena,
                                         size_t block, bool may_make_gaps) {
    GORT_ASSERT(gort__lock_held(&space->lock, RANK_STACK));
    uint64_t ahead = arena->blocks_with_vacancies & UINT64_MAX << block;
    struct slots run = {.arena = arena};
    for (; ahead && !run.bits; ahead &= ahead - 1) {
        run.block = gort__lowest_bit(ahead);
        run.bits = unwanted_locked(space, gort__block_of(run), may_make_gaps);
    }
    return run;
}

/* Drops the lock meanwhile. Returns false if the kernel refuses. */
static bool unmap_locked(struct space *space, struct slots run) {
    occupy_locked(space, run);
    space->room -= gort__bit_count(run.bits);
    gort__unlock(&space->lock, RANK_STACK);

    atomic_fetch_or(&spaces.pins, UNMAPPING);
    for (unsigned round = 0; atomic_load(&spaces.pins) != UNMAPPING;) {
        gort__back_off(&round);
    }
    bool unmapped = gort__arena_unmap_slots(run);
    if (unmapped) {
        gort__guards_forget(run);
    }
    atomic_fetch_sub(&spaces.pins, UNMAPPING);

    gort__lock(&space->lock, RANK_STACK);
    if (unmapped) {
        run.bits ^= load_relaxed(&gort__block_of(run)->mapped);
        set_mapped_locked(space, run);
    } else {
        vacate_locked(space, run);
        space->room += gort__bit_count(run.bits);
    }
    return unmapped;
}

bool gort__space_unmap(struct space *space, struct stack_arena *arena, size_t *block,
                       enum unmap_scope scope) {
    bool may_make_gaps = scope == UNMAP_GAPS &&
                         load_relaxed(&spaces.gap_count) < gort__mapping_limit() / MAPPINGS_PER_GAP;
    gort__lock(&space->lock, RANK_STACK);
    struct slots run = find_unwanted_locked(space, arena, *block, may_make_gaps);
    bool unmapped = run.bits && unmap_locked(space, run);
    gort__unlock(&space->lock, RANK_STACK);
    *block = run.block;
    return unmapped;
}
