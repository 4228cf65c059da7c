/* service.h: the parts of the runtime that the scheduler drives without knowing what they are. */
#ifndef GORT_SCHED_STATE_SERVICE_H
#define GORT_SCHED_STATE_SERVICE_H

#include "sched/state/g.h"

/* Any of these may be NULL. */
struct service {
    /* Both run on an ordinary thread, which may use libc but must not call gort's public functions.
     * `start` comes before any goroutine or M exists, and `stop` after the last has gone. */
    void (*start)(void);
    void (*stop)(void);
    /* Runs on the monitor, at each of its passes, as if inside the runtime and with the right to
     * stop the world (world.h). It should take well under a millisecond. `idle` means that every P
     * is idle, so the monitor is about to sleep until one is put to work or a plain thread blocks
     * in gort. Returns when it must be called again even so, or NEVER. */
    int64_t (*tick)(struct g *self, int64_t now, bool idle);
    /* Like `stop`, after the last goroutine has gone but before the Ms do. */
    void (*prepare_to_stop)(void);
};

/* In the order of starting, ending with NULL. Defined in services.c, above every layer. */
extern INTERNAL const struct service *const gort__services[];

#endif
