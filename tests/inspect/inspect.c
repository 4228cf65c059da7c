/* Starting and stopping gort-inspect. tests/tools reads its pages with the real tools. */
#include "go.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <gort-inspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static gort_fd ask(const char *network, const char *address, const char *url) {
    gort_fd fd = gort_dial(network, address, GORT_FOREVER);
    CHECK_GE(fd, 0);
    CHECK_EQ(gort_printf(fd, GORT_FOREVER, "GET %s HTTP/1.0\r\n\r\n", url), 0);
    return fd;
}

static int status_of(gort_fd fd) {
    char head[sizeof "HTTP/1.1 200"] = "";
    for (size_t size = 0; size < sizeof head - 1;) {
        ssize_t got = gort_read(fd, head + size, sizeof head - 1 - size, GORT_FOREVER);
        CHECK_GT(got, 0);
        size += (size_t)got;
    }
    CHECK_EQ(gort_close(fd), 0);
    return (int)strtol(head + sizeof "HTTP/1.1", NULL, 10);
}

static const char *serve_on_loopback(void) {
    static char address[32];
    int port = gort_inspect_serve(":0");
    CHECK_GT(port, 0);
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    return address;
}

TEST(no_host_means_loopback) {
    serve_on_loopback();
    int listeners = 0;
    for (int fd = 0; fd < 100; fd++) {
        struct sockaddr_in bound = {0};
        int listens = 0;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (listens &&
            getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0) {
            CHECK_EQ(ntohl(bound.sin_addr.s_addr), INADDR_LOOPBACK);
            listeners++;
        }
    }
    CHECK_EQ(listeners, 1);
    CHECK_EQ(gort_inspect_stop(), 0);
}

TEST(mistakes_are_refused) {
    const char *const malformed[] = {NULL, "", "6060", "localhost", ":", ":65536", ":-1", "::1:0"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        CHECK_EQ(gort_inspect_serve(malformed[i]), -EINVAL);
    }
    CHECK_EQ(gort_inspect_serve("/no/such/socket"), -ENOENT);
    CHECK_EQ(gort_inspect_stop(), -EINVAL);

    gort_fd taken = gort_listen("tcp", "127.0.0.1:0");
    gort_addr bound;
    char address[64];
    CHECK_EQ(gort_local_addr(taken, &bound), 0);
    CHECK_GT(gort_addr_format(&bound, address, sizeof address), 0);
    CHECK_EQ(gort_inspect_serve(address), -EADDRINUSE);
    CHECK_EQ(gort_close(taken), 0);
    CHECK_GT(gort_inspect_serve(address), 0);
    CHECK_EQ(gort_inspect_serve(":0"), -EBUSY);
    CHECK_EQ(gort_inspect_stop(), 0);
}

TEST(a_unix_socket_is_private_and_replaces_only_a_dead_one) {
    char directory[] = "/tmp/gort-inspect-XXXXXX";
    CHECK(mkdtemp(directory) != NULL);
    CHECK_EQ(chdir(directory), 0);
    fclose(fopen("a.sock", "w"));
    CHECK_EQ(gort_inspect_serve("a.sock"), -EADDRINUSE);
    CHECK_EQ(unlink("a.sock"), 0);
    int old = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un local = {AF_UNIX, "a.sock"};
    CHECK_EQ(bind(old, (struct sockaddr *)&local, sizeof local), 0);
    CHECK_EQ(listen(old, 1), 0);
    CHECK_EQ(gort_inspect_serve("a.sock"), -EADDRINUSE);
    close(old);

    CHECK_EQ(gort_inspect_serve("a.sock"), 0);
    struct stat status;
    CHECK_EQ(stat("a.sock", &status), 0);
    CHECK_EQ(status.st_mode & 077, 0);
    CHECK_EQ(status_of(ask("unix", "a.sock", "/metrics")), 200);
    CHECK_EQ(gort_inspect_stop(), 0);
    CHECK_EQ(rmdir(directory), 0);
}

TEST(stopping_removes_its_own_socket_after_a_chdir) {
    char directory[] = "/tmp/gort-inspect-XXXXXX";
    CHECK(mkdtemp(directory) != NULL);
    CHECK_EQ(chdir(directory), 0);
    CHECK_EQ(gort_inspect_serve("a.sock"), 0);
    CHECK_EQ(mkdir("below", 0700), 0);
    CHECK_EQ(chdir("below"), 0);
    fclose(fopen("a.sock", "w"));
    CHECK_EQ(gort_inspect_stop(), 0);
    CHECK_EQ(unlink("a.sock"), 0);
    CHECK_EQ(rmdir("../below"), 0);
    CHECK_EQ(rmdir(directory), 0);
}

static bool is_on(int kind) {
    int result = gort_profile_start(kind, "/no/such/file");
    return result == -EBUSY;
}

