/* gort_call_cancellable on real, unmodified libraries, and the state that each is left in. */
#include "cancel.h"
#include "servers.h"

#include <curl/curl.h>
#include <hiredis/hiredis.h>
#include <libpq-fe.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../tls/fixture.h"

/* ---- Each way to end a call: gort_ctx_cancel, a deadline, and Ctrl-C ---- */

struct call {
    gort_fn fn;
    void *arg;
};

/* Long enough that a call has usually blocked by then. No check depends on that. */
#define A_WHILE (20 * GORT_MILLISECOND)

/* The deadline begins inside, since a context that had already ended would skip the call. */
static void call_with_a_deadline(void *arg) {
    const struct call *call = arg;
    GORT_WITH_DEADLINE(gort_after(A_WHILE));
    call->fn(call->arg);
    CHECK_EQ(gort_ctx_error(gort_ctx_current()), -ETIMEDOUT);
}

static void time_out(gort_fn fn, void *arg) {
    CHECK_EQ(gort_call_cancellable(call_with_a_deadline, &(struct call){fn, arg}), 0);
}

static void cancel_at_ctrl_c(void *ctx) {
    gort_chan *signals = int_chan(1);
    CHECK_EQ(gort_signal_notify(signals, SIGINT), 0);
    CHECK_EQ(kill(getpid(), SIGINT), 0);
    CHECK_EQ(recv_int(signals), SIGINT);
    gort_ctx_cancel(ctx);
    CHECK_EQ(gort_signal_stop(signals), 0);
    gort_chan_release(signals);
}

static void call_until_ctrl_c(void *arg) {
    const struct call *call = arg;
    gort_timer *user = gort_timer_new_func(A_WHILE, cancel_at_ctrl_c, gort_ctx_current());
    CHECK(user != NULL);
    GORT_DEFER_FREE(user);
    call->fn(call->arg);
}

static void press_ctrl_c(gort_fn fn, void *arg) {
    GORT_WITH_DEADLINE(GORT_FOREVER);
    CHECK_EQ(gort_call_cancellable(call_until_ctrl_c, &(struct call){fn, arg}), -ECANCELED);
}

static void (*const ways[])(gort_fn fn, void *arg) = {cancel_when_blocked, time_out, press_ctrl_c};

/* ---- libcurl ---- */

struct fetch {
    CURL *easy;
    CURLcode code;
};

static void perform(void *arg) {
    struct fetch *fetch = arg;
    fetch->code = curl_easy_perform(fetch->easy);
}

static void aim_at(CURL *easy, int port) {
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d/", port);
    curl_easy_setopt(easy, CURLOPT_URL, url);
}

static void *answer_once(void *listener) {
    static const char reply[] = "HTTP/1.1 204 No Content\r\n\r\n";
    char request[512];
    int fd = accept(*(int *)listener, NULL, NULL);
    CHECK_GT(read(fd, request, sizeof request), 0);
    CHECK_EQ(write(fd, reply, strlen(reply)), strlen(reply));
    close(fd);
    return NULL;
}

TEST(libcurl_gives_up_and_its_handle_works_again) {
    struct fetch fetch = {curl_easy_init(), CURLE_OK};
    curl_easy_setopt(fetch.easy, CURLOPT_PROXY, "");
    curl_easy_setopt(fetch.easy, CURLOPT_NOSIGNAL, 1L);
    int port;
    silent_listener(&port);
    aim_at(fetch.easy, port);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        ways[i](perform, &fetch);
        CHECK_NE(fetch.code, CURLE_OK);
    }

    int listener = silent_listener(&port);
    pthread_t server = thread_start(answer_once, &listener);
    aim_at(fetch.easy, port);
    CHECK_EQ(curl_easy_perform(fetch.easy), CURLE_OK);
    thread_join(server);
    curl_easy_cleanup(fetch.easy);
}

/* ---- OpenSSL ---- */

