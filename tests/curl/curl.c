/* gort_curl_perform, against a server on loopback. */
#include "../tls/fixture.h"
#include "server.h"

#include <gort-curl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static struct server server;
static gort_waitgroup wg;

static size_t check_pattern(char *bytes, size_t one, size_t size, void *received) {
    (void)one;
    for (size_t i = 0; i < size; i++) {
        CHECK_EQ((unsigned char)bytes[i], (*(size_t *)received + i) % 251);
    }
    *(size_t *)received += size;
    return size;
}

static void aim(CURL *easy, const struct server *at, const char *path) {
    char url[128];
    snprintf(url, sizeof url, "%s://%s%s", at->tls ? "https" : "http", at->address, path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
}

static CURL *request(const struct server *at, const char *path, size_t *received) {
    CURL *easy = curl_easy_init();
    CHECK(easy != NULL);
    aim(easy, at, path);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, check_pattern);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, received);
    return easy;
}

static int finish(CURL *easy, gort_time deadline) {
    int result = gort_curl_perform(easy, deadline);
    curl_easy_cleanup(easy);
    return result;
}

/* Returns the size of the answer. */
static size_t fetch(const struct server *at, const char *path) {
    size_t received = 0;
    CHECK_EQ(finish(request(at, path, &received), GORT_FOREVER), CURLE_OK);
    return received;
}

static void set_up(void) {
    CHECK_EQ(curl_global_init(CURL_GLOBAL_DEFAULT), CURLE_OK);
    server_start(&server);
}

TEST(every_byte_arrives_and_is_sent) {
    enum { SIZE = 8 << 20 };
    set_up();
    CHECK_EQ(fetch(&server, "/bytes/0"), 0);
    CHECK_EQ(fetch(&server, "/bytes/5000000"), 5000000);
    CHECK_EQ(fetch(&server, "/moved"), 3);

    static unsigned char body[SIZE];
    for (size_t i = 0; i < SIZE; i++) {
        body[i] = (unsigned char)(i % 251);
    }
    size_t received = 0;
    CURL *easy = request(&server, "/echo", &received);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)SIZE);
    curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
    CHECK_EQ(finish(easy, GORT_FOREVER), CURLE_OK);
    CHECK_EQ(received, SIZE);
}

TEST(it_speaks_https_and_verifies) {
    struct identity identity = identity_new();
    server.tls = identity.server;
    set_up();
    size_t received = 0;
    CHECK_EQ(finish(request(&server, "/bytes/1", &received), GORT_FOREVER),
             CURLE_PEER_FAILED_VERIFICATION);
    CURL *easy = request(&server, "/bytes/1000000", &received);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
    CHECK_EQ(finish(easy, GORT_FOREVER), CURLE_OK);
    CHECK_EQ(received, 1000000);
    /* The unverified connection is idle now, and must not serve one that asks for more. */
    CHECK_EQ(finish(request(&server, "/bytes/1", &received), GORT_FOREVER),
             CURLE_PEER_FAILED_VERIFICATION);
    identity_free((struct identity){NULL, identity.client});
}

TEST(failures_are_libcurls_own) {
    set_up();
    size_t received = 0;
    CHECK_EQ(finish(request(&server, "/cut", &received), GORT_FOREVER), CURLE_PARTIAL_FILE);
    CHECK_EQ(finish(curl_easy_init(), GORT_FOREVER), CURLE_URL_MALFORMAT);
    CURL *easy = request(&server, "/gate", &received);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, 20L);
    CHECK_EQ(finish(easy, GORT_FOREVER), CURLE_OPERATION_TIMEDOUT);
    CHECK_STR(gort_curl_strerror(CURLE_PARTIAL_FILE), curl_easy_strerror(CURLE_PARTIAL_FILE));
    CHECK_STR(gort_curl_strerror(-ETIMEDOUT), strerror(ETIMEDOUT));
}

