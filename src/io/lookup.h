/* lookup.h: asking the name service, in a way that can be given up. */
#ifndef GORT_IO_LOOKUP_H
#define GORT_IO_LOOKUP_H

#include "io/address.h"

enum { MAX_CANDIDATES = 32 };

struct candidates {
    int count;
    union ip_address addresses[MAX_CANDIDATES];
};

/* Outside the runtime. Returns 0, having found at least one address, or an error. The addresses are
 * in the order that libc prefers. */
int gort__look_up(const struct endpoint *endpoint, gort_time deadline, struct candidates *out);

#endif
