/* fork_env.h: the context, priority and labels under which tasks were forked.
 *
 * An environment belongs to the forker, which keeps it unchanged until those tasks have been
 * joined. All of this is called outside the runtime. */
#ifndef GORT_PARALLEL_FORK_ENV_H
#define GORT_PARALLEL_FORK_ENV_H

#include "sched/state/g.h"

struct fork_env {
    struct fork_env *older;
    size_t first_task; /* the place, in the forker's deque, of the oldest that may have it */

    struct branch *branch; /* of the context; pinned, or NULL */
    enum priority priority;
    size_t labels_size;
    char labels[];
};

/* The caller's, or NULL if memory is short. */
struct fork_env *gort__fork_env_new(const struct g *self);
void gort__fork_env_free(struct fork_env *env);

bool gort__fork_env_is_own(const struct fork_env *env, const struct g *self);
void gort__fork_env_adopt(const struct fork_env *env, struct g *self);

#endif
