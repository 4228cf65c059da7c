/* arena.c: finding a slot from its record or an address, and the parts of a stack from its slot. */
#include "stack/arena.h"

#include "os/memory.h"
#include "os/pages.h"

static size_t round_up(size_t size, size_t power_of_two) {
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static size_t slot_size(const struct stack_arena *arena) {
    return arena->shape.slot_size;
}

static size_t size_of(struct slots run) {
    return gort__bit_count(run.bits) * slot_size(run.arena);
}

static size_t header_size(void) {
    return round_up(sizeof(struct stack_arena), gort__os_page_size());
}

static size_t arena_size(void) {
    return header_size() + (size_t)ARENA_SLOTS * STACK_RECORD_SIZE;
}

struct stack_arena *gort__arena_map(struct stack_pool *pool, struct stack_shape shape) {
    struct stack_arena *arena = gort__os_map(arena_size());
    if (arena) {
        gort__os_prefer_huge_pages(arena, arena_size(), false);
        arena->pool = pool;
        arena->shape = shape;
        arena->records = (char *)arena + header_size();
    }
    return arena;
}

static void for_each_run(struct slots slots, bool (*fn)(void *start, size_t size)) {
    for (struct slots run = slots; (run.bits = gort__lowest_run(slots.bits));) {
        fn(gort__start_of(run), size_of(run));
        slots.bits -= run.bits;
    }
}

void gort__arena_unmap(struct stack_arena *arena) {
    for (size_t block = 0; block < ARENA_BLOCKS; block++) {
        uint64_t mapped = load_relaxed(&arena->blocks[block].mapped);
        for_each_run((struct slots){arena, block, mapped}, gort__os_unmap);
    }
    gort__os_unmap(arena, arena_size());
}

void gort__arena_omit_uncarved(struct stack_arena *arena) {
    for (size_t i = 0; i < ARENA_BLOCKS; i++) {
        const struct block *block = &arena->blocks[i];
        uint64_t uncarved = load_acquire(&block->mapped) & ~load_relaxed(&block->carved);
        for_each_run((struct slots){arena, i, uncarved}, gort__os_omit_from_core);
    }
}

void gort__arena_publish(struct slots slots) {
    for (struct slots left = slots; left.bits; left.bits &= left.bits - 1) {
        struct stack *stack = gort__record_of(left);
        stack->top = gort__top_of(left);
        stack->arena = slots.arena;
    }
    /* Hands the records to the acquire loads in gort__arena_next() and gort__arena_at(). */
    atomic_fetch_or(&gort__block_of(slots)->carved, slots.bits);
}

/* A page that is shared with the record of another slot stays. */
static void discard_records(struct slots run) {
    size_t page = gort__os_page_size();
    uintptr_t first = (uintptr_t)gort__record_of(run);
    uintptr_t from = round_up(first, page);
    uintptr_t to = (first + gort__bit_count(run.bits) * STACK_RECORD_SIZE) / page * page;
    if (from < to) {
        gort__os_discard((void *)from, to - from);
    }
}

bool gort__arena_unmap_slots(struct slots run) {
    /* Once they are unmapped the addresses may be another's, so they are forgotten first. */
    struct block *block = gort__block_of(run);
    uint64_t carved = atomic_fetch_and(&block->carved, ~run.bits) & run.bits;
    if (!gort__os_unmap(gort__start_of(run), size_of(run))) {
        atomic_fetch_or(&block->carved, carved);
        return false;
    }
    /* The run may have joined others. */
    uint64_t gone = ~load_relaxed(&block->mapped) | run.bits;
    while (!(gort__lowest_run(gone) & run.bits)) {
        gone -= gort__lowest_run(gone);
    }
    discard_records((struct slots){run.arena, run.block, gort__lowest_run(gone)});
    return true;
}

struct stack *gort__arena_next(struct stack_arena *arena, size_t *index, bool only_protected) {
    for (size_t at = *index; at < ARENA_SLOTS; at = round_up(at + 1, BLOCK_SLOTS)) {
        const struct block *block = &arena->blocks[at / BLOCK_SLOTS];
        uint64_t ahead = load_acquire(&block->carved) & UINT64_MAX << at % BLOCK_SLOTS;
        if (only_protected) {
            ahead &= load_relaxed(&block->protected);
        }
        if (ahead) {
            *index = at / BLOCK_SLOTS * BLOCK_SLOTS + gort__lowest_bit(ahead) + 1;
            return gort__record_of((struct slots){arena, at / BLOCK_SLOTS, ahead});
        }
    }
    return NULL;
}

struct stack *gort__arena_at(struct stack_arena *arena, const void *address) {
    for (size_t block = 0; block < ARENA_BLOCKS; block++) {
        uint64_t carved = load_acquire(&arena->blocks[block].carved);
        size_t offset = (uintptr_t)address - (uintptr_t)load_relaxed(&arena->blocks[block].start);
        if (offset < BLOCK_SLOTS * slot_size(arena)) {
            uint64_t bit = gort__bit(offset / slot_size(arena));
            if (carved & bit) {
                return gort__record_of((struct slots){arena, block, bit});
            }
        }
    }
    return NULL;
}

bool gort__arena_overlaps(struct stack_arena *arena, const void *start, size_t size,
                          bool with_gaps) {
    for (struct slots run = {.arena = arena}; run.block < ARENA_BLOCKS; run.block++) {
        uint64_t left = load_acquire(&gort__block_of(run)->mapped);
        if (left && with_gaps) {
            left = UINT64_MAX >> __builtin_clzll(left);
        }
        for (; (run.bits = gort__lowest_run(left)); left -= run.bits) {
            uintptr_t first = (uintptr_t)gort__start_of(run);
            if ((uintptr_t)start < first + size_of(run) && (uintptr_t)start + size > first) {
                return true;
            }
        }
    }
    return false;
}

char *gort__stack_end(const struct stack *stack) {
    return (char *)round_up((uintptr_t)stack->top, gort__os_page_size());
}

char *gort__stack_slot_end(const struct stack *stack) {
    return gort__shape_slot_end(&stack->arena->shape, stack->top);
}

char *gort__stack_bottom(const struct stack *stack) {
    const struct stack_shape *shape = &stack->arena->shape;
    return gort__stack_slot_end(stack) - shape->slot_size + shape->guard_size;
}

size_t gort__stack_size(const struct stack *stack) {
    return (size_t)(gort__stack_end(stack) - gort__stack_bottom(stack));
}

size_t gort__stack_limit(const struct stack *stack) {
    return stack->arena->shape.limit;
}

size_t gort__stack_guard_size(const struct stack *stack) {
    return stack->arena->shape.guard_size;
}

struct stack_pool *gort__stack_pool_of(const struct stack *stack) {
    return stack->arena->pool;
}
