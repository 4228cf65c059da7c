/* usage.h: how much memory the stacks take, for gort_stats. */
#ifndef GORT_STACK_USAGE_H
#define GORT_STACK_USAGE_H

#include "stack/space.h"

/* Adds the bytes of a space. It takes no lock, so a block that comes or goes may be miscounted. */
void gort__space_add_usage(const struct space *space, int page_map, struct stack_usage *usage);

#endif
