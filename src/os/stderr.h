/* stderr.h: writing to standard error without waiting, and without changing it for anybody else. */
#ifndef GORT_OS_STDERR_H
#define GORT_OS_STDERR_H

#include <stddef.h>
#include <sys/types.h>

/* Writes at most PIPE_BUF bytes, and raises no SIGPIPE. Returns how many, -EAGAIN or another error.
 * It can wait after all for a disk, or if a pipe or terminal that cannot be opened again fills up
 * at that very moment. */
ssize_t gort__os_stderr_write(const char *text, size_t size);

#endif
