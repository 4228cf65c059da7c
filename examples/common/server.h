/* server.h: how the example servers start and stop. */
#ifndef EXAMPLE_SERVER_H
#define EXAMPLE_SERVER_H

#include <gort.h>

/* Further clients wait in the kernel's backlog. */
enum { MAX_CONNECTIONS = 10000 };

/* Listens on a TCP address, prints it, and runs a gort_server. On SIGTERM or SIGINT it stops that,
 * giving the handlers `grace` to finish. Returns an exit status. */
int serve(const char *address, gort_duration grace, gort_handler_fn handle, void *arg);

/* Returns whether another request has begun to arrive, waiting for `patience` at most, and not at
 * all once the server is stopping. */
bool await_request(gort_reader *input, gort_ctx *draining, gort_duration patience);

#endif
