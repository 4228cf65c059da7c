/* gort_curl_perform, against a server on loopback. */
#include "../tls/fixture.h"
#include "server.h"

#include <gort-curl.h>
#include <stdio.h>
#include <string.h>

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

static void fetch_from_both(void *other) {
    CHECK_EQ(fetch(&server, "/bytes/10"), 10);
    CHECK_EQ(fetch(other, "/bytes/20"), 20);
}

static void fetch_often(void *unused) {
    (void)unused;
    for (int i = 0; i < 25; i++) {
        CHECK_EQ(fetch(&server, "/bytes/100"), 100);
    }
}

TEST(goroutines_share_connections) {
    static struct server other;
    set_up();
    server_start(&other);
    for (int i = 0; i < 10; i++) {
        run_many(1, fetch_from_both, &other);
    }
    CHECK_EQ(server.accepted, 1);
    CHECK_EQ(other.accepted, 1);
    run_many(8, fetch_often, NULL);
    CHECK_LE(server.accepted, 8);
}

static void fetch_through_gate(void *unused) {
    (void)unused;
    CHECK_EQ(fetch(&server, "/gate"), 1);
}

/* There are not threads enough for a tenth of them to block. */
TEST(transfers_occupy_no_threads_and_only_a_hundred_connections_are_kept) {
    enum { TRANSFERS = 200, MOST_IDLE = 100 };
    set_up();
    gort_set_max_threads(16);
    spawn_many(&wg, TRANSFERS, fetch_through_gate, NULL);
    WAIT_UNTIL(server.at_gate == TRANSFERS);
    gort_chan_close(server.gate);
    gort_waitgroup_wait(&wg);
    WAIT_UNTIL(server.open <= MOST_IDLE);
    CHECK_EQ(server.open, MOST_IDLE);
    gort_curl_close_idle();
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
    gort_curl_close_idle();
    server_stop(&server);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(test_descriptor_count(), descriptors);
}
