#include "fixture.h"

#include <openssl/x509v3.h>
#include <string.h>

static X509 *self_signed_certificate(EVP_PKEY *key, const char *alternative_names) {
    X509 *certificate = X509_new();
    X509_EXTENSION *names =
        alternative_names ? X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, alternative_names)
                          : NULL;
    CHECK(certificate);
    X509_NAME *subject = X509_get_subject_name(certificate);
    CHECK(X509_set_version(certificate, X509_VERSION_3));
    CHECK(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                                     (const unsigned char *)"common.test", -1, -1, 0));
    CHECK(X509_set_issuer_name(certificate, subject));
    CHECK(X509_gmtime_adj(X509_getm_notBefore(certificate), -3600));
    CHECK(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
    CHECK(X509_set_pubkey(certificate, key));
    CHECK(!alternative_names || X509_add_ext(certificate, names, -1));
    CHECK(X509_sign(certificate, key, EVP_sha256()));
    X509_EXTENSION_free(names);
    return certificate;
}

struct identity identity_new(void) {
    return identity_named("DNS:localhost,IP:127.0.0.1,DNS:*.whole.test,DNS:w*.partial.test");
}

struct identity identity_named(const char *alternative_names) {
    struct identity identity = {SSL_CTX_new(TLS_server_method()), SSL_CTX_new(TLS_client_method())};
    EVP_PKEY *key = EVP_EC_gen("P-256");
    CHECK(identity.server && identity.client && key);
    X509 *certificate = self_signed_certificate(key, alternative_names);
    CHECK(SSL_CTX_use_certificate(identity.server, certificate));
    CHECK(SSL_CTX_use_PrivateKey(identity.server, key));
    CHECK(X509_STORE_add_cert(SSL_CTX_get_cert_store(identity.client), certificate));
    X509_free(certificate);
    EVP_PKEY_free(key);
    return identity;
}

void identity_free(struct identity identity) {
    SSL_CTX_free(identity.server);
    SSL_CTX_free(identity.client);
}

static void shrink_send_buffer(gort_fd fd) {
    int size = 64 * 1024;
    CHECK_EQ(setsockopt(gort_fd_os(fd), SOL_SOCKET, SO_SNDBUF, &size, sizeof size), 0);
}

void abort_on_close(gort_fd fd) {
    struct linger none = {.l_onoff = 1, .l_linger = 0};
    CHECK_EQ(setsockopt(gort_fd_os(fd), SOL_SOCKET, SO_LINGER, &none, sizeof none), 0);
}

struct pair pair_new(SSL_CTX *server, SSL_CTX *client, const char *host) {
    gort_fd listener = gort_listen("tcp", "127.0.0.1:0");
    gort_addr bound;
    char address[64];
    CHECK_EQ(gort_local_addr(listener, &bound), 0);
    CHECK_GT(gort_addr_format(&bound, address, sizeof address), 0);
    struct pair pair = {.client.fd = gort_dial("tcp", address, GORT_FOREVER)};
    CHECK_EQ(gort_tls_client(&pair.client.tls, pair.client.fd, client, host), 0);
    pair.server.fd = gort_accept(listener, GORT_FOREVER);
    CHECK_EQ(gort_tls_server(&pair.server.tls, pair.server.fd, server), 0);
    CHECK_EQ(gort_close(listener), 0);
    shrink_send_buffer(pair.client.fd);
    shrink_send_buffer(pair.server.fd);
    return pair;
}

void pair_free(struct pair pair) {
    gort_tls_free(pair.client.tls);
    gort_tls_free(pair.server.tls);
    gort_close(pair.client.fd); /* a case may have closed it already */
    gort_close(pair.server.fd);
}

struct handshake {
    gort_tls *tls;
    int result;
};

static void shake_hands(void *arg) {
    struct handshake *handshake = arg;
    handshake->result = gort_tls_handshake(handshake->tls, GORT_FOREVER);
}

int pair_handshake(struct pair pair, int *server_result) {
    struct handshake server = {.tls = pair.server.tls};
    gort_waitgroup wg = {0};
    spawn(&wg, shake_hands, &server);
    int result = gort_tls_handshake(pair.client.tls, GORT_FOREVER);
    gort_waitgroup_wait(&wg);
    *server_result = server.result;
    return result;
}

struct pair pair_established(void) {
    struct identity identity = identity_new();
    struct pair pair = pair_new(identity.server, identity.client, "localhost");
    identity_free(identity); /* each connection holds its own reference */
    int server_result = 0;
    CHECK_EQ(pair_handshake(pair, &server_result), 0);
    CHECK_EQ(server_result, 0);
    return pair;
}

void check_delivery(struct end from, struct end to, const char *text) {
    char got[64] = "";
    CHECK_EQ(gort_tls_write(from.tls, text, strlen(text), NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_tls_read(to.tls, got, sizeof got - 1, GORT_FOREVER), strlen(text));
    CHECK_STR(got, text);
}
