#include "server.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static void announce(gort_fd listener) {
    gort_addr bound;
    char text[128];
    if (gort_local_addr(listener, &bound) == 0 && gort_addr_format(&bound, text, sizeof text) > 0)
        printf("listening on %s\n", text);
    fflush(stdout);
}

int serve(const char *address, gort_duration grace, gort_handler_fn handle, void *arg) {
    gort_chan *signals = gort_chan_new(sizeof(int), 1);
    GORT_DEFER_RELEASE(signals);
    /* Before the first client is served, after which a signal must not simply kill us. */
    int error = gort_signal_notify(signals, SIGTERM);
    error = error ? error : gort_signal_notify(signals, SIGINT);
    gort_fd listener = error ? error : gort_listen("tcp", address);
    gort_server *server;
    error = gort_server_start(&server, listener, MAX_CONNECTIONS,
                              &(gort_attr){.name = "connection"}, handle, arg);
    if (!error) {
        announce(listener);
        gort_chan_recv(signals, NULL);
    }
    gort_signal_stop(signals); /* so that a second signal ends the process at once */
    gort_server_stop(server, gort_after(grace));
    if (error)
        fprintf(stderr, "cannot listen on %s: %s\n", address, strerror(-error));
    return error ? 1 : 0;
}

bool await_request(gort_reader *input, gort_ctx *draining, gort_duration patience) {
    const char *next;
    if (gort_reader_peek(input, 0, &next, GORT_NO_WAIT) > 0)
        return true;
    gort_ctx *own = gort_ctx_swap(draining);
    ssize_t got = gort_reader_peek(input, 1, &next, gort_after(patience));
    gort_ctx_swap(own);
    return (got == -ECANCELED ? gort_reader_peek(input, 1, &next, GORT_NO_WAIT) : got) > 0;
}
