/* The examples under hostile schedules and networks. */
#include "examples.h"

int hedged_main(int argc, char **argv);
int httpd_main(int argc, char **argv);
int kv_main(int argc, char **argv);

/* Sends a request, ends the output and checks that all of the reply comes. */
static void ask(const char *address, const char *request, const char *reply) {
    gort_fd fd = dial(address);
    GORT_DEFER_CLOSE(fd);
    char text[1024];
    gort_printf(fd, GORT_FOREVER, "%s", request);
    gort_close_write(fd);
    read_to_end(fd, text, sizeof text);
    expect_text(text, reply);
}

static void pause_a_little(void) {
    gort_sleep((gort_duration)gort_sim_random(20 * GORT_MILLISECOND));
}

/* ---- kv ---- */

static void run_kv(void *unused) {
    (void)unused;
    MAIN(kv, ":6379");
}

static void subscribe_and_listen(void *unused) {
    (void)unused;
    gort_fd fd = gort_dial("tcp", "server:6379", GORT_FOREVER);
    char text[1024];
    gort_printf(fd, GORT_FOREVER, "SUBSCRIBE news\r\n");
    read_to_end(fd, text, sizeof text);
    gort_close(fd);
    const char *message = strstr(text, "message");
    CHECK(!message || (strstr(text, "subscribe") && strstr(text, "subscribe") < message));
}

static void publish_twice(void *unused) {
    (void)unused;
    gort_fd fd = gort_dial("tcp", "server:6379", GORT_FOREVER);
    gort_printf(fd, GORT_FOREVER, "PUBLISH news one\r\nPUBLISH news two\r\n");
    pause_a_little();
    gort_close(fd);
}

static void stop_kv_in_mid_traffic(void *unused) {
    gort_sim_go("server", run_kv, unused);
    ask("server:6379", "PING\r\n", "+PONG");
    for (int i = 0; i < 2; i++) {
        gort_sim_go("listeners", subscribe_and_listen, unused);
        gort_sim_go("talkers", publish_twice, unused);
    }
    pause_a_little();
    gort_sim_reset("server", gort_sim_random(2) ? "listeners" : "talkers");
    pause_a_little();
    raise(SIGTERM);
}

TEST_PLAIN(kv_stops_cleanly_through_resets_and_stalls) {
    search(stop_kv_in_mid_traffic, NULL, GORT_SIM_STALLS);
}

static void talk_to_kv(void *unused) {
    gort_sim_go("server", run_kv, unused);
    ask("server:6379", "SET a 1\r\nGET a\r\nPING\r\n", "+OK\r\n$1\r\n1\r\n+PONG\r\n");
    ask("server:6379", "PING\r\n*x\r\nPING\r\nPING\r\nPING\r\n", "+PONG\r\n-ERR Protocol error");
    raise(SIGTERM);
}

TEST_PLAIN(kv_delivers_its_last_reply) {
    search(talk_to_kv, NULL, 0);
}

/* ---- httpd ---- */

static void run_httpd(void *unused) {
    (void)unused;
    MAIN(httpd, ":80");
}

static void talk_to_httpd(void *unused) {
    gort_sim_go("server", run_httpd, unused);
    ask("server:80", "GET /absent HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n",
        "Hello, world\n");
    ask("server:80", "nonsense\r\n\r\nand more of it, which is never parsed", "HTTP/1.1 400");

    gort_fd slow = dial("server:80"), idle = dial("server:80"), silent = dial("server:80");
    gort_printf(slow, GORT_FOREVER,
                "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nec");
    gort_printf(silent, GORT_FOREVER, "GET / HT");
    gort_sleep(GORT_SECOND);
    raise(SIGTERM);
    char text[1024];
    CHECK_EQ(read_to_end(idle, text, sizeof text), 0);
    gort_printf(slow, GORT_FOREVER, "ho");
    CHECK_EQ(read_to_end(slow, text, sizeof text), 0);
    expect_text(text, "Connection: close\r\n\r\necho");
    read_to_end(silent, text, sizeof text);
    expect_text(text, "HTTP/1.1 408");
}

TEST_PLAIN(httpd_answers_every_request_that_has_begun) {
    search(talk_to_httpd, NULL, 0);
}

/* ---- hedged ---- */

static void run_hedged(void *unused) {
    (void)unused;
    MAIN(hedged, "1000", "50", "100", "50", "0"); /* all three answer at one instant */
}

TEST_PLAIN(hedged_has_a_winner_when_all_tie) {
    search(run_hedged, NULL, 0);
}
