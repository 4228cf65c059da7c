/* transfer.h: the parts of a write, for a call that has the turn to write. */
#ifndef GORT_IO_TRANSFER_H
#define GORT_IO_TRANSFER_H

#include "io/call.h"

/* Writes all `size` bytes, and adds those that went out to `*total`. Returns 0 or an error. */
int gort__write_in_turn(struct call *call, const void *buf, size_t size, size_t *total);

/* Tells ThreadSanitizer of a write that is about to be made some other way. */
void gort__note_write(void);

#endif