TEST(a_call_that_cannot_wait_starts_nothing) {
    set_up();
    size_t received = 0;
    CHECK_EQ(gort_curl_perform(NULL, GORT_FOREVER), -EINVAL);
    CHECK_EQ(finish(request(&server, "/bytes/1", &received), GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(finish(request(&server, "/bytes/1", &received), gort_now()), -ETIMEDOUT);
    {
        GORT_WITH_DEADLINE(gort_now());
        CHECK_EQ(finish(request(&server, "/bytes/1", &received), GORT_FOREVER), -ECANCELED);
    }
    CHECK_EQ(fetch(&server, "/bytes/1"), 1);
    CHECK_EQ(server.accepted, 1);
}

TEST(a_silent_or_an_endless_answer_is_abandoned_and_the_handle_works_again) {
    set_up();
    for (int i = 0; i < 4; i++) {
        size_t received = 0;
        CURL *easy = request(&server, i % 2 ? "/gate" : "/endless", &received);
        if (i / 2) {
            GORT_WITH_DEADLINE(gort_after(10 * BRIEFLY));
            CHECK_EQ(gort_curl_perform(easy, GORT_FOREVER), -ECANCELED);
        } else {
            CHECK_EQ(gort_curl_perform(easy, gort_after(10 * BRIEFLY)), -ETIMEDOUT);
        }
        received = 0;
        aim(easy, &server, "/bytes/1000");
        CHECK_EQ(finish(easy, GORT_FOREVER), CURLE_OK);
        CHECK_EQ(received, 1000);
    }
}

/* ---- Whose connections ---- */

static size_t discard(char *bytes, size_t one, size_t size,
                      void *unused) { /* NOLINT(*-non-const-parameter) */
    (void)bytes, (void)one, (void)unused;
    return size;
}

static CURL *prepare(CURL *easy, const char *host) {
    char url[128];
    snprintf(url, sizeof url, "http://%s%s/bytes/1", host, strchr(server.address, ':'));
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, discard);
    return easy;
}

static void perform(void *easy) {
    CHECK_EQ(gort_curl_perform(easy, GORT_FOREVER), CURLE_OK);
}

TEST(a_handle_keeps_its_connection_until_it_is_freed) {
    set_up();
    CURL *easy = prepare(curl_easy_init(), "127.0.0.1");
    for (int i = 0; i < 3; i++) {
        run_many(1, perform, easy);
        curl_easy_reset(easy);
        perform(prepare(easy, "127.0.0.1"));
    }
    CHECK_EQ(server.accepted, 1);
    curl_easy_cleanup(easy);
    WAIT_UNTIL(server.open == 0);
}

static curl_socket_t refuse(void *data, curlsocktype purpose, struct curl_sockaddr *address) {
    (void)data, (void)purpose, (void)address;
    return CURL_SOCKET_BAD;
}

/* As code does that has not included gort-curl.h. */
#pragma push_macro("curl_easy_cleanup")
#undef curl_easy_cleanup
static void free_unseen(CURL *easy) {
    curl_easy_cleanup(easy);
}
#pragma pop_macro("curl_easy_cleanup")

TEST(a_handle_gets_no_connection_from_another_even_at_the_same_address) {
    set_up();
    for (int i = 0; i < 10; i++) {
        CURL *first = prepare(curl_easy_init(), "127.0.0.1");
        perform(first);
        i % 2 ? free_unseen(first) : curl_easy_cleanup(first);
        CURL *second = prepare(curl_easy_init(), "127.0.0.1");
        curl_easy_setopt(second, CURLOPT_OPENSOCKETFUNCTION, refuse);
        CHECK_EQ(finish(second, GORT_FOREVER), CURLE_COULDNT_CONNECT);
    }
    gort_curl_close_idle();
    WAIT_UNTIL(server.open == 0);
}

/* libcurl reads a handle's pins only at its first transfer. The server is on 127.0.0.1 alone. */
TEST(each_of_many_handles_keeps_its_own_pin) {
    enum { HANDLES = 120 };
    set_up();
    struct curl_slist *pins[2];
    for (int i = 0; i < 2; i++) {
        char entry[64];
        snprintf(entry, sizeof entry, "localhost%s:127.0.0.%d", strchr(server.address, ':'), i + 1);
        pins[i] = curl_slist_append(NULL, entry);
    }
    CURL *handles[HANDLES];
    for (int i = 0; i < HANDLES; i++) {
        handles[i] = prepare(curl_easy_init(), "localhost");
        curl_easy_setopt(handles[i], CURLOPT_RESOLVE, pins[i % 2]);
    }
    for (int i = 0; i < 2 * HANDLES; i++) {
        CHECK_EQ(gort_curl_perform(handles[i % HANDLES], GORT_FOREVER),
                 i % 2 ? CURLE_COULDNT_CONNECT : CURLE_OK);
    }
    CHECK_EQ(server.accepted, HANDLES / 2);
    for (int i = 0; i < HANDLES; i++) {
        curl_easy_cleanup(handles[i]);
    }
    curl_slist_free_all(pins[0]);
    curl_slist_free_all(pins[1]);
}

TEST(handles_that_were_freed_unseen_keep_a_bounded_number_of_connections, "native") {
    enum { LIMIT = 200, HANDLES = LIMIT / 4 + 20 };
    set_up();
    CURL *handles[HANDLES];
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    for (int i = 0; i < HANDLES; i++) {
        handles[i] = prepare(curl_easy_init(), "127.0.0.1");
    }
    for (int i = 0; i < HANDLES; i++) {
        perform(handles[i]);
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, limit.rlim_max}), 0);
        curl_easy_reset(handles[i]); /* which applies the bound, and needs no descriptor */
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
        free_unseen(handles[i]);
    }
    WAIT_UNTIL(server.open <= LIMIT / 4);
    CHECK_EQ(server.open, LIMIT / 4);
    gort_curl_close_idle();
    WAIT_UNTIL(server.open == 0);
}

