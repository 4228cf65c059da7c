/* fd.h: the numbers of descriptors, and the open files behind them. */
#ifndef GORT_OS_FD_H
#define GORT_OS_FD_H

#include <stdbool.h>

/* Every descriptor that gort makes goes through this, with O_CLOEXEC set. A program that starts
 * with 0, 1 or 2 closed may still print there, or redirect them later, so those are left to it.
 * Returns `fd`, which may be an error, or a higher number for it, or else closes it and returns
 * -EMFILE. It is async-signal-safe. */
int gort__os_fd_lift(long fd);
/* Whether that has had to move one, so that it may have to again. */
bool gort__os_fd_lifts(void);
/* Returns 0 if a descriptor above 2 could be made now, or else -EMFILE or -ENFILE. */
int gort__os_fd_check_room(void);
/* Returns another number for the file, as gort__os_fd_lift would have it. */
int gort__os_fd_duplicate(int fd);
/* Returns how many descriptors the process may have open. */
int gort__os_fd_limit(void);

/* Returns the file's status flags. */
int gort__os_fd_flags(int fd);
/* Opens a pipe or a terminal again, as non-blocking. Unlike a duplicate, the result has flags of
 * its own. It needs /proc, and the right to open the file. */
int gort__os_fd_reopen(int fd);
/* Makes `fd` refer to the file of `from`, which it closes even on failure. */
int gort__os_fd_replace(int fd, int from);

/* Whether a character device is a terminal that can be opened again to no other effect. That is not
 * so of a pseudo-terminal's master, nor of a serial port, whose control lines would be raised. */
bool gort__os_terminal_reopens(int fd);

#endif
