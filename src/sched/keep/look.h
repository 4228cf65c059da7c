/* look.h: going through the calling goroutine's frames, for one that needs its thread. */
#ifndef GORT_SCHED_KEEP_LOOK_H
#define GORT_SCHED_KEEP_LOOK_H

#include "sched/state/m.h"

/* Following this many takes about as long as waking a kept thread. */
enum { MOST_FRAMES_FOLLOWED = 4096 };

struct finding {
    enum keep_cause cause;
    uintptr_t address; /* of the frame to blame */
    /* The frames led straight up to the goroutine's first. If not, it may be on a coroutine's stack
     * that is one of its own local arrays, with the frames of whoever switched there below it. */
    bool is_complete;
};

/* It takes no lock and allocates nothing. */
struct finding gort__look_beneath(const struct g *self);

#endif
