/* sanitizers.c: finds the tool that the program runs under, and passes the scheduler's news on. */
#include "sched/sanitize/sanitizer.h"
#include "sched/state/observe.h"

/* Written before the runtime has threads. */
static const struct sanitizer *tool;

#define TELL(hook, ...) (tool->hook ? tool->hook(__VA_ARGS__) : (void)0)

void gort__sanitizers_start(void) {
    static const struct sanitizer *const known[] = {&gort__thread_sanitizer,
                                                    &gort__address_sanitizer, &gort__valgrind};
    for (size_t i = 0; i < COUNT_OF(known) && !tool; i++) {
        if (known[i]->detect()) {
            tool = known[i];
        }
    }
    if (tool) {
        atomic_fetch_or(&gort__observers, OBSERVER_SANITIZER);
        if (tool->start) {
            tool->start();
        }
    }
}

void gort__sanitizers_adopt(struct m *m) {
    TELL(adopt, m);
}

void gort__sanitizers_spawn(const struct newg *newg) {
    TELL(spawn, newg);
}

void gort__sanitizers_create(struct g *g) {
    TELL(open, &g->stack);
    TELL(create, g);
}

void gort__sanitizers_begin(struct g *self) {
    TELL(begin, self);
}

void gort__sanitizers_destroy(struct g *g) {
    TELL(destroy, g);
    TELL(close, &g->stack);
}

UNINSTRUMENTED void gort__sanitizers_leaving(struct g *from, struct g *to) {
    TELL(leaving, from, to);
}

UNINSTRUMENTED void gort__sanitizers_arrived(struct g *self) {
    TELL(arrived, self);
}

void gort__sanitizers_open(struct stack *segment) {
    TELL(open, segment);
}

void gort__sanitizers_close(struct stack *segment) {
    TELL(close, segment);
}

void gort__sanitizers_moved(void) {
    if (tool->moved) {
        tool->moved();
    }
}

struct call {
    gort_fn fn;
    void *arg;
};

static void arrive_and_call(void *arg) {
    const struct call *call = arg;
    gort__sanitizers_moved();
    call->fn(call->arg);
}

/* Unwinding passes over this frame while the tool believes in the other stack, and so would leave
 * its red zones behind. */
UNINSTRUMENTED void gort__sanitizers_call_on(void *top, gort_fn fn, void *arg) {
    gort__arch_call_on(top, arrive_and_call, &(struct call){fn, arg});
}
