/* spawn.h: making a newg. */
#ifndef GORT_SCHED_GOROUTINE_SPAWN_H
#define GORT_SCHED_GOROUTINE_SPAWN_H

#include "sched/goroutine/life.h"

/* Inside the runtime, under any lock that ranks above RANK_SCHED: spawns fn(arg) in
 * LANE_CALLBACK. Returns 0 or -ENOMEM. A plain thread needs gort__threads_ensure() to have
 * succeeded. */
int gort__spawn_inside(struct g *self, gort_fn fn, void *arg, const void *spawn_pc);

/* The same for a caller that has nobody to report a failure to, such as a timer. Returns NEVER if
 * it has spawned, and otherwise when to try again, which is what a timer_fn returns. */
static inline int64_t gort__spawn_or_retry_at(struct g *self, gort_fn fn, void *arg,
                                              const void *spawn_pc) {
    return gort__spawn_inside(self, fn, arg, spawn_pc) == 0 ? NEVER
                                                            : gort__os_now() + 10 * MILLISECOND;
}

/* Outside the runtime. `options` may be NULL; on failure it is still the caller's.
 * Returns 0, -ENOMEM, or -EAGAIN if the runtime has no thread and cannot get one. */
int gort__spawn(gort_fn fn, void *arg, struct spawn_options *options, const void *spawn_pc);
/* The same, with options that other goroutines share. */
int gort__spawn_with_word(gort_fn fn, void *arg, struct spawn_options *options,
                          union spawn_word word, const void *spawn_pc);

#endif
