/* A writer and a server under gort-sim. */
#include "../sim/sim.h"

#include <string.h>

static void write_lines(void *output) {
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(gort_writer_printf(output, GORT_FOREVER, "%s\n", "line"), 0);
    }
}

/* It never flushes, and closes only when the server stops. */
static void multiplex(gort_fd conn, gort_ctx *draining, void *unused) {
    (void)unused;
    gort_writer *output = gort_writer_new(conn, 12);
    gort_waitgroup authors = {0};
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(gort_waitgroup_go(&authors, write_lines, output), 0);
    }
    gort_waitgroup_wait(&authors);
    gort_chan_recv(gort_ctx_done(draining), NULL);
    CHECK_EQ(gort_writer_write(output, "bye\n", 4, GORT_FOREVER), 0);
    CHECK_EQ(gort_writer_close(output, GORT_NO_WAIT), 0);
}

static void serve_and_stop(void *unused) {
    gort_sim_set_host("server");
    gort_server *server;
    CHECK_EQ(gort_server_start(&server, gort_listen("tcp", ":80"), 1, NULL, multiplex, unused), 0);
    gort_sim_set_host("client");
    gort_fd fd = gort_dial("tcp", "server:80", GORT_FOREVER);
    GORT_DEFER_CLOSE(fd);
    gort_reader *input = gort_reader_new(fd, 0);
    GORT_DEFER_FREE(input);
    const char *line;
    for (int i = 0; i < 10; i++) {
        if (i == 9) {
            CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
        }
        CHECK_GT(gort_reader_until(input, '\n', &line, GORT_FOREVER), 0);
        CHECK_STR(line, i < 9 ? "line\n" : "bye\n");
    }
}

TEST_PLAIN(a_shared_writer_delivers_everything_through_a_stop) {
    check_passes(serve_and_stop, NULL, SEEDS);
}
