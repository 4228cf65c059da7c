/* world.h: stopping every goroutine, so that their stacks can be read.
 *
 * The Ms freeze where they are and keep their Ps. Plain threads are not stopped, so a waiting G may
 * still become runnable and newgs may still join the global newq, but no G runs, starts or ends.
 * The monitor is held back too. */
#ifndef GORT_SCHED_RUNTIME_WORLD_H
#define GORT_SCHED_RUNTIME_WORLD_H

#include "sched/state/sched.h"

/* Outside the runtime: waits for the right to stop the world or resize it, and returns the caller,
 * having entered. The monitor has that right during each of its passes, and so in services'
 * ticks. */
struct g *gort__world_acquire(void);
void gort__world_acquire_for_monitor(void);
bool gort__world_try_acquire(void);
void gort__world_release(void);

enum world_scope {
    WORLD_EXCEPT_ANNOUNCED, /* code between gort_syscall_enter and gort_syscall_exit runs on */
    WORLD_ALL,
};

/* For the holder of that right. Returns false if some thread had not stopped by the deadline,
 * because it blocks or never gets the signal. Either way, gort__world_start() must follow. In
 * between the caller may leave the runtime and enter it again, but parking is fatal. */
bool gort__world_stop(struct g *self, enum world_scope scope, int64_t deadline);
void gort__world_start(void);
bool gort__world_is_stopped_by(const struct g *self);

/* Where a live G's registers are while the world is stopped. All is NULL for the stopper itself,
 * and for a G whose thread did not stop. If the G is packed, the frame is in g->packed. */
struct g_position {
    const ucontext_t *context;        /* a signal stopped it; or */
    const struct switch_frame *frame; /* it stopped at a call */
    char *sp; /* its stack pointer: as interrupted, or as it will be when that call returns */
};
struct g_position gort__world_position(const struct g *g);

/* With the world stopped: visits every newg, those of the global newq under its lock. */
void gort__world_each_newg(void (*visit)(const struct newg *newg, void *arg), void *arg);

/* An M's side. Between gort__m_rest() and gort__m_rise() it counts as stopped. */
void gort__m_rest(struct m *m);
void gort__m_rise(struct m *m);
/* In the signal handler or on entering: if another has stopped the world, stays until it starts. */
void gort__m_freeze(struct m *m);
bool gort__world_is_stopped(void);
/* Ends the process if the caller, who is about to park, has stopped the world. */
void gort__world_forbid_parking(const struct g *self);

#endif
