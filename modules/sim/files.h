/* files.h: the real descriptors that a run can use, which are those that never make it wait for
 * another goroutine: files, and whatever is only written to, such as a log. */
#ifndef GORT_SIM_FILES_H
#define GORT_SIM_FILES_H

#include "sim.h"

/* Whether it is the same file as standard output or standard error. Any thread may ask. */
bool gort__sim_is_output(int os_fd);

/* gort_fd_adopt, which works outside a run too. */
gort_fd gort__sim_file_adopt(int os_fd);
/* Whether the calling thread is in that function. */
bool gort__sim_file_is_opening(void);

/* A file lasts from one run to the next, since its gort_fd may be in a static variable. With
 * `must_clear`, the core forgets every other descriptor. */
void gort__sim_files_end(bool must_clear);

#endif
