/* command.h: turning a gort_command into a running child. */
#ifndef GORT_TOOLKIT_COMMAND_H
#define GORT_TOOLKIT_COMMAND_H

#include <gort.h>

#include "os/children.h"

/* [parks] Each of `ours` that is not NULL points to -EBADF, and gets a pipe unless the start fails.
 * Returns as gort_process_start does. */
int gort__command_start(struct os_child *child, const gort_command *command,
                        gort_fd *const ours[OS_STREAM_COUNT], gort_time deadline);

#endif
