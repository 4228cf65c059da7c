/* linger.h: sockets that the program has closed, and that stay open to deliver their output. */
#ifndef GORT_IO_LINGER_H
#define GORT_IO_LINGER_H

#include "io/closing.h"

/* Outside the runtime: takes over a socket whose last look gave -EAGAIN. */
void gort__linger(const struct closing *closing);

/* Outside the runtime, given the result of making a descriptor. If that failed for want of room,
 * this closes a lingering socket. Returns whether it did. */
bool gort__linger_make_room(int result);

/* Waits for the sockets that are lingering now. It takes no lock, and needs no other thread. */
void gort__linger_finish(void);
/* After the last thread has gone. */
void gort__linger_stop(void);

#endif
