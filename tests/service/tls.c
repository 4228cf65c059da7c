/* A gort_writer over TLS. */
#include "../tls/fixture.h"

#include <string.h>

enum { AUTHORS = 4, LINES = 300, LINE_SIZE = 1000 };

static void write_lines(void *w) {
    for (int i = 0; i < LINES; i++) {
        CHECK_EQ(gort_writer_printf(w, GORT_FOREVER, "%*s\n", LINE_SIZE - 1, "end"), 0);
    }
}

/* The sockets are small, so TLS often takes bytes that it cannot send yet. */
TEST(all_arrives_with_no_handshake_and_no_flush) {
    struct identity identity = identity_new();
    struct pair pair = pair_new(identity.server, identity.client, "localhost");
    gort_writer *w = gort_tls_writer_new(pair.client.tls, 0);
    gort_reader *r = gort_tls_reader_new(pair.server.tls, 0);
    gort_waitgroup authors = {0};
    spawn_many(&authors, AUTHORS, write_lines, w);
    for (int i = 0; i < AUTHORS * LINES; i++) {
        const char *line;
        CHECK_EQ(gort_reader_until(r, '\n', &line, GORT_FOREVER), LINE_SIZE);
        CHECK_STR(line + LINE_SIZE - 4, "end\n");
    }
    gort_waitgroup_wait(&authors);
    CHECK_EQ(gort_writer_close(w, GORT_FOREVER), 0);
    gort_reader_free(r);
    pair_free(pair);
    identity_free(identity);
}

TEST(closing_tells_of_a_record_that_is_still_queued) {
    struct pair pair = pair_established();
    int result = 0;
    size_t sent = 0;
    for (; result == 0; sent += LINE_SIZE) {
        gort_writer *w = gort_tls_writer_new(pair.client.tls, 0);
        CHECK_EQ(gort_writer_printf(w, GORT_FOREVER, "%*s", LINE_SIZE, ""), 0);
        result = gort_writer_close(w, GORT_NO_WAIT);
    }
    CHECK_EQ(result, -EAGAIN);
    char buffer[LINE_SIZE];
    for (; sent > LINE_SIZE; sent -= LINE_SIZE) {
        CHECK_EQ(gort_tls_read(pair.server.tls, buffer, LINE_SIZE, GORT_FOREVER), LINE_SIZE);
    }
    pair_free(pair);
}
