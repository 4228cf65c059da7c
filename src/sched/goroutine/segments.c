/* segments.c: gort_grow_stack. A segment is a stack from the pools, on a list in its goroutine. */
#include "sched/goroutine/segments.h"

#include "sched/goroutine/enter.h"
#include "sched/memory/guards.h"
#include "sched/memory/reclaim.h"
#include "sched/state/observe.h"

enum {
    /* Segments double between these, so that there are few and little is lost at their ends. */
    FIRST_SEGMENT_SIZE = 256 << 10,
    LARGEST_USUAL_SEGMENT_SIZE = 16 << 20,
    SEGMENTS_LIMIT = STACK_MAX_SIZE,
    /* More than lies between an address that gort_grow_stack measures and the first frame of fn. */
    OWN_FRAMES_SIZE = 512,
    /* A new segment also loses its stagger and its link. */
    SEGMENT_OVERHEAD = 2048,
};

/* At the top of each segment. A record would not do: whoever walks them takes them for Gs. */
struct segment_link {
    _Alignas(16) const char *return_sp;
    size_t total_size; /* with those beneath */
};

static struct segment_link *link_of(const struct stack *segment) {
    return (struct segment_link *)segment->top - 1;
}

const char *gort__segment_return_sp(const struct stack *segment) {
    return link_of(segment)->return_sp;
}

/* Tries the usual size and then smaller ones, down to the least that has enough room. */
static struct stack *take_segment(const struct stack *beneath, size_t room) {
    size_t allowance = SEGMENTS_LIMIT - (beneath ? link_of(beneath)->total_size : 0);
    size_t least = STACK_MIN_SIZE;
    while (least < room + SEGMENT_OVERHEAD) {
        least *= 2;
    }
    size_t size = beneath ? 2 * gort__stack_limit(beneath) : FIRST_SEGMENT_SIZE;
    size = size < LARGEST_USUAL_SEGMENT_SIZE ? size : LARGEST_USUAL_SEGMENT_SIZE;
    for (size = size > least ? size : least; size >= least; size /= 2) {
        if (size <= allowance && gort__stack_reserve(gort__stack_pool(size), 1)) {
            struct stack *segment;
            gort__stack_take(gort__stack_pool(size), &segment, 1);
            gort__guard_segment(segment);
            if (gort__observed_by(OBSERVER_SANITIZER)) {
                gort__sanitizers_open(segment);
            }
            link_of(segment)->total_size = SEGMENTS_LIMIT - allowance + gort__stack_limit(segment);
            return segment;
        }
    }
    return NULL;
}

static struct stack *push_segment(size_t room, const char *return_sp) {
    struct g *self = gort__enter();
    struct stack *segment = take_segment(self->segments, room);
    if (segment) {
        link_of(segment)->return_sp = return_sp;
        segment->next = self->segments;
        self->segments = segment;
        if (!self->m) {
            GORT_COUNT(self, objects, 1); /* so that nobody stops the runtime under this thread */
        }
    }
    gort__leave(self);
    return segment;
}

/* Neither giving back nor taking again makes a system call, so loops may cross a boundary. */
static void pop_segment(struct g *g) {
    struct stack *segment = g->segments;
    g->segments = segment->next;
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_close(segment);
    }
    gort__stack_give(&segment, 1);
}

void gort__segments_release(struct g *g) {
    while (g->segments) {
        pop_segment(g);
    }
}

void gort__segments_unwind(struct g *self, const struct stack *mark) {
    if (self->segments == mark) {
        return;
    }
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_moved();
    }
    gort__enter_as(ENTRY_QUIET);
    while (self->segments != mark) {
        pop_segment(self);
        if (!self->m) {
            GORT_COUNT(self, objects, -1);
        }
    }
    gort__leave(self);
}

static void unwind_to(struct stack *const *mark) {
    gort__segments_unwind(gort__self(), *mark);
}

static NOINLINE int call_on_new_segment(size_t room, gort_fn fn, void *arg) {
    /* A C++ exception may pass through. */
    __attribute__((cleanup(unwind_to), unused)) struct stack *mark = gort__self()->segments;
    struct stack *segment =
        push_segment(room, (char *)__builtin_frame_address(0) - OWN_FRAMES_SIZE);
    if (!segment) {
        return -ENOMEM;
    }
    if (gort__observed_by(OBSERVER_SANITIZER)) {
        gort__sanitizers_call_on(link_of(segment), fn, arg);
    } else {
        gort__arch_call_on(link_of(segment), fn, arg);
    }
    return 0;
}

int gort_grow_stack(size_t room, gort_fn fn, void *arg) {
    if (!fn || room > SEGMENTS_LIMIT) {
        return -EINVAL;
    }
    const char *sp = __builtin_frame_address(0);
    const struct stack *present = gort__segment_holding(gort__self(), sp);
    if (!present || (size_t)(sp - gort__stack_bottom(present)) < room + OWN_FRAMES_SIZE) {
        return call_on_new_segment(room, fn, arg);
    }
    fn(arg);
    return 0;
}
