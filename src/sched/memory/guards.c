/* guards.c: moves guards from stacks that are not running to those that are about to.
 *
 * A cursor, the `hand`, goes round the stacks that have a guard, and takes that of the next one
 * which is not running. So a goroutine that runs often seldom loses its own.
 *
 * Checking a canary at each switch would spare the two system calls. But a large frame can step
 * over one, and the neighbour whose frames were overwritten may run before the check. */
#include "sched/memory/guards.h"

#include "os/wait.h"
#include "sched/memory/hold.h"
#include "stack/guard.h"

/* How many stacks the hand passes before it will take from a runnable G, and before it gives up. */
enum { PICKY_STEPS = 16, MOST_STEPS = 4096 };

static struct {
    OWN_CACHE_LINE struct lock lock;
    struct stack_cursor hand;
    _Atomic bool told_of_cost, told_of_refusal;
} guards;

static struct g *advance_hand(void) {
    gort__lock(&guards.lock, RANK_LEAF);
    struct stack *stack = gort__stack_next_protected(&guards.hand);
    if (!stack) {
        guards.hand = (struct stack_cursor){0};
        stack = gort__stack_next_protected(&guards.hand);
    }
    gort__unlock(&guards.lock, RANK_LEAF);
    return (struct g *)stack;
}

static bool is_suspended(const struct g *g) {
    return atomic_load(&g->state) != G_RUNNING && atomic_load(&g->sp);
}

/* Whoever resumes g is sure to see the hold (hold.h). If the kernel refuses the barrier, one may
 * slip past within nanoseconds of it, so we look again after the system call. */
static bool take_guard_of(struct g *g, bool even_if_runnable) {
    bool is_wanted = is_suspended(g) && (even_if_runnable || gort__g_state(g) != G_RUNNABLE);
    if (!is_wanted || !gort__hold(g, 0)) {
        return false;
    }
    if (atomic_load(&g->state) != G_WAITING) {
        gort__os_barrier();
    }
    bool taken = is_suspended(g) && gort__stack_unprotect(&g->stack);
    if (taken && !is_suspended(g)) {
        taken = !gort__stack_protect(&g->stack);
    }
    gort__let_go(g, taken ? G_MARK_UNGUARDED : 0);
    return taken;
}

static bool free_a_guard(void) {
    gort__stacks_pin();
    bool freed = false;
    struct g *g;
    for (int step = 0; !freed && step < MOST_STEPS && (g = advance_hand()); step++) {
        freed = take_guard_of(g, step >= PICKY_STEPS);
    }
    gort__stacks_unpin();
    return freed;
}

static bool is_first_time(_Atomic bool *told) {
    return !load_relaxed(told) && !atomic_exchange(told, true);
}

void gort__guard_for_run(struct g *g) {
    if (!gort__stack_is_unguarded(&g->stack)) {
        return;
    }
    if (gort__guards_are_spent()) {
        if (is_first_time(&guards.told_of_cost)) {
            gort__warn("there are more stacks than vm.max_map_count lets gort guard at once, so "
                       "switches may be slow; raise that setting, or allow userfaultfd");
        }
        free_a_guard();
    }
    /* The rest of the process may have used up the mappings. */
    while (!gort__stack_protect(&g->stack)) {
        if (!free_a_guard()) {
            if (is_first_time(&guards.told_of_refusal)) {
                gort__warn("the kernel refuses to guard a stack (mprotect), so an overflow may go "
                           "unnoticed; if the process is out of mappings, raise vm.max_map_count");
            }
            atomic_fetch_or(&g->marks, G_MARK_UNGUARDED);
            return;
        }
    }
}

/* Its record is that of a dead G, which from now on looks like one that is running. */
void gort__guard_segment(struct stack *segment) {
    struct g *record = (struct g *)segment;
    atomic_store(&record->sp, NULL);
    if (atomic_load(&record->marks)) {
        gort__await_holder(record);
    }
    if (gort__guards_ran_out()) {
        gort__guard_for_run(record);
    }
}

void gort__guard_hand_reset(void) {
    guards.hand = (struct stack_cursor){0};
}
