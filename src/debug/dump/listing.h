/* listing.h: a snapshot as text, in the format of Go's goroutine dump. */
#ifndef GORT_DEBUG_DUMP_LISTING_H
#define GORT_DEBUG_DUMP_LISTING_H

#include "debug/dump/output.h"
#include "debug/dump/snapshot.h"

enum listing_flags {
    LISTING_MAY_ALLOCATE = 1,
    LISTING_OF_CRASH = 2, /* the focus keeps its innermost frames even if they are the runtime's */
};

/* Works under out's protection, if it has any. Returns 0, or the error from writing. */
int gort__listing_print(struct output *out, struct snapshot *snapshot, unsigned flags);

#endif
