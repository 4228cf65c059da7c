/* ending.h: telling a stream that was cut off from one that has ended.
 *
 * The kernel gives a socket's error to one call only, and from then on reads as if the peer had
 * finished. Its ETIMEDOUT would also pass for the caller's deadline. So the record keeps the error.
 */
#ifndef GORT_IO_ENDING_H
#define GORT_IO_ENDING_H

#include "io/call.h"

ssize_t gort__note_ending(struct call *call, ssize_t result);

/* Takes the result of a system call on a socket, made in turn. Returns what it really means. */
ALWAYS_INLINE ssize_t gort__mind_ending(struct call *call, ssize_t result) {
    return likely(result > 0 || result == -EAGAIN) ? result : gort__note_ending(call, result);
}

#endif
