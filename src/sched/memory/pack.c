/* pack.c: copies a parked G's frames to a slab so that its stack's pages can be discarded, and
 * copies them back before it runs.
 *
 * A slab is the memory of a smallest stack, so the pools find it and give it back to the kernel.
 * One packer at a time adds to it, and whoever removes its last item frees it. Goroutines that park
 * together tend to wake together, so the gaps are not reused. But a few that stay must not keep a
 * slab each, so the sweep moves them off any that is under three quarters full. Then even the
 * largest item costs no more than the page that it saves. */
#include "sched/memory/pack.h"

#include <string.h>

#include "base/observers.h"
#include "os/memory.h"
#include "os/pages.h"
#include "sched/memory/hold.h"
#include "stack/guard.h"

/* Any more would save next to nothing of a page. This much always lies in the first one. */
enum { LARGEST_PACKED = 3 << 10 };
/* Far more than a slab holds, so an open one is neither empty nor sparse. */
enum { SLAB_OPEN = 1 << 30 };

struct slab {
    struct stack *stack;
    _Atomic size_t load; /* the bytes of its items, and SLAB_OPEN while more may be added */
    size_t used, size;
};

static _Atomic(struct slab *) open_slab; /* a packer takes it away meanwhile */

static _Atomic bool any_sparse; /* written at most twice a sweep */

static bool is_sparse(size_t load, size_t slab_size) {
    return load < slab_size / 4 * 3;
}

static void slab_lighten(struct slab *slab, size_t by) {
    struct stack *stack = slab->stack;
    size_t size = slab->size;
    size_t load = atomic_fetch_sub(&slab->load, by) - by;
    if (load == 0) {
        gort__stack_give(&stack, 1);
    } else if (is_sparse(load, size) && !atomic_load(&any_sparse)) {
        atomic_store(&any_sparse, true);
    }
}

static void slab_close(struct slab *slab) {
    if (slab) {
        slab_lighten(slab, SLAB_OPEN);
    }
}

static struct slab *slab_of(struct packed_stack *item) {
    return (struct slab *)((char *)item - item->offset);
}

static void remove_item(struct packed_stack *item) {
    slab_lighten(slab_of(item), sizeof *item + item->size);
}

static struct slab *slab_new(void) {
    struct stack_pool *pool = gort__stack_pool(STACK_MIN_SIZE);
    if (!gort__stack_reserve(pool, 1)) {
        return NULL;
    }
    struct stack *stack;
    gort__stack_take(pool, &stack, 1);
    struct slab *slab = (struct slab *)gort__stack_bottom(stack);
    *slab = (struct slab){stack, SLAB_OPEN, sizeof *slab, gort__stack_size(stack)};
    return slab;
}

void gort__pack_pause(void) {
    struct slab *slab = atomic_exchange(&open_slab, NULL);
    bool is_in_use = slab && atomic_load(&slab->load) > SLAB_OPEN;
    slab_close(is_in_use ? atomic_exchange(&open_slab, slab) : slab);
}

void gort__pack_stop(void) {
    store_relaxed(&open_slab, NULL);
    store_relaxed(&any_sparse, false);
}

/* Copies g's frames to *slab, or to a new one that takes its place. */
static bool save(struct g *g, const char *frames, struct slab **slab) {
    size_t size = (size_t)(g->stack.top - (char *)load_relaxed(&g->sp));
    size_t needed = sizeof(struct packed_stack) + size;
    if (!*slab || (*slab)->used + needed > (*slab)->size) {
        slab_close(*slab);
        *slab = slab_new();
        if (!*slab) {
            return false;
        }
    }
    struct packed_stack *item = (struct packed_stack *)((char *)*slab + (*slab)->used);
    item->size = (uint32_t)size;
    item->offset = (uint32_t)(*slab)->used;
    memcpy(item->bytes, frames, size);
    (*slab)->used += needed;
    atomic_fetch_add(&(*slab)->load, needed);
    g->packed = item;
    return true;
}

static void put_back(struct g *g) {
    struct packed_stack *item = g->packed;
    memcpy(g->stack.top - item->size, item->bytes, item->size);
    g->packed = NULL;
    remove_item(item);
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
           g->stack.top - sp <= LARGEST_PACKED && !(atomic_load(&g->marks) & G_MARK_OPAQUE);
}

void gort__pack(struct g *const *gs, size_t count) {
    if (count == 0) {
        return;
    }
    struct slab *slab = atomic_exchange(&open_slab, NULL);
    size_t saved = 0;
    while (saved < count && save(gs[saved], load_relaxed(&gs[saved]->sp), &slab)) {
        saved++;
    }
    slab_close(atomic_exchange(&open_slab, slab));

    size_t sealed = saved > 0 ? seal(gs, saved) : 0;
    for (size_t i = sealed; i < saved; i++) {
        put_back(gs[i]);
    }
    for (size_t i = 0; i < count; i++) {
        gort__let_go(gs[i], i < sealed ? G_MARK_PACKED : G_MARK_SWEPT);
    }
}

bool gort__slabs_became_sparse(void) {
    return atomic_load(&any_sparse) && atomic_exchange(&any_sparse, false);
}

/* Whoever resumes g takes its marks only when it is not held. So one that is held and still has
 * G_MARK_PACKED keeps its item, whatever its state. */
void gort__repack(struct g *g) {
    if (!gort__hold(g, 0)) {
        return;
    }
    struct packed_stack *item = atomic_load(&g->marks) & G_MARK_PACKED ? g->packed : NULL;
    if (item && is_sparse(atomic_load(&slab_of(item)->load), slab_of(item)->size)) {
        struct slab *slab = atomic_exchange(&open_slab, NULL);
        if (save(g, item->bytes, &slab)) {
            remove_item(item);
        }
        slab_close(atomic_exchange(&open_slab, slab));
    }
    gort__let_go(g, 0);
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
