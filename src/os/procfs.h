/* procfs.h: reading /proc with neither stdio nor malloc, so in a signal handler too.
 *
 * A file is named by a folder, an id and a name, as in "/proc/", 42 and "stat". With the id 0, the
 * name follows the folder. Failures are negative errnos. */
#ifndef GORT_OS_PROCFS_H
#define GORT_OS_PROCFS_H

#include <stddef.h>
#include <stdint.h>

int gort__os_proc_open(const char *folder, int id, const char *name);
/* Returns the length. The text ends with a zero byte, and is empty after a failure. */
long gort__os_proc_read(const char *folder, int id, const char *name, char *text, size_t size);

/* Visits each line of an open file, without its newline, and closes the file. A line of 4096 bytes
 * or more is passed over. Returns 0, or an error, which may be one that was given as `fd`. */
int gort__os_each_line(int fd, void (*visit)(char *line, void *arg), void *arg);

/* The value of the digits that the text begins with. */
uint64_t gort__os_number_at(const char *text);

struct os_stat {
    char state; /* a letter, as in proc(5) */
    int thread_count;
    uint64_t blocked_signals; /* bit N - 1 for signal N, below 32 */
};

/* Reads the `stat` file of a process or a thread. Returns 0. */
int gort__os_proc_stat(const char *folder, int id, struct os_stat *stat);

/* Visits each entry of a folder that has a number for its name. `directory` is the descriptor
 * through which that is being read. Returns 0. */
int gort__os_each_number(const char *path, void (*visit)(int number, int directory, void *arg),
                         void *arg);

#endif
