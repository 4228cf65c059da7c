/* stateful.h: whether a loaded object may keep something for the thread while it calls back.
 *
 * It is judged by what it has asked of the loader, which stripping does not remove. Nothing here
 * takes a lock or allocates. */
#ifndef GORT_SCHED_KEEP_STATEFUL_H
#define GORT_SCHED_KEEP_STATEFUL_H

#include "os/images.h"

enum object_kind {
    OBJECT_STATELESS = 1,
    OBJECT_STATEFUL,  /* it uses thread-locals, or a pthread lock or key */
    OBJECT_USES_GORT, /* its authors know that a park may change the thread */
};

enum object_kind gort__object_kind_of(const struct os_image *image);

/* Whether gort_allow_migration has been called for it. */
bool gort__migration_is_allowed(const struct os_image *image);

#endif
