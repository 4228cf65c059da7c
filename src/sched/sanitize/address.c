/* address.c: goroutines as AddressSanitizer and its leak checker see them.
 *
 * The tool must know which stack a thread is on. To find uses after return it also keeps some
 * locals in a "fake stack", which belongs to the goroutine: g->tool_state holds it meanwhile. */
#include <stdlib.h>

#include "base/race.h"
#include "sched/sanitize/sanitizer.h"
#include "sched/state/work.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
WEAK_IMPORT void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
WEAK_IMPORT void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_bottom,
                                                 size_t *old_size);
WEAK_IMPORT void __asan_unpoison_memory_region(const volatile void *start, size_t size);
WEAK_IMPORT void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address, void **start,
                                               void **end);
WEAK_IMPORT void __lsan_register_root_region(const void *start, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

struct bounds {
    const void *bottom;
    size_t size;
};

static THREAD_LOCAL struct bounds thread_stack;
static _Atomic bool exiting;

static bool detect(void) {
    return __sanitizer_start_switch_fiber != NULL;
}

/* Goes through the motions of a switch to `bounds` and `fake_stack`, and stores in each what it
 * replaced. The tool offers no other way to read or set them. */
UNINSTRUMENTED static void exchange(struct bounds *bounds, void **fake_stack) {
    void *next = *fake_stack;
    __sanitizer_start_switch_fiber(fake_stack, bounds->bottom, bounds->size);
    __sanitizer_finish_switch_fiber(next, &bounds->bottom, &bounds->size);
}

UNINSTRUMENTED static void adopt(struct m *m) {
    (void)m;
    struct bounds bounds = {0};
    void *fake_stack = NULL;
    exchange(&bounds, &fake_stack);
    thread_stack = bounds;
    exchange(&bounds, &fake_stack);
}

/* NULL stands for the thread's own. */
UNINSTRUMENTED static struct bounds bounds_of(const struct stack *stack) {
    return stack ? (struct bounds){gort__stack_bottom(stack), gort__stack_span(stack)}
                 : thread_stack;
}

UNINSTRUMENTED static void set_bounds(const struct stack *stack) {
    struct bounds bounds = bounds_of(stack);
    void *fake_stack;
    __sanitizer_start_switch_fiber(&fake_stack, bounds.bottom, bounds.size);
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

UNINSTRUMENTED static void leaving(struct g *from, struct g *to) {
    struct bounds bounds = bounds_of(to == &gort__current_m()->g0 ? NULL : &to->stack);
    __sanitizer_start_switch_fiber(&from->tool_state, bounds.bottom, bounds.size);
}

UNINSTRUMENTED static void arrived(struct g *self) {
    __sanitizer_finish_switch_fiber(self->tool_state, NULL, NULL);
    if (self->segments) {
        set_bounds(gort__stack_at(__builtin_frame_address(0)));
    }
}

/* A longjmp from another segment leaves behind the red zones of the frames that it skipped here. */
UNINSTRUMENTED static void moved(void) {
    char *here = __builtin_frame_address(0);
    const struct stack *stack = gort__stack_at(here);
    if (thread_stack.size == 0) { /* a plain thread, on its first segment */
        adopt(NULL);
    }
    set_bounds(stack);
    if (stack) {
        char *bottom = gort__stack_bottom(stack);
        __asan_unpoison_memory_region(bottom, (size_t)(here - bottom));
    }
}

/* So do the frames that a goroutine never returned from. */
static void clear_red_zones(struct stack *stack) {
    __asan_unpoison_memory_region(gort__stack_bottom(stack), gort__stack_span(stack));
}

/* A fake stack is freed by switching away from it for good. */
UNINSTRUMENTED static void destroy(struct g *g) {
    struct bounds bounds = {0};
    void *fake_stack = g->tool_state;
    g->tool_state = NULL;
    exchange(&bounds, &fake_stack);
    __sanitizer_start_switch_fiber(NULL, bounds.bottom, bounds.size);
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

/* ---- Leaks. The checker looks at threads' stacks, and must be shown those of goroutines. Each
 * region makes adding and removing others slower, so none is added until the process exits. ---- */

static void add_root(struct stack *stack) {
    __lsan_register_root_region(stack, STACK_RECORD_SIZE);
    __lsan_register_root_region(gort__stack_bottom(stack), gort__stack_span(stack));
}

static void add_root_if_exiting(struct stack *stack) {
    if (atomic_load(&exiting)) {
        add_root(stack);
    }
}

/* The real frame of a function points at its fake one. */
UNINSTRUMENTED static void add_fake_frames(void *fake_stack, void **from, const char *to) {
    for (void **word = from; (char *)word < to; word++) {
        void *start, *end;
        if (__asan_addr_is_in_fake_stack(fake_stack, *word, &start, &end)) {
            __lsan_register_root_region(start, (size_t)((char *)end - (char *)start));
        }
    }
}

static void add_newg(const struct newg *newg, void *arg) {
    (void)arg;
    __lsan_register_root_region(newg, sizeof *newg);
}

/* Goroutines go on running until the check. */
static void show_roots(void) {
    if (!load_acquire(&gort__sched.all_ms)) {
        return;
    }
    atomic_store(&exiting, true);
    struct stack_cursor cursor = {0};
    for (struct g *g; (g = gort__g_next_live(&cursor));) {
        add_root(&g->stack);
        for (struct stack *segment = g->segments; segment; segment = segment->next) {
            add_root(segment);
        }
        void **sp = load_acquire(&g->sp);
        const struct stack *innermost = sp ? gort__stack_at(sp) : NULL;
        if (innermost && g->tool_state) {
            add_fake_frames(g->tool_state, sp, innermost->top);
        }
    }
    gort__world_each_newg(add_newg, NULL);
}

/* The checker's own exit handler is older, so it runs later. A destructor would come after both. */
static void start(void) {
    static bool registered;
    registered = registered || !__lsan_register_root_region || atexit(show_roots) == 0;
}

const struct sanitizer gort__address_sanitizer = {
    .detect = detect,
    .start = start,
    .adopt = adopt,
    .open = add_root_if_exiting,
    .close = clear_red_zones,
    .moved = moved,
    .destroy = destroy,
    .leaving = leaving,
    .arrived = arrived,
};
