/* gort_server: its limit, its two ways of stopping, and shortages. */
#include "../io/net.h"

static struct listener listener;
static gort_server *server;
static _Atomic int running;

static void start(size_t limit, const gort_attr *attr, gort_handler_fn handle, void *arg) {
    listener = listen_on_loopback();
    CHECK_EQ(gort_server_start(&server, listener.fd, limit, attr, handle, arg), 0);
}

static gort_fd visit(void) {
    return opened(gort_dial("tcp", listener.address, GORT_FOREVER));
}

static ssize_t await_request(gort_fd conn, gort_ctx *draining) {
    GORT_WITH_CONTEXT(draining);
    return read_byte(conn, GORT_FOREVER);
}

/* A request is two bytes, and each gets a reply. */
static void converse(gort_fd conn, gort_ctx *draining, void *unused) {
    (void)unused;
    running++;
    write_text(conn, "hello");
    while (await_request(conn, draining) == 1) {
        write_text(conn, "begun");
        if (read_byte(conn, GORT_FOREVER) == 1) {
            write_text(conn, "done");
        }
    }
    running--;
}

static gort_fd begin_request(void) {
    gort_fd fd = visit();
    write_text(fd, "1");
    expect_text(fd, "hellobegun");
    return fd;
}

static void stop_patiently(void *result) {
    *(int *)result = gort_server_stop(server, GORT_FOREVER);
}

TEST(a_stop_closes_idle_connections_and_lets_requests_finish) {
    start(0, NULL, converse, NULL);
    gort_fd idle = visit(), busy = begin_request();
    expect_text(idle, "hello");
    int result = 1;
    gort_waitgroup stopper = {0};
    spawn(&stopper, stop_patiently, &result);
    CHECK_EQ(read_byte(idle, GORT_FOREVER), 0);
    WAIT_UNTIL(gort_fd_os(listener.fd) == -EBADF);
    CHECK_EQ(gort_waitgroup_wait_until(&stopper, gort_after(BRIEFLY)), -ETIMEDOUT);
    write_text(busy, "2");
    expect_text(busy, "done");
    CHECK_EQ(read_byte(busy, GORT_FOREVER), 0);
    gort_waitgroup_wait(&stopper);
    CHECK_EQ(result, 0);
}

TEST(a_stop_cancels_what_remains_at_its_deadline) {
    start(1, NULL, converse, NULL);
    gort_fd busy = begin_request();
    CHECK_EQ(gort_server_stop(server, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(running, 0);
    CHECK_EQ(read_byte(busy, GORT_FOREVER), 0);
}

TEST(clients_over_the_limit_wait_their_turn) {
    start(2, NULL, converse, NULL);
    GORT_DEFER_FREE(server);
    gort_fd first = visit(), second = visit(), third = visit();
    expect_text(first, "hello");
    expect_text(second, "hello");
    CHECK_EQ(read_byte(third, gort_after(5 * BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_close(first), 0);
    expect_text(third, "hello");
    CHECK_EQ(running, 2);
}

TEST(it_rides_out_a_shortage_of_descriptors) {
    start(0, NULL, converse, NULL);
    expect_text(visit(), "hello");
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    gort_addr address;
    CHECK_EQ(gort_local_addr(listener.fd, &address), 0);
    int spare = use_up_descriptors();
    CHECK_EQ(connect(client, (struct sockaddr *)&address.storage, address.size), 0);
    gort_sleep(10 * BRIEFLY);
    CHECK_EQ(running, 1);
    CHECK_EQ(close(spare), 0);
    WAIT_UNTIL(running == 2);
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
}

static void use_own_copy(gort_fd conn, gort_ctx *draining, void *text) {
    (void)draining;
    CHECK_EQ(gort_set_priority(0), GORT_URGENT);
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), -EDEADLK);
    write_text(conn, text);
    memset(text, 'x', 4);
    gort_exit();
}

TEST(handlers_have_the_attributes_as_they_were_at_the_start) {
    char text[] = "copy";
    start(1, &(gort_attr){.arg_size = sizeof text, .flags = GORT_URGENT}, use_own_copy, text);
    text[0] = '?';
    for (int i = 0; i < 2; i++) {
        gort_fd fd = visit();
        expect_text(fd, "copy");
        CHECK_EQ(read_byte(fd, GORT_FOREVER), 0);
    }
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
}

TEST(the_end_of_the_given_context_ends_the_handlers) {
    gort_ctx *ctx = gort_ctx_new(NULL, GORT_FOREVER);
    GORT_DEFER_RELEASE(ctx);
    start(0, &(gort_attr){.ctx = ctx}, converse, NULL);
    gort_fd busy = begin_request();
    gort_ctx_cancel(ctx);
    CHECK_EQ(read_byte(busy, GORT_FOREVER), 0);
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
}

static void check_refuses(gort_fd fd, const gort_attr *attr, gort_handler_fn handle, int error) {
    CHECK_EQ(gort_server_start(&server, fd, 0, attr, handle, NULL), error);
    CHECK(server == NULL);
    CHECK_EQ(gort_close(fd), -EBADF);
}

TEST(a_bad_start_says_why_and_closes_the_listener) {
    check_refuses(-EADDRINUSE, NULL, converse, -EADDRINUSE);
    check_refuses(listen_on_loopback().fd, NULL, NULL, -EINVAL);
    check_refuses(listen_on_loopback().fd, &(gort_attr){.flags = 1 << 20}, converse, -EINVAL);
    check_refuses(listen_on_loopback().fd, &(gort_attr){.arg_size = 4}, converse, -EINVAL);
    check_refuses(tcp_pair().near, NULL, converse, -EINVAL);
    check_refuses(listen_at("udp", "127.0.0.1:0").fd, NULL, converse, -EOPNOTSUPP);
    check_refuses(pipe_pair().near, NULL, converse, -ENOTSOCK);
}

TEST(a_stop_tells_that_the_listener_was_lost) {
    start(0, NULL, converse, NULL);
    CHECK_EQ(gort_close(listener.fd), 0);
    WAIT_UNTIL(stats_now().goroutines == 1);
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), -EBADF);
}

TEST_PLAIN(a_plain_thread_serves_a_client_that_came_early) {
    listener = listen_on_loopback();
    gort_fd early = visit();
    CHECK_EQ(gort_server_start(&server, listener.fd, 0, NULL, converse, NULL), 0);
    expect_text(early, "hello");
    CHECK_EQ(gort_server_stop(server, GORT_FOREVER), 0);
    CHECK_EQ(gort_close(early), 0);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
}
