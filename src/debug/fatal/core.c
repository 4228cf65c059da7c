/* core.c: the kernel dumps the whole of a mapping that has been touched anywhere. A file gets holes
 * for the rest, but a pipe, as to systemd-coredump, gets zeros. So a dying process marks as not to
 * be dumped what it has reserved and never touched.
 *
 * Each part left out splits a mapping. When the kernel refuses one more, the rest is dumped whole.
 * That could be terabytes if the stacks are large, so those are first left out altogether, and then
 * what they have used is put back. */
#include "debug/fatal/core.h"

#include "os/memory.h"
#include "os/pages.h"
#include "sched/goroutine/enter.h"
#include "sched/proc/world.h"

/* A copy of a record, since the monitor may zero it meanwhile. */
struct candidate {
    struct stack stack;
    const char *sp; /* nothing below this matters; NULL if that is not known */
};

/* One that is running on another thread could yet go deeper. */
static bool runs_on(const struct g *g) {
    return gort__g_is_live(g) && !load_relaxed(&g->sp) && g->m != gort__current_m() &&
           !gort__world_is_stopped();
}

static bool is_smallest(const struct stack *stack) {
    return gort__stack_pool_of(stack) == gort__stack_pool(STACK_MIN_SIZE);
}

static bool next_candidate(struct stack_cursor *cursor, struct candidate *next) {
    for (const struct g *g; (g = (const struct g *)gort__stack_next(cursor));) {
        *next = (struct candidate){g->stack, load_relaxed(&g->sp)};
        if (!next->sp && next->stack.top && (load_relaxed(&g->marks) & G_MARK_COLD)) {
            next->sp = next->stack.top - 1; /* nothing has run on it yet */
        }
        if (next->stack.arena && next->stack.top && !runs_on(g)) {
            /* The smallest may hold packed frames instead (pack.c), whatever its record says. */
            if (!gort__stack_holds(&next->stack, next->sp) || is_smallest(&next->stack)) {
                next->sp = NULL;
            }
            return true;
        }
    }
    return false;
}

/* Where the pages that matter begin. A process that may not open its page map goes by sp. */
static char *first_used(int page_map, const struct candidate *candidate) {
    size_t page = gort__os_page_size();
    char *bottom = gort__stack_bottom(&candidate->stack);
    if (page_map >= 0) {
        size_t size = gort__stack_size(&candidate->stack) - page;
        return bottom + gort__os_untouched_size(page_map, bottom, size);
    }
    return candidate->sp ? bottom + (size_t)(candidate->sp - bottom) / page * page : bottom;
}

static bool is_large(const struct stack *stack) {
    return gort__stack_limit(stack) >= STACK_THREAD_SIZE;
}

static bool omit_up_to(const struct stack *stack, const char *end) {
    char *guard = gort__stack_bottom(stack) - gort__stack_guard_size(stack);
    return gort__os_omit_from_core(guard, (size_t)(end - guard));
}

static bool keep_from(const struct stack *stack, char *start) {
    return gort__os_keep_in_core(start, (size_t)(gort__stack_end(stack) - start));
}

static void trim_goroutine_stacks(int page_map) {
    struct candidate each;
    /* This takes few mappings, since neighbours merge. Segments and the caller's stack go back at
     * once, while there are mappings to be had. */
    for (struct stack_cursor cursor = {0}; next_candidate(&cursor, &each);) {
        if (is_large(&each.stack) && omit_up_to(&each.stack, gort__stack_slot_end(&each.stack)) &&
            !each.sp) {
            keep_from(&each.stack, first_used(page_map, &each));
        }
    }
    bool has_mappings = true;
    for (struct stack_cursor cursor = {0}; has_mappings && next_candidate(&cursor, &each);) {
        char *used = first_used(page_map, &each);
        has_mappings =
            is_large(&each.stack) ? keep_from(&each.stack, used) : omit_up_to(&each.stack, used);
    }
}

/* A page is spared below what each has used, since the threads may still be running. */
static void trim_thread_stacks(int page_map) {
    size_t page = gort__os_page_size();
    for (const struct m *m = load_acquire(&gort__sched.all_ms); m; m = m->next_in_all) {
        char *mapping = m->thread.mapping;
        if (mapping) {
            size_t below = page + OS_SIGNAL_STACK_SIZE;
            size_t size = m->thread.mapping_size - below;
            size_t untouched = gort__os_untouched_size(page_map, mapping + below, size);
            gort__os_omit_from_core(mapping + below, untouched > page ? untouched - page : 0);
        }
    }
}

void gort__core_trim(void) {
    gort__stacks_omit_unused();
    int page_map = gort__os_page_map_open();
    if (page_map >= 0) {
        trim_thread_stacks(page_map);
    }
    trim_goroutine_stacks(page_map);
    if (page_map >= 0) {
        gort__os_page_map_close(page_map);
    }
}
