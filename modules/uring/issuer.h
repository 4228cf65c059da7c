/* issuer.h: the thread that makes all of one ring's system calls. */
#ifndef GORT_URING_ISSUER_H
#define GORT_URING_ISSUER_H

#include "ring.h"

/* [parks] Opens a closed ring, with the caller as a user. The caller holds `ring->opening`.
 * Returns 0, or an error. */
int gort__issuer_start(struct ring *ring);

#endif
