/* setting.h: the context, priority and labels under which tasks were forked.
 *
 * A setting belongs to the forker, which keeps it unchanged until those tasks have been joined.
 * All of this is called outside the runtime. */
#ifndef GORT_PARALLEL_SETTING_H
#define GORT_PARALLEL_SETTING_H

#include "sched/state/g.h"

struct setting {
    struct setting *older;
    size_t first_task; /* the place, in the forker's deque, of the oldest that may have it */

    struct branch *branch; /* of the context; pinned, or NULL */
    enum priority priority;
    size_t labels_size;
    char labels[];
};

/* The caller's, or NULL if memory is short. */
struct setting *gort__setting_new(const struct g *self);
void gort__setting_free(struct setting *setting);

bool gort__setting_is_own(const struct setting *setting, const struct g *self);
void gort__setting_adopt(const struct setting *setting, struct g *self);

#endif