/* Asking in that way may itself get in the server's way, for a moment. */
static gort_fd begin_long_profile(const char *address) {
    for (;;) {
        gort_fd fd = ask("tcp", address, "/debug/pprof/profile?seconds=300");
        while (gort_fd_wait(fd, GORT_READABLE, gort_after(BRIEFLY)) == -ETIMEDOUT) {
            if (is_on(GORT_PROFILE_CPU)) {
                return fd;
            }
        }
        CHECK_EQ(status_of(fd), 409);
    }
}

TEST(a_profile_ends_when_its_client_or_the_server_does) {
    const char *address = serve_on_loopback();
    gort_fd first = begin_long_profile(address);
    CHECK_EQ(gort_close(first), 0);
    WAIT_UNTIL(!is_on(GORT_PROFILE_CPU));
    gort_fd second = begin_long_profile(address);
    CHECK_EQ(gort_inspect_stop(), 0);
    CHECK(!is_on(GORT_PROFILE_CPU));
    CHECK_EQ(gort_close(second), 0);
}

TEST(a_crowd_of_connections_waits_its_turn) {
    const char *address = serve_on_loopback();
    gort_fd silent[40];
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        silent[i] = gort_dial("tcp", address, GORT_FOREVER);
        CHECK_GE(silent[i], 0);
    }
    gort_fd last = ask("tcp", address, "/metrics");
    CHECK_EQ(gort_fd_wait(last, GORT_READABLE, gort_after(100 * BRIEFLY)), -ETIMEDOUT);
    for (size_t i = 0; i < COUNT_OF(silent); i++) {
        CHECK_EQ(gort_close(silent[i]), 0);
    }
    CHECK_EQ(status_of(last), 200);
    CHECK_EQ(gort_inspect_stop(), 0);
}

/* Dumps wait while the world is stopped, so they pile up. The sockets here are plain ones. */
TEST_PLAIN(costly_requests_are_limited, "native") {
    enum { ASKED = 8, ALLOWED = 6 };
    struct sockaddr_in server = {AF_INET, htons((uint16_t)gort_inspect_serve(":0")),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct pollfd clients[ASKED + 1];
    CHECK_EQ(gort_stop_world(), 0);
    for (int i = 0; i <= ASKED; i++) {
        clients[i] = (struct pollfd){.fd = socket(AF_INET, SOCK_STREAM, 0), .events = POLLIN};
        CHECK_EQ(connect(clients[i].fd, (struct sockaddr *)&server, sizeof server), 0);
        dprintf(clients[i].fd, "GET %s HTTP/1.0\r\n\r\n",
                i < ASKED ? "/debug/pprof/goroutine?debug=2" : "/metrics");
    }
    while (poll(clients, ASKED + 1, -1) < ASKED - ALLOWED + 1) {
        usleep(1000);
    }
    gort_start_world();
    int served = 0;
    for (int i = 0; i <= ASKED; i++) {
        int status = status_of(gort_fd_adopt(clients[i].fd));
        CHECK(status == 200 || (status == 503 && i < ASKED));
        served += status == 200;
    }
    CHECK_EQ(served, ALLOWED + 1);
    CHECK_EQ(gort_inspect_stop(), 0);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}

/* The bound is on CPU time, which a busy machine does not raise. */
TEST_PLAIN(it_rests_while_there_is_no_free_descriptor, "native") {
    struct sockaddr_in server = {AF_INET, htons((uint16_t)gort_inspect_serve(":0")),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}), 0);
    CHECK_EQ(connect(client, (struct sockaddr *)&server, sizeof server), 0);
    dprintf(client, "GET /metrics HTTP/1.0\r\n\r\n");
    clock_t used = clock();
    CHECK_EQ(poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, 500), 0);
    CHECK_LT(clock() - used, CLOCKS_PER_SEC / 20);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    CHECK_EQ(status_of(gort_fd_adopt(client)), 200);
    CHECK_EQ(gort_inspect_stop(), 0);
}

/* The limit lets each page begin, and none end. */
TEST(a_page_that_cannot_be_written_whole_is_an_error) {
    static const char *const urls[] = {"/metrics", "/debug/pprof/", "/debug/pprof/cmdline",
                                       "/debug/pprof/symbol", "/debug/pprof/goroutine?debug=2"};
    const char *address = serve_on_loopback();
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, before.rlim_max}), 0);
        int status = status_of(ask("tcp", address, urls[i]));
        CHECK_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
        CHECK_EQ(status, 500);
    }
    CHECK_EQ(gort_inspect_stop(), 0);
}

TEST(a_profile_that_is_cut_short_is_not_served) {
    gort_fd fd = begin_long_profile(serve_on_loopback());
    CHECK_EQ(shutdown(gort_fd_os(fd), SHUT_WR), 0);
    CHECK_EQ(status_of(fd), 400);
    CHECK_EQ(gort_inspect_stop(), 0);
}

TEST(a_closed_standard_descriptor_is_left_to_the_program) {
    CHECK_EQ(close(STDIN_FILENO), 0);
    serve_on_loopback();
    WAIT_UNTIL(fcntl(STDIN_FILENO, F_GETFD) < 0); /* the runtime may be opening a file */
    CHECK_EQ(gort_inspect_stop(), 0);
}
