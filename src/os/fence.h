/* fence.h: making writes to some pages fault without splitting their mapping, by userfaultfd.
 *
 * A fenced page reads as zero and takes no memory, and a write to it raises SIGBUS. This needs no
 * privilege from Linux 5.14 on x86-64, but Docker's default policy refuses it. */
#ifndef GORT_OS_FENCE_H
#define GORT_OS_FENCE_H

#include <stdbool.h>
#include <stddef.h>

/* Returns a descriptor, or a negative errno. Closing it removes its fences. */
int gort__os_fences_open(void);
void gort__os_fences_close(int fences);

/* Allows fences in this range. That splits a mapping, but ranges that touch merge again. */
bool gort__os_fences_allow(int fences, void *start, size_t size);
bool gort__os_fence(int fences, void *start, size_t size);

#endif
