/* dump.h: gort_dump's way of looking at every goroutine, for other formats. */
#ifndef GORT_DEBUG_DUMP_DUMP_H
#define GORT_DEBUG_DUMP_DUMP_H

#include "debug/dump/snapshot.h"

/* Like gort_dump, but it shows each goroutine to `visit` and writes nothing. */
int gort__dump_visit(snapshot_visit_fn visit);

#endif
