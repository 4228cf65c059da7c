/* The proxy, which also needs gort-tls. */
#include "examples.h"

int proxy_main(int argc, char **argv);

static void run_proxy(void *unused) {
    (void)unused;
    MAIN(proxy, "upstream:80", ":80");
}

/* It answers the first byte and closes, as a server does that refuses an upload. */
static void refuse_an_upload(void *listener) {
    gort_fd fd = gort_accept(*(gort_fd *)listener, GORT_FOREVER);
    CHECK_EQ(gort_read(fd, &(char){0}, 1, GORT_FOREVER), 1);
    CHECK_EQ(gort_printf(fd, GORT_FOREVER, "too large"), 0);
    gort_close(fd);
}

static void upload(void *fd) {
    for (int i = 0; i < 20 && gort_printf(*(gort_fd *)fd, GORT_FOREVER, "data") == 0; i++) {
        gort_sleep(GORT_MILLISECOND);
    }
    gort_close_write(*(gort_fd *)fd);
}

static void upload_through_proxy(void *unused) {
    gort_sim_set_host("upstream");
    gort_fd listener = gort_listen("tcp", ":80");
    gort_waitgroup helpers = {0};
    gort_waitgroup_go(&helpers, refuse_an_upload, &listener);
    gort_sim_go("proxy", run_proxy, unused);
    gort_sim_set_host("client");
    gort_fd fd = dial("proxy:80");
    gort_waitgroup_go(&helpers, upload, &fd);
    char text[64];
    read_to_end(fd, text, sizeof text);
    expect_text(text, "too large");
    gort_waitgroup_wait(&helpers);
    raise(SIGTERM);
}

TEST_PLAIN(proxy_passes_on_an_early_answer) {
    search(upload_through_proxy, NULL, 0);
}
