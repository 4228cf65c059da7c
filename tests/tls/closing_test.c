/* Closing, resets, and the end of the process. */
#include "fixture.h"

#include <stdlib.h>

enum { UPLOAD = 1 << 20 };

/* The three steps of the manual. */
static void close_end(struct end end) {
    CHECK_EQ(gort_tls_close_write(end.tls, GORT_FOREVER), 0);
    gort_tls_free(end.tls);
    CHECK_EQ(gort_close(end.fd), 0);
}

static void upload(void *arg) {
    static const char data[UPLOAD];
    const struct end *end = arg;
    CHECK_EQ(gort_tls_write(end->tls, data, sizeof data, NULL, GORT_FOREVER), 0);
    close_end(*end);
}

/* It is slow, so that the sender closes with output still queued. */
static void check_upload(struct end from, struct end to, bool sends_new_keys) {
    gort_waitgroup wg = {0};
    spawn(&wg, upload, &from);
    char buffer[16384];
    ssize_t total = 0, got;
    while ((got = gort_tls_read(to.tls, buffer, sizeof buffer, GORT_FOREVER)) > 0) {
        total += got;
        if (sends_new_keys && SSL_key_update(gort_tls_ssl(to.tls), SSL_KEY_UPDATE_NOT_REQUESTED))
            (void)gort_tls_write(to.tls, "x", 1, NULL, GORT_FOREVER); /* the sender may have gone */
        gort_sleep(200 * GORT_MICROSECOND);
    }
    CHECK_EQ(total, UPLOAD);
    CHECK_EQ(got, 0);
    gort_tls_free(to.tls);
    CHECK_EQ(gort_close(to.fd), 0);
    gort_waitgroup_wait(&wg);
}

TEST(a_client_that_only_writes_delivers_everything) {
    for (int sends_new_keys = 0; sends_new_keys < 2; sends_new_keys++) {
        struct pair pair = pair_established();
        check_upload(pair.client, pair.server, sends_new_keys);
    }
}

TEST(a_server_that_leaves_the_closing_message_unread_delivers_everything) {
    struct pair pair = pair_established();
    CHECK_EQ(gort_tls_close_write(pair.client.tls, GORT_FOREVER), 0);
    check_upload(pair.server, pair.client, false);
}

TEST(closing_does_not_wait_for_a_peer_that_has_yet_to_read) {
    static const char data[8 * UPLOAD];
    struct pair pair = pair_established(); /* which leaves tickets unread */
    size_t total;
    CHECK_EQ(gort_tls_write(pair.client.tls, data, sizeof data, &total, gort_after(25 * BRIEFLY)),
             -ETIMEDOUT);
    int room = UPLOAD; /* for the closing message */
    CHECK_EQ(setsockopt(gort_fd_os(pair.client.fd), SOL_SOCKET, SO_SNDBUF, &room, sizeof room), 0);
    close_end(pair.client);
    char buffer[16384];
    for (ssize_t got;
         (got = gort_tls_read(pair.server.tls, buffer, sizeof buffer, GORT_FOREVER));) {
        CHECK_GT(got, 0);
        total -= (size_t)got;
    }
    CHECK_EQ(total, 0);
    CHECK_EQ(gort_read(pair.server.fd, buffer, 1, GORT_FOREVER), 0);
    pair_free((struct pair){{-EBADF, NULL}, pair.server});
}

TEST(a_client_may_be_gone_before_the_server_sends_its_tickets) {
    struct identity id = identity_new();
    struct pair pair = pair_new(id.server, id.client, "localhost");
    while (gort_tls_handshake(pair.client.tls, GORT_NO_WAIT) == -EAGAIN)
        CHECK_EQ(gort_tls_handshake(pair.server.tls, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_tls_write(pair.client.tls, "brief", 5, NULL, GORT_FOREVER), 0);
    abort_on_close(pair.client.fd);
    close_end(pair.client);

    char got[8] = "";
    CHECK_EQ(gort_tls_read(pair.server.tls, got, sizeof got, GORT_FOREVER), 5);
    CHECK_STR(got, "brief");
    CHECK_EQ(gort_tls_read(pair.server.tls, got, sizeof got, GORT_FOREVER), 0);
    CHECK_LT(gort_tls_write(pair.server.tls, "x", 1, NULL, GORT_FOREVER), 0);
    gort_tls_free(pair.server.tls);
    identity_free(id);
}

static struct pair reset_pair(void) {
    struct pair pair = pair_established();
    abort_on_close(pair.client.fd);
    CHECK_EQ(gort_close(pair.client.fd), 0);
    CHECK_EQ(gort_fd_wait(pair.server.fd, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    return pair;
}

TEST(a_reset_is_final_and_explained) {
    struct pair read = reset_pair(), written = reset_pair();
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(gort_tls_read(read.server.tls, &(char){0}, 1, GORT_FOREVER), -ECONNRESET);
        CHECK_CONTAINS(gort_tls_error(read.server.tls), "reset");
        CHECK_EQ(gort_tls_write(written.server.tls, "x", 1, NULL, GORT_FOREVER), -ECONNRESET);
        CHECK_CONTAINS(gort_tls_error(written.server.tls), "reset");
    }
    CHECK_EQ(gort_tls_close_write(written.server.tls, GORT_FOREVER), -ECONNRESET);
    CHECK_EQ(gort_tls_read(written.server.tls, &(char){0}, 1, GORT_FOREVER), -ECONNRESET);
    pair_free(read);
    pair_free(written);
}

/* Exit handlers run in reverse, so this one comes after any of OpenSSL's. It stands for a goroutine
 * that happens to be running then. */
static void talk_during_exit(void) {
    struct pair pair = pair_established();
    check_delivery(pair.client, pair.server, "still working");
    pair_free(pair);
}

CHILD(exit_with_tls_in_use) {
    CHECK_EQ(atexit(talk_during_exit), 0);
    pair_free(pair_established());
    exit(7);
}

TEST(openssl_outlasts_the_exit_handlers, "procs=2") {
    CHECK_CHILD(exit_with_tls_in_use, 7, "");
}
