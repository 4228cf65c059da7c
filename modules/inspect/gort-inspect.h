/* gort-inspect.h: profiles, dumps, traces and metrics over HTTP. Link with gort-inspect.
 *
 * The server has no authentication. Whoever can reach it can read the program's command line,
 * stacks and labels, and slow it down. */
#ifndef GORT_INSPECT_H
#define GORT_INSPECT_H

#include <gort.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Serves /debug/pprof/ as Go does, and /metrics for Prometheus. It has threads of its own, so it
 * answers while every P is stuck. `address` is "host:port", where no host means 127.0.0.1 and port
 * 0 picks a free one. If it has a slash or ends in ".sock" it is the path of a Unix socket, which
 * only this user may connect to.
 * Returns the port, or 0 for a path; -EINVAL for a malformed address, -ENOENT for an unknown host,
 * -EBUSY if it is serving already, or another error such as -EADDRINUSE. */
int gort_inspect_serve(const char *address);

/* Ends the requests in progress, stops the server and removes its Unix socket. Call it before
 * gort_runtime_stop. Returns 0, or -EINVAL if there was no server. */
int gort_inspect_stop(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
