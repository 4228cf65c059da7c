/* stateful.h: whether a loaded object may keep something for the thread while it calls back.
 *
 * It is judged by what it has asked of the loader, which stripping does not remove. Nothing here
 * takes a lock or allocates. */
#ifndef GORT_SCHED_KEEP_STATEFUL_H
#define GORT_SCHED_KEEP_STATEFUL_H

#include "os/images.h"

enum nature {
    NATURE_STATELESS = 1,
    NATURE_STATEFUL,  /* it uses thread-locals, or a pthread lock or key */
    NATURE_USES_GORT, /* its authors know that a park may change the thread */
};

enum nature gort__nature_of(const struct os_image *image);

/* Whether gort_allow_migration has been called for it. */
bool gort__migration_is_allowed(const struct os_image *image);

#endif
