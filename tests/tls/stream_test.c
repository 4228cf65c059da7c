/* Reading, writing and closing. */
#include "fixture.h"

#include <openssl/err.h>
#include <stdlib.h>

/* Far more than the sockets hold, so a writer finishes only if its peer reads. */
enum { FLOOD = 2 * 1024 * 1024 };

static unsigned char byte_at(size_t offset) {
    return (unsigned char)(offset % 251);
}

static unsigned char *flood_new(void) {
    unsigned char *data = malloc(FLOOD);
    CHECK(data != NULL);
    for (size_t i = 0; i < FLOOD; i++)
        data[i] = byte_at(i);
    return data;
}

static void write_flood(void *tls) {
    unsigned char *data = flood_new();
    size_t written = 0;
    CHECK_EQ(gort_tls_write(tls, data, FLOOD, &written, GORT_FOREVER), 0);
    CHECK_EQ(written, FLOOD);
    CHECK_EQ(gort_tls_close_write(tls, GORT_FOREVER), 0);
    free(data);
}

static void read_flood(void *tls) {
    unsigned char buffer[5000];
    size_t total = 0;
    for (ssize_t got = 1; got != 0; total += (size_t)got) {
        got = gort_tls_read(tls, buffer, sizeof buffer, GORT_FOREVER);
        CHECK_GE(got, 0);
        for (size_t i = 0; i < (size_t)got; i++)
            CHECK_EQ(buffer[i], byte_at(total + i));
    }
    CHECK_EQ(total, FLOOD);
}

/* All four start before the handshake, so they race to perform it. */
static void flood_both_ways(int version) {
    struct identity id = identity_new();
    CHECK(SSL_CTX_set_max_proto_version(id.client, version));
    struct pair pair = pair_new(id.server, id.client, "localhost");
    gort_waitgroup wg = {0};
    spawn(&wg, write_flood, pair.client.tls);
    spawn(&wg, read_flood, pair.client.tls);
    spawn(&wg, read_flood, pair.server.tls);
    spawn(&wg, write_flood, pair.server.tls);
    gort_waitgroup_wait(&wg);
    CHECK_EQ(SSL_version(gort_tls_ssl(pair.client.tls)), version);
    pair_free(pair);
    identity_free(id);
}

TEST(a_reader_and_a_writer_work_at_once) {
    flood_both_ways(TLS1_3_VERSION);
}

TEST(a_reader_and_a_writer_work_at_once_in_tls_1_2) {
    flood_both_ways(TLS1_2_VERSION);
}

TEST(a_write_that_timed_out_can_go_on) {
    struct pair pair = pair_established();
    unsigned char *data = flood_new();
    size_t written = 0;
    CHECK_EQ(gort_tls_write(pair.client.tls, data, FLOOD, &written, gort_after(BRIEFLY)),
             -ETIMEDOUT);
    CHECK_LT(written, FLOOD);
    gort_waitgroup wg = {0};
    spawn(&wg, read_flood, pair.server.tls);
    CHECK_EQ(gort_tls_write(pair.client.tls, data + written, FLOOD - written, NULL, GORT_FOREVER),
             0);
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    gort_waitgroup_wait(&wg);
    free(data);
    pair_free(pair);
}

TEST(a_stuck_writer_does_not_hold_up_the_reader) {
    struct pair pair = pair_established();
    gort_waitgroup wg = {0};
    spawn(&wg, write_flood, pair.client.tls);
    let_others_park();
    CHECK(SSL_key_update(gort_tls_ssl(pair.server.tls), SSL_KEY_UPDATE_REQUESTED));
    check_delivery(pair.server, pair.client, "under new keys");
    read_flood(pair.server.tls);
    gort_waitgroup_wait(&wg);
    pair_free(pair);
}

TEST(a_read_that_timed_out_or_was_cancelled_loses_nothing) {
    struct pair pair = pair_established();
    char byte = 0;
    CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_tls_write(pair.server.tls, "ab", 2, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, GORT_FOREVER), 1);

    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    gort_ctx_cancel(ctx);
    gort_ctx *outer = gort_ctx_swap(ctx);
    CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_tls_write(pair.client.tls, "x", 1, NULL, GORT_FOREVER), -ECANCELED);
    gort_ctx_release(gort_ctx_swap(outer));

    CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, GORT_FOREVER), 1);
    CHECK_EQ(byte, 'b');
    check_delivery(pair.client, pair.server, "nothing came before this");
    pair_free(pair);
}

TEST(data_that_came_with_the_tickets_is_read_in_any_mode) {
    struct pair pair = pair_established();
    SSL_clear_mode(gort_tls_ssl(pair.client.tls), SSL_MODE_AUTO_RETRY);
    check_delivery(pair.server, pair.client, "behind two tickets");
    pair_free(pair);
}

TEST(closing_one_direction_leaves_the_other_open) {
    struct pair pair = pair_established();
    char byte = 0;
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_write(pair.client.tls, "x", 1, NULL, GORT_FOREVER), -EPIPE);
    CHECK_EQ(gort_tls_read(pair.server.tls, &byte, 1, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_read(pair.server.tls, &byte, 1, GORT_FOREVER), 0);
    check_delivery(pair.server, pair.client, "the answer");
    pair_free(pair);
}

