#include "stack/usage.h"

#include "os/memory.h"
#include "os/pages.h"

/* The kernel looks at every page that it is asked about, and this many take a few milliseconds. */
enum { SAMPLED_PAGES = 1 << 18 };

#define FOR_EACH_BLOCK(space, block)                                                              \
    for (struct stack_arena *arena = load_acquire(&(space)->first); arena;                        \
         arena = load_acquire(&arena->next))                                                      \
        for (const struct block *(block) = arena->blocks; (block) < arena->blocks + ARENA_BLOCKS; \
             (block)++)

/* Of these slots of a block. Neighbours are asked about together. Without /proc, each is taken to
 * have one page. */
static uint64_t resident_size(int page_map, const struct block *block, uint64_t slots,
                              size_t slot_size) {
    if (page_map < 0) {
        return gort__bit_count(slots) * gort__os_page_size();
    }
    char *start = load_relaxed(&block->start);
    uint64_t size = 0;
    for (uint64_t run; start && (run = gort__lowest_run(slots)); slots &= ~run) {
        size += gort__os_resident_size(page_map, start + gort__lowest_bit(run) * slot_size,
                                       gort__bit_count(run) * slot_size);
    }
    return size;
}

void gort__space_add_usage(const struct space *space, int page_map, struct stack_usage *usage) {
    size_t slot_size = load_acquire(&space->first)->shape.slot_size;
    uint64_t carved = 0;
    FOR_EACH_BLOCK(space, block) {
        usage->reserved += gort__bit_count(load_relaxed(&block->mapped)) * slot_size;
        carved += gort__bit_count(load_relaxed(&block->carved));
    }
    uint64_t stride = 1 + carved * (slot_size / gort__os_page_size()) / SAMPLED_PAGES;
    uint64_t passed = 0;
    uint64_t sampled = 0;
    uint64_t resident = 0;
    FOR_EACH_BLOCK(space, block) {
        uint64_t slots = load_relaxed(&block->carved);
        if (slots != 0 && passed++ % stride == 0) {
            sampled += gort__bit_count(slots);
            resident += resident_size(page_map, block, slots, slot_size);
        }
    }
    usage->resident += stride == 1 || sampled == 0 ? resident : resident / sampled * carved;
}
