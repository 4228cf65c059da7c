/* malloc.c: the cost of glibc's allocator, which really places the blocks. A thread caches a few of
 * each small size, and beyond those it locks and unlocks the block's arena. */
#include <stdlib.h>
#include <string.h>

#include "lines.h"

/* As in glibc's malloc/malloc.c and arena.c. */
enum { MOST_CACHED = 7, SIZE_STEP = 16, NON_MAIN_ARENA = 4, ARENA_ALIGNMENT = 64 << 20 };

INLINE void touch_heap(void *block, bool frees, void **frame) {
    static _Alignas(LINE) char main_arena[LINE];
    if (!block) {
        return;
    }
    uintptr_t address = (uintptr_t)block;
    size_t header = *(size_t *)(address - sizeof(size_t)), size = header / SIZE_STEP;
    uint8_t *cached = size < CACHED_SIZES ? &self->cached_blocks[size] : NULL;
    bool uses_cache = cached && (frees ? *cached < MOST_CACHED : *cached > 0);
    if (uses_cache) {
        *cached = (uint8_t)(*cached + (frees ? 1 : -1));
    } else {
        void *arena =
            header & NON_MAIN_ARENA ? *(void **)(address - address % ARENA_ALIGNMENT) : main_arena;
        touch_locked(arena, frame);
        touch_locked(arena, frame);
    }
    touch(block, WRITE, frame);
    advance(uses_cache ? cost.malloc : 2 * cost.malloc);
}

void *hook_malloc(size_t size) {
    void *block = malloc(size);
    touch_heap(block, false, FRAME);
    return block;
}

void *hook_calloc(size_t count, size_t size) {
    void *block = malloc(count * size);
    if (!block) {
        return NULL;
    }
    touch_heap(block, false, FRAME);
    touch_range(block, count * size, WRITE, FRAME);
    return memset(block, 0, count * size);
}

void *hook_aligned_alloc(size_t alignment, size_t size) {
    void *block = aligned_alloc(alignment, size);
    touch_heap(block, false, FRAME);
    return block;
}

void hook_free(void *block) {
    touch_heap(block, true, FRAME);
    free(block);
}
