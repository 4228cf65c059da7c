/* stopper.h: the side of whoever stops the world (world.h), and what it may then read. */
#ifndef GORT_SCHED_RUNTIME_STOPPER_H
#define GORT_SCHED_RUNTIME_STOPPER_H

#include "sched/proc/world.h"

/* Outside the runtime: waits for the right to stop the world or resize it, and returns the caller,
 * having entered. */
struct g *gort__world_acquire(void);

/* In every scope, plain threads run on, and so does an M that is acting as one. */
enum world_scope {
    WORLD_EXCEPT_ANNOUNCED, /* code between gort_syscall_enter and gort_syscall_exit runs on */
    /* No system call is interrupted. A thread that is asleep in one is left there, and if it wakes
     * it runs on until it next calls gort. */
    WORLD_EXCEPT_ASLEEP,
    WORLD_ALL,
};

/* For the holder of that right. Returns 0; -ETIMEDOUT if some thread had not stopped by the
 * deadline, because it blocks or never gets the signal; or -EAGAIN if the kernel takes no signal
 * for it. Whatever the result, gort__world_start() must follow. In between the caller may leave the
 * runtime and enter it again, but parking is fatal. */
int gort__world_stop(struct g *self, enum world_scope scope, int64_t deadline);
void gort__world_start(void);

/* Where a live G's registers are while the world is stopped. All is NULL for the stopper itself,
 * and for a G whose thread did not stop. If the G is packed, the frame is in g->packed. */
struct g_position {
    const ucontext_t *context;        /* a signal stopped it; or */
    const struct switch_frame *frame; /* it stopped at a call */
    char *sp; /* its stack pointer: as interrupted, or as it will be when that call returns */
};
struct g_position gort__world_position(const struct g *g);
/* Whether g's thread was left asleep, and has not come to a stop since. It then has no position. */
bool gort__world_is_asleep(const struct g *g);

#endif
