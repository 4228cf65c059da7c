/* scan.c: stopping the world for a collector, and showing it where goroutines keep pointers.
 *
 * A range too many only keeps some garbage, and one too few frees what is in use. So wherever it is
 * not certain which part of a stack is live, all of it is shown. */
#include "sched/goroutine/enter.h"
#include "sched/goroutine/segments.h"
#include "sched/memory/pack.h"
#include "sched/runtime/stopper.h"
#include "sched/state/work.h"

#define STOP_PATIENCE (5 * SECOND)

/* A collector holds its allocator's lock here. Were it to yield because its time is up, everybody
 * else would pile up on that lock, a thread each. So it parks only if it has no P. */
static struct g *acquire_promptly(void) {
    for (unsigned round = 0;; gort__back_off(&round)) {
        struct g *self = gort__enter();
        bool needs_p = self->m && (load_relaxed(&self->m->attention) & (M_NO_P | M_ANNOUNCED));
        if (!needs_p && gort__world_try_acquire()) {
            return self;
        }
        gort__leave(self);
        if (needs_p) {
            return gort__world_acquire();
        }
    }
}

SIM_REPLACES int gort_stop_world(void) {
    if (gort__world_is_stopped_by(gort__self())) {
        return -EDEADLK;
    }
    struct g *self = acquire_promptly();
    int error = gort__world_stop(self, WORLD_EXCEPT_ANNOUNCED, gort__os_now() + STOP_PATIENCE);
    if (error) {
        gort__world_start();
        gort__world_release();
    }
    gort__leave(self);
    return error;
}

void gort_start_world(void) {
    struct g *self = gort__enter_as(ENTRY_QUIET);
    if (!gort__world_is_stopped_by(self)) {
        gort__fatal("gort_start_world by a caller that has not stopped the world");
    }
    gort__world_start();
    gort__world_release();
    gort__leave(self);
}

struct scan {
    gort_scan_fn visit;
    void *arg;
    const struct g *self;
    uint64_t id; /* of the goroutine in hand */
};

static void show(const struct scan *scan, const void *start, size_t size) {
    if (size > 0) {
        scan->visit(scan->id, start, (const char *)start + size, scan->arg);
    }
}

static void show_argument(const struct newg *newg, void *state) {
    struct scan *scan = state;
    scan->id = newg->id;
    show(scan, &newg->arg, sizeof newg->arg);
    if (newg->options) {
        show(scan, newg->arg, newg->options->arg_size);
    }
}

/* A channel element in transit is on the stack of neither party. */
static void show_elements(const struct scan *scan, const struct g *g) {
    show(scan, &g->waiter.word, sizeof g->waiter.word);
    const size_t *scratch = g->scratch;
    if (scratch) {
        show(scan, scratch + 1, *scratch);
    }
}

/* The kernel puts the vector registers, which compilers also copy pointers through, somewhere above
 * the context. If that is not on the signal stack, it is on the goroutine's. */
static const char *show_signal_frame(const struct scan *scan, const struct g *g,
                                     struct g_position position) {
    const stack_t *signal_stack = &g->m->signal_stack;
    size_t offset = (uintptr_t)position.context - (uintptr_t)signal_stack->ss_sp;
    if (offset < signal_stack->ss_size) {
        show(scan, position.context, signal_stack->ss_size - offset);
    } else if (gort__segment_holding(g, position.context)) {
        return (const char *)position.context;
    } else {
        show(scan, position.context, sizeof *position.context);
    }
    return position.sp;
}

/* From `margin` below sp upwards, through every segment. sp may be on a stack of the program's own
 * making, or on a signal stack. */
static void show_frames(const struct scan *scan, const struct g *g, const char *sp, size_t margin) {
    const struct stack *stack = gort__segment_holding(g, sp);
    if (!stack) {
        stack = g->segments ? g->segments : &g->stack;
    }
    for (;;) {
        const char *bottom = gort__stack_bottom(stack);
        bool is_known = gort__stack_holds(stack, sp) && (size_t)(sp - bottom) > margin;
        const char *lowest = is_known ? sp - margin : bottom;
        show(scan, lowest, (size_t)(stack->top - lowest));
        if (stack == &g->stack) {
            return;
        }
        sp = gort__segment_return_sp(stack);
        margin = 0;
        stack = stack->next ? stack->next : &g->stack;
    }
}

static void show_stopped(const struct scan *scan, const struct g *g) {
    if (g->packed) {
        show(scan, g->packed->bytes, g->packed->size);
        return;
    }
    struct g_position position = gort__world_position(g);
    if (position.context) {
        show_frames(scan, g, show_signal_frame(scan, g, position), ARCH_RED_ZONE);
    } else if ((const char *)(position.frame + 1) == position.sp) {
        show_frames(scan, g, (const char *)position.frame, 0);
    } else {
        show(scan, position.frame, sizeof *position.frame);
        show_frames(scan, g, position.sp, 0);
    }
}

static void show_all(struct switch_frame *own_registers, void *state) {
    struct scan *scan = state;
    struct stack_cursor cursor = {0};
    for (const struct g *g; (g = gort__g_next_live(&cursor));) {
        show_argument(&g->origin, scan);
        show_elements(scan, g);
        if (g == scan->self) {
            show_frames(scan, g, (const char *)own_registers, 0);
        } else {
            show_stopped(scan, g);
        }
    }
    gort__world_each_newg(show_argument, scan);
}

int gort_scan_stacks(gort_scan_fn visit, void *arg) {
    if (!visit) {
        return -EINVAL;
    }
    struct g *self = gort__enter_as(ENTRY_QUIET);
    bool is_allowed = gort__world_is_stopped_by(self);
    if (is_allowed) {
        gort__arch_capture(show_all, &(struct scan){.visit = visit, .arg = arg, .self = self});
    }
    gort__leave(self);
    return is_allowed ? 0 : -EPERM;
}
