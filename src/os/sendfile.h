/* sendfile.h: system calls on a range of a file. Neither moves its position or fails with EINTR. */
#ifndef GORT_OS_SENDFILE_H
#define GORT_OS_SENDFILE_H

#include <sys/types.h>

/* It raises no SIGPIPE. */
ssize_t gort__os_file_send(int socket, int file, off_t offset, size_t size);
ssize_t gort__os_file_read(int file, void *buf, size_t size, off_t offset);

#endif
