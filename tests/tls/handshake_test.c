/* Who is trusted, and how a handshake fails. */
#include "fixture.h"

#include <openssl/pem.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

/* `reason` is NULL if the client should accept the server. */
static void check_verdict(SSL_CTX *server, SSL_CTX *client, const char *host, const char *reason) {
    struct pair pair = pair_new(server, client, host);
    int server_result = 0;
    CHECK_EQ(pair_handshake(pair, &server_result), reason ? -EKEYREJECTED : 0);
    CHECK_EQ(server_result, reason ? -EPROTO : 0);
    if (reason) {
        CHECK_CONTAINS(gort_tls_error(pair.client.tls), reason);
        CHECK_CONTAINS(gort_tls_error(pair.server.tls), "alert");
        CHECK_EQ(gort_tls_write(pair.client.tls, "secret", 6, NULL, GORT_FOREVER), -EKEYREJECTED);
    } else {
        CHECK(gort_tls_error(pair.client.tls) == NULL);
        check_delivery(pair.client, pair.server, "trusted");
    }
    pair_free(pair);
}

TEST(the_certificate_must_be_for_the_host) {
    struct identity id = identity_new();
    check_verdict(id.server, id.client, "localhost", NULL);
    check_verdict(id.server, id.client, "127.0.0.1", NULL);
    check_verdict(id.server, id.client, "localhost.", NULL);
    check_verdict(id.server, id.client, "www.whole.test", NULL);
    check_verdict(id.server, id.client, "www.partial.test", "hostname mismatch");
    check_verdict(id.server, id.client, "other.test", "hostname mismatch");
    check_verdict(id.server, id.client, "::1", "IP address mismatch");
    identity_free(id);
}

static int forgive_a_wrong_name(int ok, X509_STORE_CTX *store) {
    return ok || X509_STORE_CTX_get_error(store) == X509_V_ERR_HOSTNAME_MISMATCH;
}

TEST(a_common_name_counts_only_without_alternative_names, "procs=2") {
    const char *names[] = {NULL, "IP:127.0.0.1", "email:a@other.test", "DNS:other.test"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct identity id = identity_named(names[i]);
        check_verdict(id.server, id.client, "common.test", names[i] ? "hostname mismatch" : NULL);
        SSL_CTX_set_verify(id.client, SSL_VERIFY_PEER, forgive_a_wrong_name);
        check_verdict(id.server, id.client, "common.test", NULL);
        identity_free(id);
    }
}

static int park_for_a_while(SSL *ssl, int *alert, void *calls) { /* NOLINT(*-non-const-parameter) */
    (void)ssl, (void)alert;
    int64_t thread = test_thread_id();
    for (int i = 0; i < 20; i++) {
        gort_sleep(100 * GORT_MICROSECOND);
        CHECK_EQ(test_thread_id(), thread);
    }
    ++*(int *)calls;
    return SSL_CLIENT_HELLO_SUCCESS;
}

TEST(a_callback_may_park) {
    struct identity id = identity_new();
    int calls = 0;
    SSL_CTX_set_client_hello_cb(id.server, park_for_a_while, &calls);
    check_verdict(id.server, id.client, "localhost", NULL);
    CHECK_EQ(calls, 1);
    identity_free(id);
}

static FILE *make_system_trust(struct identity trusted) {
    FILE *authorities = tmpfile();
    CHECK(authorities && PEM_write_X509(authorities, SSL_CTX_get0_certificate(trusted.server)));
    CHECK_EQ(fflush(authorities), 0);
    char path[64];
    CHECK_GT(snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(authorities)), 0);
    CHECK_EQ(setenv("SSL_CERT_FILE", path, 1), 0);
    return authorities;
}

