/* arena.h: a table of 64 blocks, each of up to 64 slots for a stack.
 *
 *     the arena   | header | the records of block 0 | the records of block 1 | ...
 *     a block     | guard 0, stack 0 | guard 1, stack 1 | ...
 *
 * The arena stays mapped. Its blocks lie elsewhere, and come and go. A mapped slot costs only
 * address space until it is carved, which gives it a guard and fills in its record. */
#ifndef GORT_STACK_ARENA_H
#define GORT_STACK_ARENA_H

#include "base/compiler.h"
#include "stack/shape.h"
#include "stack/stack.h"

enum {
    BLOCK_SLOTS = 64,
    ARENA_BLOCKS = 64,
    ARENA_SLOTS = ARENA_BLOCKS * BLOCK_SLOTS,
};

/* Each set has one bit a slot. */
struct block {
    /* Written under the lock of its space. */
    _Atomic(char *) start;
    _Atomic uint64_t mapped;
    uint64_t vacant; /* mapped and free, with no pages */

    /* A slot's bit is changed by whoever holds the slot. */
    _Atomic uint64_t carved;
    _Atomic uint64_t protected; /* its guard was made by mprotect */
    _Atomic uint64_t bare;      /* it has no guard */
};

struct stack_arena {
    /* Fixed. */
    struct stack_pool *pool;
    struct stack_shape shape;
    char *records;
    size_t serial; /* its place in the list of its space */

    /* Written under the lock of its space. */
    _Atomic(struct stack_arena *) next;
    uint64_t blocks_in_use, blocks_with_vacancies;
    struct block blocks[ARENA_BLOCKS];
};

/* Some slots of one block. */
struct slots {
    struct stack_arena *arena;
    size_t block;
    uint64_t bits;
};

/* Returns an arena with no block in use, or NULL. */
struct stack_arena *gort__arena_map(struct stack_pool *pool, struct stack_shape shape);
/* Unmaps its blocks too. */
void gort__arena_unmap(struct stack_arena *arena);

/* Fills in the records of slots that the caller holds, for the walks below to find. */
void gort__arena_publish(struct slots slots);
/* Unmaps neighbouring slots that the caller holds, and uncarves them, unless the kernel refuses. */
bool gort__arena_unmap_slots(struct slots run);
void gort__arena_omit_uncarved(struct stack_arena *arena);

/* The first record from *index on of a carved slot, or of a protected one. Moves *index past it. */
struct stack *gort__arena_next(struct stack_arena *arena, size_t *index, bool only_protected);
/* The record of the carved slot that holds `address`, or NULL. */
struct stack *gort__arena_at(struct stack_arena *arena, const void *address);
bool gort__arena_overlaps(struct stack_arena *arena, const void *start, size_t size,
                          bool with_gaps);

static inline uint64_t gort__bit(size_t index) {
    return UINT64_C(1) << index;
}

static inline size_t gort__lowest_bit(uint64_t bits) {
    return (size_t)__builtin_ctzll(bits);
}

static inline size_t gort__bit_count(uint64_t bits) {
    return (size_t)__builtin_popcountll(bits);
}

/* The lowest of the runs of set bits. Adding one at its foot carries through it. */
static inline uint64_t gort__lowest_run(uint64_t bits) {
    return bits & ~(bits + (bits & -bits));
}

static inline struct block *gort__block_of(struct slots slots) {
    return &slots.arena->blocks[slots.block];
}

/* The record of the lowest of these slots. */
static inline struct stack *gort__record_of(struct slots slots) {
    size_t index = slots.block * BLOCK_SLOTS + gort__lowest_bit(slots.bits);
    return (struct stack *)(slots.arena->records + index * STACK_RECORD_SIZE);
}

static inline struct slots gort__slot_of(const struct stack *stack) {
    size_t index = (size_t)((const char *)stack - stack->arena->records) / STACK_RECORD_SIZE;
    return (struct slots){stack->arena, index / BLOCK_SLOTS, gort__bit(index % BLOCK_SLOTS)};
}

/* Where the guard of the lowest of these slots begins. */
static inline char *gort__start_of(struct slots slots) {
    return load_relaxed(&gort__block_of(slots)->start) +
           gort__lowest_bit(slots.bits) * slots.arena->shape.slot_size;
}

/* Where the first frame of the lowest of these slots goes. */
static inline char *gort__top_of(struct slots slots) {
    const struct stack_shape *shape = &slots.arena->shape;
    return gort__shape_top(shape, gort__start_of(slots) + shape->slot_size,
                           slots.block * BLOCK_SLOTS + gort__lowest_bit(slots.bits));
}

#endif
