/* pack.c: packed frames lie end to end on shelves.
 *
 * A shelf is the memory of a smallest stack, so the pools find it and give it back to the kernel.
 * One packer at a time adds to it, and whoever removes its last item frees it. Goroutines that park
 * together tend to wake together, so the gaps are not worth reusing. */
#include "sched/memory/pack.h"

#include <string.h>

#include "base/observers.h"
#include "os/memory.h"
#include "os/pages.h"
#include "sched/memory/hold.h"
#include "stack/guard.h"

/* Any more would save next to nothing of a page. This much always lies in the first one. */
enum { LARGEST_PACKED = 3 << 10 };

struct shelf {
    struct stack *stack;
    _Atomic size_t holders; /* its items, and one more while it is open */
    size_t used;
};

static _Atomic(struct shelf *) open_shelf; /* a packer takes it away meanwhile */

static void shelf_release(struct shelf *shelf) {
    if (shelf && atomic_fetch_sub(&shelf->holders, 1) == 1) {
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
    shelf_release(atomic_exchange(&open_shelf, NULL));
}

/* Copies g's frames to *shelf, or to a new one that takes its place. */
static bool save(struct g *g, struct shelf **shelf) {
    const char *sp = load_relaxed(&g->sp);
    size_t size = (size_t)(g->stack.top - sp);
    size_t needed = sizeof(struct packed_stack) + size;
    if (!*shelf || (*shelf)->used + needed > gort__stack_size((*shelf)->stack)) {
        shelf_release(*shelf);
        *shelf = shelf_new();
        if (!*shelf) {
            return false;
        }
    }
    struct packed_stack *item = (struct packed_stack *)((char *)*shelf + (*shelf)->used);
    item->size = (uint32_t)size;
    item->offset = (uint32_t)(*shelf)->used;
    memcpy(item->bytes, sp, size);
    (*shelf)->used += needed;
    atomic_fetch_add(&(*shelf)->holders, 1);
    g->packed = item;
    return true;
}

static void put_back(struct g *g) {
    struct packed_stack *item = g->packed;
    memcpy(g->stack.top - item->size, item->bytes, item->size);
    g->packed = NULL;
    shelf_release((struct shelf *)((char *)item - item->offset));
}

static struct iovec first_page(const struct g *g) {
    size_t page = gort__os_page_size();
    return (struct iovec){gort__stack_end(&g->stack) - page, page};
}

/* Swaps the stacks for guards, and returns how many, from the first. A marker for each page of a
 * large stack would take more in page tables than packing saves, so only the first page gets one.
 * Discarding comes first because a marker costs four times as much where there is a page. */
static size_t seal(struct g *const *gs, size_t count) {
    struct iovec ranges[PACK_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stack *stack = &gs[i]->stack;
        ranges[i] = (struct iovec){gort__stack_bottom(stack), gort__stack_size(stack)};
    }
    gort__os_advise(PAGES_DISCARD, ranges, count);
    for (size_t i = 0; i < count; i++) {
        ranges[i] = first_page(gs[i]);
    }
    return gort__os_advise(PAGES_GUARD, ranges, count);
}

bool gort__may_pack(const struct g *g, const char *sp) {
    /* A sanitizer has its own idea of what is on each stack. */
    return g->private_stack && !g->segments && gort__guard_markers_work() &&
           !gort__observed_by(OBSERVER_SANITIZER) && gort__stack_holds(&g->stack, sp) &&
           g->stack.top - sp <= LARGEST_PACKED;
}

void gort__pack(struct g *const *gs, size_t count) {
    if (count == 0) {
        return;
    }
    struct shelf *shelf = atomic_exchange(&open_shelf, NULL);
    size_t saved = 0;
    while (saved < count && save(gs[saved], &shelf)) {
        saved++;
    }
    shelf_release(atomic_exchange(&open_shelf, shelf));

    size_t sealed = saved > 0 ? seal(gs, saved) : 0;
    for (size_t i = sealed; i < saved; i++) {
        put_back(gs[i]);
    }
    for (size_t i = 0; i < count; i++) {
        gort__let_go(gs[i], i < sealed ? G_MARK_PACKED : G_MARK_SWEPT);
    }
}

/* A sandbox that was entered since the packing may refuse the advice, but hardly mmap. */
void gort__unpack(struct g *g) {
    struct iovec page = first_page(g);
    if (!gort__os_advise(PAGES_UNGUARD, &page, 1) && !gort__os_renew(page.iov_base, page.iov_len)) {
        gort__fatal("cannot resume goroutine %lu, whose stack is packed (GORT_PRIVATE_STACK): the "
                    "kernel now refuses both madvise and mmap",
                    (unsigned long)g->origin.id);
    }
    put_back(g);
}
