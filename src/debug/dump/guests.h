/* guests.h: the stacks of plain threads that are blocked in gort. The runtime keeps no list of
 * them, so each thread that is not its own is asked by a signal. */
#ifndef GORT_DEBUG_DUMP_GUESTS_H
#define GORT_DEBUG_DUMP_GUESTS_H

#include "debug/dump/snapshot.h"

/* For the monitor, in a deadlock, when none of them is in a call that the signal would end. */
void gort__snapshot_add_guests(struct snapshot *snapshot);

#endif
