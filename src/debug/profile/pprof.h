/* pprof.h: writing a tally in pprof's format, the protocol buffer perftools.profiles.Profile.
 *
 * The file carries its own functions and lines, so it can be read where the program is not. It is
 * not compressed, which pprof does not mind. */
#ifndef GORT_DEBUG_PROFILE_PPROF_H
#define GORT_DEBUG_PROFILE_PPROF_H

#include "debug/profile/kind.h"

/* For a closed tally that covers `duration`. It allocates, and needs SYMBOLS_STACK_ROOM.
 * Returns 0, -ENOMEM, or the first error in writing. */
int gort__pprof_write(int fd, const struct profile_kind *kind, int64_t duration);

#endif
