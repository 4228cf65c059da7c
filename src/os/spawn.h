/* spawn.h: starting a program as the leader of a new session.
 *
 * posix_spawn would do, but gives no pidfd before glibc 2.39. Asking for one afterwards is too late
 * for a program that has ended at once, and that some other thread has reaped. */
#ifndef GORT_OS_SPAWN_H
#define GORT_OS_SPAWN_H

#include <sys/types.h>

enum { OS_STREAM_COUNT = 3 };

struct os_program {
    const char *paths; /* the files to try: each ends with a zero byte, and the list with another */
    const char *const *argv, *const *env;
    const char *dir;              /* or NULL */
    int streams[OS_STREAM_COUNT]; /* above 2, or negative for this process's own */
};

/* The calling thread must have every signal blocked, and waits until the exec. The program has none
 * blocked or ignored: a server's ignored SIGPIPE would break pipelines. Returns its id, or an
 * error.
 * `*pidfd` is negative before Linux 5.2, or with no descriptor to spare. */
pid_t gort__os_spawn(const struct os_program *program, int *pidfd);

#endif
