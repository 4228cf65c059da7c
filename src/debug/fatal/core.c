/* core.c: the kernel dumps the whole of a mapping that has been touched anywhere. A file gets holes
 * for the rest, but a pipe, as to systemd-coredump, gets zeros. So a dying process marks as not to
 * be dumped what it has reserved and never touched.
 *
 * Each part left out splits a mapping. When the kernel refuses one more, the rest is dumped whole.
 */
#include "debug/fatal/core.h"

#include "os/memory.h"
#include "os/pages.h"
#include "sched/goroutine/enter.h"
#include "sched/proc/world.h"

/* Leaves out its guard, and what is untouched above that short of the last page. */
static bool omit_untouched(int page_map, const struct stack *stack) {
    char *bottom = gort__stack_bottom(stack);
    size_t untouched =
        gort__os_untouched_size(page_map, bottom, gort__stack_size(stack) - gort__os_page_size());
    size_t guard_size = gort__stack_guard_size(stack);
    return gort__os_omit_from_core(bottom - guard_size, guard_size + untouched);
}

/* One that is running on another thread could yet go deeper. */
static bool runs_on(const struct g *g) {
    return gort__g_is_live(g) && !load_relaxed(&g->sp) && g->m != gort__current_m() &&
           !gort__world_is_stopped();
}

static void trim_goroutine_stacks(int page_map) {
    struct stack_cursor cursor = {0};
    for (const struct stack *record; (record = gort__stack_next(&cursor));) {
        struct stack stack = *record; /* the monitor may zero it meanwhile */
        if (stack.arena && stack.top && !runs_on((const struct g *)record) &&
            !omit_untouched(page_map, &stack)) {
            return;
        }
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
        trim_goroutine_stacks(page_map);
        gort__os_page_map_close(page_map);
    }
}
