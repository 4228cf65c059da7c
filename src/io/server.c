/* server.c: an accept loop with a limit, and its two ways of stopping.
 *
 * `draining` is a child of `ctx`, which is a child of the program's context if it gave one. The
 * loop runs under the first and the handlers under the second. */
#include <stdlib.h>
#include <string.h>

#include "sched/goroutine/enter.h"
#include "sync/launch.h"

/* No event says that a descriptor or memory has become free, so it asks after pauses that double.
 */
#define FIRST_PAUSE MILLISECOND
#define LONGEST_PAUSE (100 * MILLISECOND)

struct gort_server {
    gort_fd listener;
    gort_fd first; /* what gort_server_start's own accept gave */
    gort_handler_fn handle;
    gort_attr attr;
    gort_ctx *ctx, *draining;
    gort_sema *places; /* NULL if there is no limit */
    gort_waitgroup loop, handlers;
    int failure; /* that ended the loop */
    const void *spawn_pc;
    char name[];
};

struct connection {
    gort_server *server;
    gort_fd fd;
};

/* ---- A connection ---- */

static void serve(void *arg) {
    const struct connection *conn = gort__supervisor_of(gort__self())->owner;
    GORT_DEFER_CLOSE(conn->fd);
    conn->server->handle(conn->fd, conn->server->draining, arg);
}

static void end_connection(void *conn) {
    gort_server *server = ((struct connection *)conn)->server;
    free(conn);
    if (server->places) {
        gort_sema_release(server->places, 1);
    }
    gort_waitgroup_done(&server->handlers);
}

static bool start_handler(gort_server *server, gort_fd fd, void *arg) {
    struct connection *conn = malloc(sizeof *conn);
    if (!conn) {
        return false;
    }
    *conn = (struct connection){server, fd};
    struct supervisor supervisor = {.ended = end_connection, .owner = conn};
    gort_waitgroup_add(&server->handlers, 1);
    if (gort__launch(&server->attr, serve, arg, supervisor, server->spawn_pc) == 0) {
        return true;
    }
    gort_waitgroup_done(&server->handlers);
    free(conn);
    return false;
}

/* ---- The loop ---- */

/* Any other error is about one connection, or is a shortage. */
static bool is_about_the_listener(gort_fd result) {
    return result == -EBADF || result == -EINVAL || result == -ENOTSOCK || result == -EOPNOTSUPP;
}

/* Starts one handler. `fd` is a connection that has been accepted already, or is negative. One that
 * there is no memory for waits too. Returns 0, or why the loop is to end. */
static int admit(gort_server *server, gort_fd fd, void *arg) {
    int error = server->places ? gort_sema_acquire(server->places, 1, GORT_FOREVER) : 0;
    for (gort_duration pause = FIRST_PAUSE; !error;
         pause = gort__earlier(2 * pause, LONGEST_PAUSE)) {
        fd = fd < 0 ? gort_accept(server->listener, GORT_FOREVER) : fd;
        if (fd >= 0 && start_handler(server, fd, arg)) {
            return 0;
        }
        error = is_about_the_listener(fd) ? (int)fd : gort_sleep(pause);
    }
    if (fd >= 0) {
        gort_close(fd);
    }
    return error;
}

/* If the handlers get copies of `arg`, it is this goroutine's own. */
static void accept_connections(void *arg) {
    gort_server *server = gort__supervisor_of(gort__self())->owner;
    int error = admit(server, server->first, arg);
    while (!error) {
        error = admit(server, -EAGAIN, arg);
    }
    server->failure = gort_ctx_error(server->draining) ? 0 : error;
}

static void end_loop(void *server) {
    gort_waitgroup_done(&((gort_server *)server)->loop);
}

/* ---- Starting and stopping ---- */

static void destroy(gort_server *server) {
    gort_sema_free(server->places);
    gort_ctx_release(server->draining);
    gort_ctx_release(server->ctx);
    free(server);
}

static gort_server *make(const gort_attr *attr, size_t limit) {
    size_t name_size = attr->name ? strlen(attr->name) + 1 : 0;
    gort_server *server = calloc(1, sizeof *server + name_size);
    if (!server) {
        return NULL;
    }
    bool is_limited = limit > 0 && limit <= UINT32_MAX; /* no more can be open anyway */
    server->ctx = gort_ctx_new(attr->ctx, GORT_FOREVER);
    server->draining = gort_ctx_new(server->ctx, GORT_FOREVER);
    server->places = is_limited ? gort_sema_new(limit) : NULL;
    server->attr = *attr;
    server->attr.ctx = server->ctx;
    server->attr.name = attr->name ? memcpy(server->name, attr->name, name_size) : NULL;
    if (!server->ctx || !server->draining || (is_limited && !server->places)) {
        destroy(server);
        return NULL;
    }
    return server;
}

/* Only an accept can tell whether a descriptor is a listener. */
static int start_loop(gort_server *server, void *arg) {
    server->first = gort_accept(server->listener, GORT_NO_WAIT);
    if (is_about_the_listener(server->first)) {
        return (int)server->first;
    }
    gort_attr attr = {.name = "gort_server",
                      .arg_size = server->attr.arg_size,
                      .ctx = server->draining,
                      .flags = server->attr.flags & (GORT_BACKGROUND | GORT_URGENT)};
    gort_waitgroup_add(&server->loop, 1);
    int error =
        gort__launch(&attr, accept_connections, arg,
                     (struct supervisor){.ended = end_loop, .owner = server}, server->spawn_pc);
    if (error && server->first >= 0) {
        gort_close(server->first);
    }
    return error;
}

int gort_server_start(gort_server **server, gort_fd listener, size_t limit, const gort_attr *attr,
                      gort_handler_fn handle, void *arg) {
    *server = NULL;
    if (listener < 0) {
        return (int)listener;
    }
    const gort_attr defaults = {0};
    attr = attr ? attr : &defaults;
    int error = handle && gort__attr_is_valid(attr) ? -ENOMEM : -EINVAL;
    gort_server *made = error == -ENOMEM ? make(attr, limit) : NULL;
    if (made) {
        made->listener = listener;
        made->handle = handle;
        made->spawn_pc = __builtin_return_address(0);
        error = start_loop(made, arg);
    }
    if (!error) {
        *server = made;
        return 0;
    }
    if (made) {
        destroy(made);
    }
    gort_close(listener);
    return error;
}

static bool is_called_by_a_handler(const gort_server *server) {
    const struct g *self = gort__self();
    return self->origin.fn == serve &&
           ((const struct connection *)gort__supervisor_of(self)->owner)->server == server;
}

int gort_server_stop(gort_server *server, gort_time deadline) {
    if (!server || is_called_by_a_handler(server)) {
        return server ? -EDEADLK : 0;
    }
    gort_ctx_cancel(server->draining);
    gort_close(server->listener);
    gort_waitgroup_wait(&server->loop);
    bool is_late = gort_waitgroup_wait_until(&server->handlers, deadline) != 0;
    gort_ctx_cancel(server->ctx);
    gort_waitgroup_wait(&server->handlers);
    int result = is_late ? -ETIMEDOUT : server->failure;
    destroy(server);
    return result;
}

void gort_server_free(gort_server *server) {
    (void)gort_server_stop(server, gort_after(10 * SECOND));
}
