/* file.h: the files that traces and profiles are written to. */
#ifndef GORT_OS_FILE_H
#define GORT_OS_FILE_H

#include "os/call.h"

/* Creates or empties one. A pipe with no reader is an error rather than a hang. A file that some
 * gort is writing gives -EBUSY, as when a program has inherited its parent's settings. */
int gort__os_file_create(const char *path);

/* Some file systems report a full disk only here. */
int gort__os_file_close(int fd);

#endif
