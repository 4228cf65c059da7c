/* A connection has buffers only while data is in flight. */
#include "../toolkit/idle.h"
#include "fixture.h"

#include <string.h>

/* OpenSSL's state differs among its versions, so these cases count blocks of a record's size. */
enum { RECORD = 16 << 10, MANY = 16 };

static int64_t heap_of_bare_state(SSL_CTX *ctx) {
    int64_t before = heap_in_use();
    SSL *ssl = SSL_new(ctx);
    int64_t size = heap_in_use() - before;
    SSL_free(ssl);
    return size;
}

static struct pair establish(struct identity id) {
    struct pair pair = pair_new(id.server, id.client, "localhost");
    int server_result = 0;
    CHECK_EQ(pair_handshake(pair, &server_result), 0);
    CHECK_EQ(server_result, 0);
    return pair;
}

static void send_text(struct end from, const char *text) {
    CHECK_EQ(gort_tls_write(from.tls, text, strlen(text), NULL, GORT_FOREVER), 0);
}

/* Whether OpenSSL has a buffer shows in what it allocates when it is told to have both. */
static void check_openssl_has_no_buffer(struct end end) {
    int64_t before = heap_in_use();
    CHECK(SSL_alloc_buffers(gort_tls_ssl(end.tls)));
    CHECK_GE(heap_in_use() - before, 2 * RECORD);
    CHECK(SSL_free_buffers(gort_tls_ssl(end.tls)));
}

static void check_buffers_at_each_stage(int version) {
    struct identity id = identity_new();
    CHECK(SSL_CTX_set_max_proto_version(id.server, version));
    struct pair pair = establish(id);
    check_openssl_has_no_buffer(pair.client);
    check_openssl_has_no_buffer(pair.server);
    check_delivery(pair.server, pair.client, "along with the tickets");
    check_openssl_has_no_buffer(pair.client);
    check_openssl_has_no_buffer(pair.server);
    check_delivery(pair.client, pair.server, "a reply");
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    check_openssl_has_no_buffer(pair.client);
    check_openssl_has_no_buffer(pair.server);
    pair_free(pair);
    identity_free(id);
}

TEST(openssl_keeps_no_buffer_between_calls, "native", "procs=1") {
    check_buffers_at_each_stage(TLS1_2_VERSION);
    check_buffers_at_each_stage(TLS1_3_VERSION);
}

TEST(a_server_has_no_buffer_for_a_client_that_is_silent, "native", "procs=1") {
    struct identity id = identity_new();
    int64_t state = heap_of_bare_state(id.server), before = heap_in_use();
    struct pair pair = pair_new(id.server, id.client, "localhost");
    CHECK_EQ(gort_tls_handshake(pair.server.tls, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_LT(heap_in_use() - before, 2 * state + RECORD);
    pair_free(pair);
    identity_free(id);
}

/* Both ends wait behind readers, the clients having read their tickets. */
TEST(traffic_leaves_nothing_behind, "native", "procs=1") {
    static char line[60 << 10];
    static struct line_counter counters[MANY];
    struct pair pairs[MANY];
    struct identity id = identity_new();
    memset(line, 'x', sizeof line - 2);
    line[sizeof line - 2] = '\n';
    for (int i = 0; i < MANY; i++) {
        pairs[i] = establish(id);
        check_delivery(pairs[i].server, pairs[i].client, "along with the tickets");
    }
    int64_t before = heap_in_use();
    for (int i = 0; i < MANY; i++) {
        struct end to = i % 2 ? pairs[i].client : pairs[i].server;
        start_counting(&counters[i], gort_tls_reader_new(to.tls, 0));
        send_text(i % 2 ? pairs[i].server : pairs[i].client, line);
        WAIT_UNTIL(counters[i].lines == 1);
    }
    WAIT_UNTIL(heap_in_use() - before < (int64_t)MANY * (2 << 10));
    for (int i = 0; i < MANY; i++) {
        struct end from = i % 2 ? pairs[i].server : pairs[i].client;
        CHECK_EQ(gort_tls_close_write(from.tls, GORT_FOREVER), 0);
        finish_counting(&counters[i]);
        pair_free(pairs[i]);
    }
    identity_free(id);
}

TEST(a_goroutine_that_waits_for_tls_is_packed, "native", "GORT_DEBUG=slice=200us") {
    need_guard_markers();
    static struct line_counter counter;
    struct identity id = identity_new();
    struct pair pair = pair_new(id.server, id.client, "localhost");
    start_counting(&counter, gort_tls_reader_new(pair.server.tls, 0));
    for (int i = 1; i <= 2; i++) { /* before the handshake, and after */
        WAIT_UNTIL(!is_resident(counter.local));
        send_text(pair.client, "a line\n");
        WAIT_UNTIL(counter.lines == i);
    }
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    finish_counting(&counter);
    pair_free(pair);
    identity_free(id);
}

/* Buffers must not be freed with a part of a record in them, wherever it is cut. */
static void check_record_that_comes_by_the_byte(bool reads_ahead) {
    struct pair pair = pair_established();
    SSL_set_read_ahead(gort_tls_ssl(pair.client.tls), reads_ahead);
    check_delivery(pair.server, pair.client, "along with the tickets");
    send_text(pair.server, "abc");
    char record[64], got[4] = "";
    ssize_t size = gort_read(pair.client.fd, record, sizeof record, GORT_FOREVER);
    for (ssize_t i = 0; i < size; i++) {
        CHECK_EQ(gort_tls_read(pair.client.tls, got, 1, GORT_NO_WAIT), -EAGAIN);
        CHECK_EQ(gort_write(pair.server.fd, &record[i], 1, NULL, GORT_FOREVER), 0);
        CHECK_EQ(gort_fd_wait(pair.client.fd, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    }
    for (int i = 0; i < 3; i++)
        CHECK_EQ(gort_tls_read(pair.client.tls, &got[i], 1, GORT_FOREVER), 1);
    CHECK_STR(got, "abc");
    pair_free(pair);
}

TEST(a_record_may_come_and_be_read_a_byte_at_a_time) {
    check_record_that_comes_by_the_byte(false);
    check_record_that_comes_by_the_byte(true);
}
