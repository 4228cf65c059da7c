/* pack.c: packed frames lie end to end on shelves.
 *
 * A shelf is the memory of a smallest stack, so the pools find it and give it back to the kernel.
 * Only the monitor adds to one, and whoever removes its last item frees it. Goroutines that park
 * together tend to wake together, so the gaps are not worth reusing. */
#include "sched/memory/pack.h"

#include <string.h>

#include "base/observers.h"
#include "os/memory.h"
#include "os/pages.h"
#include "stack/guard.h"

enum { LARGEST_PACKED = 3 << 10 }; /* any more would save next to nothing of a page */

struct shelf {
    struct stack *stack;
    _Atomic size_t holders; /* its items, and the monitor while it may add more */
    size_t used;
};

static struct shelf *open_shelf; /* the monitor's */

static void shelf_release(struct shelf *shelf) {
    if (atomic_fetch_sub(&shelf->holders, 1) == 1) {
        struct stack *stack = shelf->stack;
        gort__stack_give(&stack, 1);
    }
}

static struct shelf *shelf_new(void) {
    struct stack_pool *pool = gort__stack_pool(STACK_MIN_SIZE);
    if (!gort__stack_reserve(pool, 1)) {
        return NULL;
    }
    struct stack *stack;
    gort__stack_take(pool, &stack, 1);
    struct shelf *shelf = (struct shelf *)gort__stack_bottom(stack);
    *shelf = (struct shelf){.stack = stack, .holders = 1, .used = sizeof *shelf};
    return shelf;
}

void gort__pack_pause(void) {
    if (open_shelf) {
        shelf_release(open_shelf);
        open_shelf = NULL;
    }
}

static struct packed_stack *item_new(size_t size) {
    size_t needed = sizeof(struct packed_stack) + size;
    if (!open_shelf || open_shelf->used + needed > gort__stack_size(open_shelf->stack)) {
        gort__pack_pause();
        open_shelf = shelf_new();
        if (!open_shelf) {
            return NULL;
        }
    }
    struct packed_stack *item = (struct packed_stack *)((char *)open_shelf + open_shelf->used);
    item->size = (uint32_t)size;
    item->offset = (uint32_t)open_shelf->used;
    open_shelf->used += needed;
    atomic_fetch_add(&open_shelf->holders, 1);
    return item;
}

static struct iovec whole_stack(const struct g *g) {
    return (struct iovec){gort__stack_bottom(&g->stack), gort__stack_size(&g->stack)};
}

/* A marker for each page of a large stack would take more in page tables than packing saves. So
 * only the pages with frames in them get one, and the rest are just discarded. */
static struct iovec live_pages(const struct g *g) {
    size_t size = g->packed->size + (size_t)(gort__stack_end(&g->stack) - g->stack.top);
    size_t page = gort__os_page_size();
    size = (size + page - 1) / page * page;
    return (struct iovec){gort__stack_end(&g->stack) - size, size};
}

bool gort__pack_save(struct g *g, const char *sp) {
    /* A sanitizer has its own idea of what is on each stack. */
    if (!g->private_stack || g->segments || !gort__guard_markers_work() ||
        gort__observed_by(OBSERVER_SANITIZER) || !gort__stack_holds(&g->stack, sp) ||
        g->stack.top - sp > LARGEST_PACKED) {
        return false;
    }
    struct packed_stack *item = item_new((size_t)(g->stack.top - sp));
    if (item) {
        memcpy(item->bytes, sp, item->size);
        g->packed = item;
    }
    return item != NULL;
}

static void put_back(struct g *g) {
    struct packed_stack *item = g->packed;
    memcpy(g->stack.top - item->size, item->bytes, item->size);
    g->packed = NULL;
    shelf_release((struct shelf *)((char *)item - item->offset));
}

void gort__pack_seal(struct g *const *gs, size_t count) {
    if (count == 0) {
        return;
    }
    struct iovec ranges[PACK_BATCH];
    for (size_t i = 0; i < count; i++) {
        ranges[i] = live_pages(gs[i]);
    }
    size_t sealed = gort__os_advise(PAGES_GUARD, ranges, count);
    for (size_t i = sealed; i < count; i++) {
        gort__os_advise(PAGES_UNGUARD, &ranges[i], 1);
        put_back(gs[i]);
    }
    for (size_t i = 0; i < sealed; i++) {
        ranges[i] = whole_stack(gs[i]);
    }
    gort__os_advise(PAGES_DISCARD, ranges, sealed);
}

void gort__unpack(struct g *g) {
    struct iovec range = live_pages(g);
    GORT_CHECK(gort__os_advise(PAGES_UNGUARD, &range, 1), "cannot remove a packed stack's guard");
    put_back(g);
}
