/* A gort_reader over TLS. */
#include "fixture.h"

#include <string.h>

static void send_text(struct end from, const char *text) {
    CHECK_EQ(gort_tls_write(from.tls, text, strlen(text), NULL, GORT_FOREVER), 0);
}

TEST(a_reader_joins_records_and_keeps_them_over_a_timeout) {
    struct pair pair = pair_established();
    gort_reader *r = gort_tls_reader_new(pair.server.tls, 0);
    const char *piece;
    send_text(pair.client, "o");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, gort_after(BRIEFLY)), -ETIMEDOUT);
    send_text(pair.client, "ne\ntw");
    send_text(pair.client, "o");
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), 4);
    CHECK_STR(piece, "one\n");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), 3);
    CHECK_STR(piece, "two");
    CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), 0);
    gort_reader_free(r);
    pair_free(pair);
}

TEST(a_line_that_was_cut_short_does_not_pass_for_the_last) {
    struct pair pair = pair_established();
    gort_reader *r = gort_tls_reader_new(pair.server.tls, 0);
    const char *piece;
    send_text(pair.client, "half");
    CHECK_EQ(gort_close_write(pair.client.fd), 0);
    for (int again = 0; again < 2; again++)
        CHECK_EQ(gort_reader_until(r, '\n', &piece, GORT_FOREVER), -ECONNRESET);
    CHECK_EQ(gort_reader_take(r, 4, &piece, GORT_FOREVER), 4);
    CHECK_STR(piece, "half");
    gort_reader_free(r);
    pair_free(pair);
}