TEST(the_default_client_recovers_from_having_no_descriptor, "procs=2", "native") {
    struct identity trusted = identity_new();
    FILE *authorities = make_system_trust(trusted);
    gort_fd fd = gort_listen("tcp", "127.0.0.1:0");
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    gort_tls *tls;
    CHECK_EQ(gort_tls_client(&tls, fd, NULL, "localhost"), -EMFILE);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    check_verdict(trusted.server, NULL, "localhost", NULL);
    CHECK_EQ(fclose(authorities), 0);
    identity_free(trusted);
}

TEST(the_default_client_trusts_the_system_authorities_only, "procs=2") {
    struct identity trusted = identity_new();
    struct identity stranger = identity_new();
    FILE *authorities = make_system_trust(trusted);
    check_verdict(trusted.server, NULL, "localhost", NULL);
    check_verdict(trusted.server, NULL, "other.test", "hostname mismatch");
    check_verdict(stranger.server, NULL, "localhost", "certificate rejected");
    CHECK_EQ(fclose(authorities), 0);
    identity_free(trusted);
    identity_free(stranger);
}

TEST(the_server_is_told_a_name_but_not_an_address, "procs=2") {
    struct identity id = identity_new();
    struct pair named = pair_new(id.server, id.client, "localhost.");
    struct pair numeric = pair_new(id.server, id.client, "127.0.0.1");
    int server_result = 0;
    CHECK_EQ(pair_handshake(named, &server_result), 0);
    CHECK_EQ(pair_handshake(numeric, &server_result), 0);
    CHECK_STR(SSL_get_servername(gort_tls_ssl(named.server.tls), TLSEXT_NAMETYPE_host_name),
              "localhost");
    CHECK(!SSL_get_servername(gort_tls_ssl(numeric.server.tls), TLSEXT_NAMETYPE_host_name));
    pair_free(named);
    pair_free(numeric);
    identity_free(id);
}

TEST(bad_arguments_are_refused, "procs=1") {
    struct identity id = identity_new();
    gort_fd fd = gort_listen("tcp", "127.0.0.1:0");
    gort_tls *tls = NULL;
    const char *hosts[] = {NULL,    "",         ".", "localhost..", ".test", "localhost:443",
                           "[::1]", "two words"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        CHECK_EQ(gort_tls_client(&tls, fd, id.client, hosts[i]), -EINVAL);
    CHECK_EQ(gort_tls_server(&tls, fd, NULL), -EINVAL);
    CHECK_EQ(gort_close(fd), 0);
    CHECK_EQ(gort_tls_server(&tls, fd, id.server), -EBADF);
    CHECK_EQ(gort_tls_client(&tls, fd, id.client, "localhost"), -EBADF);
    CHECK(tls == NULL);
    identity_free(id);
}

TEST(a_handshake_that_timed_out_can_go_on) {
    struct identity id = identity_new();
    struct pair pair = pair_new(id.server, id.client, "localhost");
    CHECK_EQ(gort_tls_handshake(pair.server.tls, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_tls_handshake(pair.client.tls, gort_after(BRIEFLY)), -ETIMEDOUT);
    int server_result = 0;
    CHECK_EQ(pair_handshake(pair, &server_result), 0);
    check_delivery(pair.server, pair.client, "late");
    pair_free(pair);
    identity_free(id);
}

TEST(plain_text_is_a_protocol_error) {
    struct identity id = identity_new();
    struct pair pair = pair_new(id.server, id.client, "localhost");
    CHECK_EQ(gort_write(pair.client.fd, "GET / HTTP/1.1\r\n\r\n", 18, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_handshake(pair.server.tls, GORT_FOREVER), -EPROTO);
    CHECK_CONTAINS(gort_tls_error(pair.server.tls), "http request");
    pair_free(pair);
    identity_free(id);
}

TEST(a_peer_that_leaves_during_the_handshake_is_a_reset) {
    struct identity id = identity_new();
    struct pair pair = pair_new(id.server, id.client, "localhost");
    CHECK_EQ(gort_close(pair.client.fd), 0);
    CHECK_EQ(gort_tls_handshake(pair.server.tls, GORT_FOREVER), -ECONNRESET);
    pair_free(pair);
    identity_free(id);
}
