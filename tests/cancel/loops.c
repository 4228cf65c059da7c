/* gort_call_cancellable on real libraries that abort or spin if a poll fails, and on one that has
 * abort in it but does not. */
#include "cancel.h"

#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <gio/gio.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <uv.h>
#include <zmq.h>

enum { WAIT_MS = 50 };

struct job {
    void (*run)(void);
};

static void cancel_and_run(void *job) {
    gort_ctx_cancel(gort_ctx_current());
    ((struct job *)job)->run();
}

static void run_cancelled(void (*run)(void)) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    CHECK_EQ(gort_call_cancellable(cancel_and_run, &(struct job){run}), -ECANCELED);
}

static int silent_connection(void) {
    int port;
    silent_listener(&port);
    return connect_to(port);
}

/* ---- libuv ---- */

static void ring(uv_timer_t *timer) {
    timer->data = timer;
}

static void run_a_loop(void) {
    static uv_timer_t timer;
    CHECK_EQ(uv_timer_init(uv_default_loop(), &timer), 0);
    CHECK_EQ(uv_timer_start(&timer, ring, WAIT_MS, 0), 0);
    CHECK_EQ(uv_run(uv_default_loop(), UV_RUN_DEFAULT), 0);
    CHECK(timer.data);
    uv_sleep(WAIT_MS);
    CHECK_GT(sleep(3600), 0);
}

TEST(libuv_runs_on_and_the_next_wait_fails) {
    run_cancelled(run_a_loop);
}

/* It reads from a pipe of its own until the child has called exec. */
static void spawn_children(void) {
    static uv_process_t children[5];
    char *words[] = {(char[]){"true"}, NULL};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        uv_process_options_t options = {.file = "/bin/true", .args = words};
        CHECK_EQ(uv_spawn(uv_default_loop(), &children[i], &options), 0);
    }
}

TEST(libuv_starts_children, "native") {
    run_cancelled(spawn_children);
}

static void read_a_file(void) {
    char byte;
    uv_fs_t request;
    uv_buf_t buffer = uv_buf_init(&byte, 1);
    CHECK_EQ(uv_fs_read(NULL, &request, silent_connection(), &buffer, 1, -1, NULL), UV_ECANCELED);
}

TEST(libuv_gives_up_a_read_from_a_peer) {
    run_cancelled(read_a_file);
}

/* ---- ZeroMQ ---- */

static void receive_a_message(void) {
    void *context = zmq_ctx_new();
    void *socket = zmq_socket(context, ZMQ_PULL);
    CHECK_EQ(zmq_bind(socket, "tcp://127.0.0.1:*"), 0);
    char byte;
    CHECK_EQ(zmq_recv(socket, &byte, 1, 0), -1);
    CHECK_EQ(errno, EINTR);

    zmq_pollitem_t item = {.fd = silent_connection(), .events = ZMQ_POLLIN};
    for (int tries = 0; zmq_poll(&item, 1, WAIT_MS) != 0; tries++) {
        CHECK(errno == EINTR && tries < 20);
    }
    CHECK_EQ(zmq_close(socket), 0);
    while (zmq_ctx_term(context) != 0) {
    }
}

TEST(zeromq_returns_after_eintr_and_may_be_called_again) {
    run_cancelled(receive_a_message);
}

/* ---- GLib ---- */

static gboolean note(gpointer has_rung) {
    *(bool *)has_rung = true;
    return G_SOURCE_REMOVE;
}

static void iterate(void) {
    g_log_set_always_fatal(G_LOG_LEVEL_WARNING);
    bool has_rung = false;
    g_timeout_add(WAIT_MS, note, &has_rung);
    for (int turns = 0; !g_main_context_iteration(NULL, TRUE); turns++) {
        CHECK_LT(turns, 20);
    }
    CHECK(has_rung);
}

TEST(glib_neither_warns_nor_spins) {
    run_cancelled(iterate);
}

/* It takes a poll that fails for one that is ready, and then starts its timeout again. */
static void receive_with_gio(void) {
    GSocket *socket = g_socket_new_from_fd(silent_connection(), NULL);
    g_socket_set_timeout(socket, 1);
    GError *error = NULL;
    char byte;
    CHECK_EQ(g_socket_receive(socket, &byte, 1, NULL, &error), -1);
    CHECK_EQ(error->code, G_IO_ERROR_TIMED_OUT);
    g_error_free(error);
    g_object_unref(socket);
}

TEST(gio_reaches_its_own_timeout_and_gort_says_so_once, "procs=2", "native") {
    FILE *said = tmpfile();
    int real = dup(STDERR_FILENO);
    dup2(fileno(said), STDERR_FILENO);
    run_cancelled(receive_with_gio);
    dup2(real, STDERR_FILENO);
    char text[1024] = "";
    CHECK_GT(pread(fileno(said), text, sizeof text - 1, 0), 0);
    CHECK_EQ(test_occurrences(text, "leaves a wait in libgio"), 1);
    fclose(said);
}

/* ---- A loop that is linked into the program ---- */

static void insist(bool holds) {
    if (!holds) {
        abort();
    }
}

static void run_a_loop_of_our_own(void) {
    struct pollfd watched[] = {{silent_connection(), POLLIN, 0}, {eventfd(0, 0), POLLIN, 0}};
    insist(poll(watched, 2, WAIT_MS) == 0 || errno == EINTR);
    insist(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, WAIT_MS) == 0 ||
           errno == EINTR);
    int result;
    while ((result = nanosleep(&(struct timespec){3600, 0}, NULL)) < 0 && errno == EINTR) {
    }
    CHECK_CANCELLED(result);
}

TEST(a_program_with_a_strict_loop_has_only_that_left_alone) {
    run_cancelled(run_a_loop_of_our_own);
}

/* ---- librabbitmq ---- */

static void log_in(void) {
    amqp_connection_state_t connection = amqp_new_connection();
    amqp_tcp_socket_set_sockfd(amqp_tcp_socket_new(connection), silent_connection());
    amqp_rpc_reply_t reply =
        amqp_login(connection, "/", 0, 4096, 0, AMQP_SASL_METHOD_PLAIN, "user", "password");
    CHECK_EQ(reply.library_error, AMQP_STATUS_SOCKET_ERROR);
    amqp_destroy_connection(connection);
}

TEST(a_client_that_can_abort_gives_up_on_its_server) {
    run_cancelled(log_in);
}
