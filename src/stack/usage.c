/* usage.c: asks the page map about each stack, or about an even sample when there are many. */
#include "stack/usage.h"

#include "os/memory.h"
#include "os/pages.h"

/* Each takes a system call or two, so this many take a few milliseconds. */
enum { SAMPLED_STACKS = 2048 };

#define FOR_EACH_BLOCK(space, slots)                                                   \
    for (struct slots slots = {.arena = load_acquire(&(space)->first)}; (slots).arena; \
         (slots).arena = load_acquire(&(slots).arena->next))                           \
        for ((slots).block = 0; (slots).block < ARENA_BLOCKS; (slots).block++)

/* Of the lowest of these slots. Without the page map it is taken to have one page. */
static uint64_t resident_size(int page_map, struct slots slots) {
    const struct stack_shape *shape = &slots.arena->shape;
    return page_map < 0
               ? gort__os_page_size()
               : gort__os_stack_resident_size(page_map, gort__start_of(slots) + shape->guard_size,
                                              shape->slot_size - shape->guard_size);
}

void gort__space_add_usage(const struct space *space, int page_map, struct stack_usage *usage) {
    uint64_t carved = 0;
    FOR_EACH_BLOCK(space, slots) {
        const struct block *block = gort__block_of(slots);
        usage->reserved +=
            gort__bit_count(load_relaxed(&block->mapped)) * slots.arena->shape.slot_size;
        carved += gort__bit_count(load_relaxed(&block->carved));
    }
    uint64_t stride = 1 + carved / SAMPLED_STACKS;
    uint64_t passed = 0;
    uint64_t sampled = 0;
    uint64_t resident = 0;
    FOR_EACH_BLOCK(space, slots) {
        slots.bits = load_acquire(&gort__block_of(slots)->carved);
        if (slots.bits != 0 && passed++ % stride == 0) {
            for (; slots.bits; slots.bits &= slots.bits - 1, sampled++) {
                resident += resident_size(page_map, slots);
            }
        }
    }
    usage->resident += stride == 1 || sampled == 0 ? resident : resident / sampled * carved;
}