static void check_cancelled(SSL *ssl, int result) {
    int error = errno;
    CHECK_EQ(SSL_get_error(ssl, result), SSL_ERROR_SYSCALL);
    CHECK_EQ(error, ECANCELED);
}

static void shake_hands_in_vain(void *ssl) {
    check_cancelled(ssl, SSL_connect(ssl));
}

static void read_in_vain(void *ssl) {
    char byte;
    check_cancelled(ssl, SSL_read(ssl, &byte, 1));
}

static void *accept_tls(void *ssl) {
    CHECK_EQ(SSL_accept(ssl), 1);
    return NULL;
}

static SSL *tls_over(SSL_CTX *ctx, int fd) {
    SSL *ssl = SSL_new(ctx);
    CHECK(ssl && SSL_set_fd(ssl, fd));
    return ssl;
}

TEST(openssl_reports_a_failed_system_call) {
    struct identity identity = identity_new();
    int port;
    int listener = silent_listener(&port);
    SSL *client = tls_over(identity.client, connect_to(port));
    SSL *server = tls_over(identity.server, accept(listener, NULL, NULL));
    pthread_t thread = thread_start(accept_tls, server);
    CHECK_EQ(SSL_connect(client), 1);
    thread_join(thread);
    cancel_when_blocked(read_in_vain, client);

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        SSL *unanswered = tls_over(identity.client, connect_to(port));
        ways[i](shake_hands_in_vain, unanswered);
        SSL_free(unanswered);
    }
    SSL_free(client);
    SSL_free(server);
    identity_free(identity);
}

/* ---- hiredis ---- */

static void pop_in_vain(void *redis) {
    CHECK(redisCommand(redis, "BLPOP empty 0") == NULL);
}

TEST(hiredis_fails_until_it_reconnects, "procs=1,2") {
    struct server server = redis_start();
    redisContext *redis = redisConnect("127.0.0.1", server.port);
    CHECK(redis && !redis->err);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        ways[i](pop_in_vain, redis);
        CHECK_EQ(redis->err, REDIS_ERR_IO);
        CHECK_STR(redis->errstr, strerror(ECANCELED));
        CHECK(redisCommand(redis, "PING") == NULL);

        CHECK_EQ(redisReconnect(redis), REDIS_OK);
        redisReply *reply = redisCommand(redis, "PING");
        CHECK_STR(reply->str, "PONG");
        freeReplyObject(reply);
    }
    redisFree(redis);
    server_stop(&server);
}

/* ---- libpq ---- */

static void query_in_vain(void *conn) {
    PGresult *result = PQexec(conn, "SELECT pg_sleep(3600)");
    CHECK_EQ(PQresultStatus(result), PGRES_FATAL_ERROR);
    PQclear(result);
}

static void check_answer(PGconn *conn, const char *sql, const char *answer) {
    for (bool right = false; !right;) {
        PGresult *result = PQexec(conn, sql);
        CHECK_EQ(PQresultStatus(result), PGRES_TUPLES_OK);
        right = strcmp(PQgetvalue(result, 0, 0), answer) == 0;
        PQclear(result);
    }
}

TEST(libpq_gives_up_while_the_server_carries_on, "procs=2", "native") {
    struct server server = postgres_start();
    char conninfo[128];
    snprintf(conninfo, sizeof conninfo, "hostaddr=127.0.0.1 port=%d user=test dbname=postgres",
             server.port);
    WAIT_UNTIL(PQping(conninfo) == PQPING_OK);
    PGconn *conn = PQconnectdb(conninfo);
    CHECK_EQ(PQstatus(conn), CONNECTION_OK);
    static const char *const counts[COUNT_OF(ways)] = {"1", "2", "3"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        ways[i](query_in_vain, conn);
        CHECK_CONTAINS(PQerrorMessage(conn), strerror(ECANCELED));

        PQreset(conn);
        check_answer(conn, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
                     counts[i]);
    }
    PQfinish(conn);
    server_stop(&server);
}
