/* sanitizer.h: what one tool needs to hear of goroutines. observe.h says when each is called.
 *
 * A process has at most one such tool. The library finds it through weak references, so the same
 * build serves every program. The tool keeps what it likes in each record's `tool_state`. */
#ifndef GORT_SCHED_SANITIZE_SANITIZER_H
#define GORT_SCHED_SANITIZE_SANITIZER_H

#include "sched/state/sched.h"

/* Any but the first may be NULL. */
struct sanitizer {
    bool (*detect)(void);
    void (*start)(void); /* of each runtime, once its options have been read */
    void (*adopt)(struct m *m);
    void (*spawn)(const struct newg *newg);

    /* For a goroutine's first stack as well as its segments. */
    void (*open)(struct stack *stack);
    void (*close)(struct stack *stack);
    void (*moved)(void);

    void (*create)(struct g *g);
    void (*begin)(struct g *self);
    void (*destroy)(struct g *g);
    void (*leaving)(struct g *from, struct g *to);
    void (*arrived)(struct g *self);
};

extern INTERNAL const struct sanitizer gort__address_sanitizer, gort__thread_sanitizer,
    gort__valgrind;

/* For code that runs while the tool believes in another stack than the real one. It matters when
 * the runtime itself is instrumented. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation, no_sanitize("address")))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread")))
#endif

static inline size_t gort__stack_span(const struct stack *stack) {
    return (size_t)(stack->top - gort__stack_bottom(stack));
}

#endif
