/* session.h: finding and signalling the members of a session. All of it is async-signal-safe.
 *
 * Shells, build tools and timeout(1) put what they start in further process groups. No system call
 * lists or signals a session, so its members are found by asking every process for its own.
 *
 * Doing that for each of many sessions would take quadratic time, so the answers are kept for a
 * while, in a census. A process can change its session only to one that it leads. So a census needs
 * to be told only of new processes, and Linux gives their ids out in order. */
#ifndef GORT_OS_SESSION_H
#define GORT_OS_SESSION_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* It begins as zeros, and has one user at a time. */
struct os_census {
    struct os_member *members; /* the processes that do not lead their sessions */
    size_t count, capacity;
    pid_t last_id; /* that had been given out when it was last brought up to date */
    int64_t expires_at;
    int error; /* why it is incomplete */
};

void gort__os_census_free(struct os_census *census);

/* Sends a signal, which may be 0, to a session's first group and to its other members. SIGTERM is
 * followed by SIGCONT, since a process that is stopped could not act on it. Returns how many of the
 * members were running and could be signalled, or an error if that cannot be found out. */
int gort__os_session_signal(struct os_census *census, pid_t leader, int signo);

#endif
