/* launch.h: spawns that need a record of their own, for attributes or for work at the end. */
#ifndef GORT_SYNC_LAUNCH_H
#define GORT_SYNC_LAUNCH_H

#include "sched/state/g.h"

/* Whoever counts the goroutine among its own. */
struct supervisor {
    gort_fn ended; /* called on `owner` as the last thing that the goroutine does; may be NULL */
    void *owner;
    gort_group_fn member; /* for a group, which spawns a function of its own to call this one */
};

bool gort__attr_is_valid(const gort_attr *attr);

/* Outside the runtime: gort_go_with, given valid arguments. A failure has done nothing. */
int gort__launch(const gort_attr *attr, gort_fn fn, void *arg, struct supervisor supervisor,
                 const void *spawn_pc);

/* For a goroutine that gort__launch() started. */
const struct supervisor *gort__supervisor_of(const struct g *self);

/* gort_go_with, for a goroutine that will serve others than the caller, at the normal priority. */
static inline int gort__go_for_all(const gort_attr *attr, gort_fn fn, void *arg) {
    int own = gort_set_priority(0);
    int error = gort_go_with(attr, fn, arg);
    gort_set_priority((unsigned)own);
    return error;
}

#endif