TEST(a_truncated_stream_is_not_an_end) {
    struct pair pair = pair_established();
    char byte = 0;
    CHECK_EQ(gort_close_write(pair.server.fd), 0);
    CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, GORT_FOREVER), -ECONNRESET);
    CHECK_CONTAINS(gort_tls_error(pair.client.tls), "without a closing message");
    pair_free(pair);
}

static void read_until_closed(void *tls) {
    char byte = 0;
    CHECK_EQ(gort_tls_read(tls, &byte, 1, GORT_FOREVER), -EBADF);
}

TEST(closing_the_descriptor_wakes_a_reader) {
    struct pair pair = pair_established();
    gort_waitgroup wg = {0};
    spawn(&wg, read_until_closed, pair.client.tls);
    let_others_park();
    CHECK_EQ(gort_close(pair.client.fd), 0);
    gort_waitgroup_wait(&wg);
    pair_free(pair);
}

static void suffer_a_damaged_record(void *arg) {
    (void)arg;
    struct pair pair = pair_established();
    const unsigned char forged[5 + 32] = {23, 3, 3, 0, 32};
    char byte = 0;
    CHECK_EQ(gort_write(pair.client.fd, forged, sizeof forged, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_read(pair.server.tls, &byte, 1, GORT_FOREVER), -EPROTO);
    CHECK_CONTAINS(gort_tls_error(pair.server.tls), "bad record mac");
    pair_free(pair);
}

/* Other code may leave errors on any thread. They would turn "no input yet" into a failure. */
static void chat_among_stale_errors(void *arg) {
    (void)arg;
    struct pair pair = pair_established();
    for (int i = 0; i < 50; i++) {
        char byte = 0;
        ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
        CHECK_EQ(gort_tls_read(pair.server.tls, &byte, 1, GORT_NO_WAIT), -EAGAIN);
        check_delivery(pair.client, pair.server, "unharmed");
        gort_yield();
    }
    CHECK(!gort_tls_error(pair.client.tls) && !gort_tls_error(pair.server.tls));
    pair_free(pair);
}

TEST(one_connections_failure_never_reaches_another) {
    gort_waitgroup wg = {0};
    for (int i = 0; i < 8; i++) {
        spawn(&wg, chat_among_stale_errors, NULL);
        spawn(&wg, suffer_a_damaged_record, NULL);
    }
    gort_waitgroup_wait(&wg);
}

TEST(a_failure_leaves_nothing_in_the_threads_error_queue) {
    gort_lock_thread();
    suffer_a_damaged_record(NULL);
    CHECK_EQ(ERR_peek_error(), 0);
    gort_unlock_thread();
}

TEST_PLAIN(a_plain_thread_can_use_it) {
    struct pair pair = pair_established();
    check_delivery(pair.client, pair.server, "from a thread");
    pair_free(pair);
}

static int enlarge_ticket(SSL *ssl, void *arg) {
    (void)arg;
    static const char padding[600];
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), padding, sizeof padding);
}

struct record {
    unsigned char bytes[1024];
    size_t size;
};

/* Takes the next record from under the connection that it was meant for. */
static struct record intercept(gort_fd fd) {
    enum { HEADER = 5 };
    struct record record = {.size = HEADER};
    for (size_t i = 0; i < record.size; i++) {
        CHECK_EQ(gort_read(fd, &record.bytes[i], 1, GORT_FOREVER), 1);
        if (i == HEADER - 1)
            record.size += (size_t)record.bytes[3] * 256 + record.bytes[4];
        CHECK_LE(record.size, sizeof record.bytes);
    }
    return record;
}

/* With half of a session ticket read, OpenSSL will neither write nor close until it has the
 * rest. */
static void check_writer_fetches_half_a_ticket(bool close_first) {
    struct identity id = identity_new();
    CHECK(SSL_CTX_set_max_send_fragment(id.server, 512));
    CHECK(SSL_CTX_set_num_tickets(id.server, 1));
    CHECK(SSL_CTX_set_session_ticket_cb(id.server, enlarge_ticket, NULL, NULL));
    struct pair pair = pair_new(id.server, id.client, "localhost");
    int server_result = 0;
    CHECK_EQ(pair_handshake(pair, &server_result), 0);
    struct record first = intercept(pair.client.fd);
    struct record second = intercept(pair.client.fd);

    char byte = 0;
    CHECK_EQ(gort_write(pair.server.fd, first.bytes, first.size, NULL, GORT_FOREVER), 0);
    while (!SSL_in_init(gort_tls_ssl(pair.client.tls)))
        CHECK_EQ(gort_tls_read(pair.client.tls, &byte, 1, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_write(pair.server.fd, second.bytes, second.size, NULL, GORT_FOREVER), 0);
    if (!close_first)
        check_delivery(pair.client, pair.server, "after the ticket");
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_read(pair.server.tls, &byte, 1, GORT_FOREVER), 0);
    pair_free(pair);
    identity_free(id);
}

TEST(a_writer_fetches_the_rest_of_a_half_read_message) {
    check_writer_fetches_half_a_ticket(false);
    check_writer_fetches_half_a_ticket(true);
}
