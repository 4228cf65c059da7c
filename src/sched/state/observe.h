/* observe.h: what the scheduler tells the tracer and the sanitizers. */
#ifndef GORT_SCHED_STATE_OBSERVE_H
#define GORT_SCHED_STATE_OBSERVE_H

#include "base/observers.h"
#include "sched/state/sched.h"

enum trace_event {
    TRACE_RUN,           /* g gets the P */
    TRACE_STOP,          /* g gives it up or loses it; detail: the enum g_state that it goes to */
    TRACE_READY,         /* g, which may be a g0, wakes another; detail: that one's id */
    TRACE_SPAWN,         /* detail: the new goroutine's id */
    TRACE_STEAL,         /* detail: the victim's id << 32 | how many */
    TRACE_PREEMPT,       /* g's slice is over; a TRACE_STOP follows */
    TRACE_SYSCALL_ENTER, /* g announces a blocking call */
    TRACE_SYSCALL_EXIT,  /* and is back from it, with a P that need not be the same */
    TRACE_LABEL,         /* g has changed its labels */
};

/* Set before OBSERVER_TRACER. It is called inside the runtime, perhaps under its locks or in the
 * signal handler, by p's owner, or with a NULL p by a thread that has none. */
extern INTERNAL void (*_Atomic gort__tracer)(enum trace_event event, struct p *p, const struct g *g,
                                             uint64_t detail);

ALWAYS_INLINE void gort__trace(enum trace_event event, struct p *p, const struct g *g,
                               uint64_t detail) {
    if (gort__observed_by(OBSERVER_TRACER)) {
        load_acquire (&gort__tracer)(event, p, g, detail);
    }
}

/* The sanitizers' side (sanitizers.c), called only while OBSERVER_SANITIZER is set. A G's life runs
 * from `create` to `destroy`, both on another stack than its own, and is never followed at once by
 * another life on the same stack. `create` may erase the stack, so the first frame comes after it.
 * `leaving` and `arrived` bracket each gort__arch_switch(), in the function that calls it. */
void gort__sanitizers_start(void); /* sets OBSERVER_SANITIZER if there is one */
void gort__sanitizers_adopt(struct m *m);
void gort__sanitizers_spawn(const struct newg *newg);
void gort__sanitizers_create(struct g *g);
void gort__sanitizers_begin(struct g *self); /* on its own stack, before its function */
void gort__sanitizers_destroy(struct g *g);
void gort__sanitizers_leaving(struct g *from, struct g *to);
void gort__sanitizers_arrived(struct g *self);

/* A further segment of a goroutine's stack is in use from `open`, which may erase it, to `close`.
 * `call_on` stands in for gort__arch_call_on(). `moved` comes first after each step back to an
 * earlier segment: by return, exception or longjmp. */
void gort__sanitizers_open(struct stack *segment);
void gort__sanitizers_close(struct stack *segment);
void gort__sanitizers_call_on(void *top, gort_fn fn, void *arg);
void gort__sanitizers_moved(void);

#endif
