/* world.h: stopping every goroutine, so that their stacks can be read.
 *
 * The Ms freeze where they are and keep their Ps. Plain threads are not stopped, so a waiting G may
 * still become runnable and newgs may still join a lane, but no G runs, starts or ends.
 * The monitor is held back too. */
#ifndef GORT_SCHED_PROC_WORLD_H
#define GORT_SCHED_PROC_WORLD_H

#include "sched/state/sched.h"

struct world {
    _Atomic bool taken; /* the right to stop the world */
    _Atomic bool monitor_waits;
    _Atomic(const struct g *) stopper;
    _Atomic(struct m *) stopper_m;
    _Atomic uint32_t stopped; /* a futex */
};

extern INTERNAL struct world gort__world;

/* The right to stop the world or resize it. The monitor has it during each of its passes, and so in
 * services' ticks. */
void gort__world_acquire_for_monitor(void);
bool gort__world_try_acquire(void);
void gort__world_release(void);

bool gort__world_is_stopped_by(const struct g *self);

/* An M's side. It *rests* while it sleeps in the runtime, and then counts as stopped without being
 * signalled. Ending a rest waits until the world has started again. */
void gort__m_rest_begin(struct m *m);
void gort__m_rest_end(struct m *m);
/* In the signal handler or on entering: if another has stopped the world, stays until it starts. */
void gort__m_freeze(struct m *m);
bool gort__world_is_stopped(void);
/* Ends the process if the caller, who is about to park, has stopped the world. */
void gort__world_forbid_parking(const struct g *self);

#endif