/* libcurl 8 goes on watching each TLS connection until the server has closed it too. */
TEST(a_server_that_is_slow_to_close_fails_no_transfer, "procs=2") {
    struct identity identity = identity_new();
    server.tls = identity.server;
    set_up();
    CURL *easy = request(&server, "/last", &(size_t){0});
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    for (int i = 0; i < 40; i++) {
        perform(easy);
    }
    gort_chan_close(server.gate);
    curl_easy_cleanup(easy);
    identity_free((struct identity){NULL, identity.client});
}

/* ---- Threads and callbacks ---- */

static void fetch_through_gate(void *unused) {
    (void)unused;
    CHECK_EQ(fetch(&server, "/gate"), 1);
}

/* There are not threads enough for a tenth of them to block. */
TEST(transfers_occupy_no_threads) {
    enum { TRANSFERS = 200 };
    set_up();
    gort_set_max_threads(16);
    spawn_many(&wg, TRANSFERS, fetch_through_gate, NULL);
    WAIT_UNTIL(server.at_gate == TRANSFERS);
    gort_chan_close(server.gate);
    gort_waitgroup_wait(&wg);
    WAIT_UNTIL(server.open == 0);
}

static size_t send_size(char *bytes, size_t one, size_t size, void *ch) {
    (void)bytes, (void)one;
    int result = finish(request(&server, "/bytes/5", &(size_t){0}), GORT_FOREVER);
    CHECK(result == CURLE_OK || result == -ECANCELED);
    return gort_chan_send(ch, &(int){(int)size}) == 0 ? size : 0;
}

static int fetch_into_channel(void *ch) {
    CURL *easy = request(&server, "/endless", ch);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, send_size);
    return finish(easy, GORT_FOREVER);
}

TEST(a_callback_may_fetch_and_park_and_holds_up_nobody) {
    set_up();
    gort_chan *sizes = int_chan(0);
    GORT_DEFER_RELEASE(sizes);
    gort_group *group = gort_group_new(NULL, 0);
    CHECK_EQ(gort_group_go(group, fetch_into_channel, sizes), 0);
    for (int i = 0; i < 5; i++) {
        CHECK_GT(recv_int(sizes), 0);
        CHECK_EQ(fetch(&server, "/bytes/7"), 7);
    }
    gort_ctx_cancel(gort_group_ctx(group));
    CHECK_EQ(gort_group_join(group), -ECANCELED);
}

struct pausing {
    CURL *easy;
    gort_time resume_at; /* 0 until it has paused */
    size_t received;
};

static size_t pause_once(char *bytes, size_t one, size_t size, void *arg) {
    struct pausing *pausing = arg;
    if (pausing->resume_at.ns == 0) {
        pausing->resume_at = gort_after(300 * GORT_MILLISECOND);
        return CURL_WRITEFUNC_PAUSE;
    }
    return check_pattern(bytes, one, size, &pausing->received);
}

static int resume_later(void *arg, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)a, (void)b, (void)c, (void)d;
    struct pausing *pausing = arg;
    if (pausing->resume_at.ns != 0 && gort_since(pausing->resume_at) > 0) {
        pausing->resume_at = GORT_FOREVER;
        CHECK_EQ(curl_easy_pause(pausing->easy, CURLPAUSE_CONT), CURLE_OK);
    }
    return 0;
}

TEST(the_progress_function_can_resume_a_paused_transfer, "procs=2") {
    set_up();
    struct pausing pausing = {0};
    pausing.easy = request(&server, "/bytes/1000000", (void *)&pausing);
    curl_easy_setopt(pausing.easy, CURLOPT_WRITEFUNCTION, pause_once);
    curl_easy_setopt(pausing.easy, CURLOPT_XFERINFOFUNCTION, resume_later);
    curl_easy_setopt(pausing.easy, CURLOPT_XFERINFODATA, &pausing);
    curl_easy_setopt(pausing.easy, CURLOPT_NOPROGRESS, 0L);
    CHECK_EQ(finish(pausing.easy, GORT_FOREVER), CURLE_OK);
    CHECK_EQ(pausing.received, 1000000);
}

TEST_PLAIN(a_plain_thread_fetches_and_nothing_is_left) {
    int64_t descriptors = test_descriptor_count();
    set_up();
    CHECK_EQ(fetch(&server, "/bytes/100000"), 100000);
    server_stop(&server);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(test_descriptor_count(), descriptors);
}
