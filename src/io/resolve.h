/* resolve.h: from a host and a service to the addresses to try, in order. */
#ifndef GORT_IO_RESOLVE_H
#define GORT_IO_RESOLVE_H

#include "io/lookup.h"

/* An empty host means every address of this machine to a listener, and loopback to a dialer. */
enum purpose { FOR_LISTENING, FOR_DIALING };

/* Outside the runtime, for an IP endpoint. It parks, and can be cancelled, only if there is a name
 * to look up. Returns 0, having found at least one address, or an error. */
int gort__resolve(const struct endpoint *endpoint, enum purpose purpose, gort_time deadline,
                  struct candidates *out);

#endif
