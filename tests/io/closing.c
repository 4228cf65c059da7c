/* closing.c: what was written outlives the close, and a connection that was cut off says so. */
#include "net.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/wait.h>

static const char flood[32 << 20];

/* It writes more than the peer has room for. Returns how much. */
static size_t back_up(gort_fd fd) {
    size_t written;
    CHECK_EQ(gort_write(fd, flood, sizeof flood, &written, GORT_NO_WAIT), -EAGAIN);
    return written;
}

static struct pair pair_with_unread_input(void) {
    struct pair pair = tcp_pair();
    write_text(pair.far, "unread");
    CHECK_EQ(gort_fd_wait(pair.near, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    return pair;
}

/* Reads `size` bytes, talking all the while if asked to. Returns the result of one more read. */
static ssize_t read_reply(gort_fd fd, size_t size, bool talks) {
    static char buffer[1 << 16];
    while (size > 0) {
        if (talks) {
            gort_write(fd, "x", 1, NULL, GORT_NO_WAIT); /* at the end the other side has gone */
        }
        ssize_t got = gort_read(fd, buffer, sizeof buffer, GORT_FOREVER);
        CHECK_GT(got, 0);
        size -= (size_t)got;
    }
    return read_byte(fd, GORT_FOREVER);
}

/* ---- Delivery ---- */

TEST(a_close_does_not_wait_and_delivers_despite_early_and_late_input) {
    for (int i = 0; i < 4; i++) {
        struct pair pair = i & 1 ? pair_with_unread_input() : tcp_pair();
        int64_t descriptors = test_descriptor_count();
        size_t written = back_up(pair.near);
        CHECK_EQ(gort_close(pair.near), 0);
        ssize_t end = read_reply(pair.far, written, i & 2);
        CHECK(end == 0 || (i & 2));
        WAIT_UNTIL(test_descriptor_count() < descriptors);
    }
}

TEST(a_short_reply_ends_well_despite_unread_input) {
    struct pair pair = pair_with_unread_input();
    write_text(pair.near, "reply");
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(read_reply(pair.far, 5, false), 0);
}

TEST(a_unix_reply_ends_well_despite_unread_input) {
    char name[32];
    snprintf(name, sizeof name, "@gort-closing-%d", getpid());
    struct listener listener = listen_at("unix", name);
    struct pair pair = connect_to(&listener, "unix", name);
    write_text(pair.far, "unread");
    write_text(pair.near, "reply");
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(read_reply(pair.far, 5, false), 0);
}

TEST(a_close_that_waits_reports_a_loss_that_a_read_has_heard_of, "native") {
    struct pair pair = tcp_pair();
    back_up(pair.near);
    reset(pair.far);
    CHECK_EQ(read_byte(pair.near, GORT_FOREVER), -ECONNRESET);
    CHECK_EQ(gort_set_linger(pair.near, AN_HOUR), 0);
    CHECK_EQ(gort_close(pair.near), -ECONNRESET);
}

TEST(a_peer_may_finish_a_long_upload_before_it_reads) {
    struct pair pair = tcp_pair();
    size_t written = back_up(pair.near);
    CHECK_EQ(gort_close(pair.near), 0);
    CHECK_EQ(gort_write(pair.far, flood, sizeof flood, NULL, GORT_FOREVER), 0);
    CHECK_EQ(read_reply(pair.far, written, false), 0);
}

TEST(a_cancelled_wait_for_the_peer_still_delivers) {
    struct pair pair = pair_with_unread_input();
    size_t written = back_up(pair.near);
    CHECK_EQ(gort_set_linger(pair.near, AN_HOUR), 0);
    be_cancelled_soon();
    CHECK_EQ(gort_close(pair.near), -ECANCELED);
    leave_context();
    read_reply(pair.far, written, true);
}

/* ---- Sockets that others may hold ---- */

static struct pair adopt_before_connecting(void) {
    struct listener listener = listen_on_loopback();
    gort_addr addr;
    CHECK_EQ(gort_local_addr(listener.fd, &addr), 0);
    int os_fd = socket(AF_INET, SOCK_STREAM, 0);
    gort_fd near = opened(gort_fd_adopt(os_fd));
    CHECK(connect(os_fd, (struct sockaddr *)&addr.storage, addr.size) == 0 || errno == EINPROGRESS);
    struct pair pair = {near, opened(gort_accept(listener.fd, GORT_FOREVER))};
    write_text(pair.far, "unread");
    return pair;
}

TEST(a_socket_adopted_before_it_connected_lingers) {
    struct pair pair = adopt_before_connecting();
    int os_fd = gort_fd_os(pair.near);
    size_t written = back_up(pair.near);
    CHECK_EQ(gort_close(pair.near), 0);
    struct sockaddr_in local;
    CHECK_EQ(getsockname(os_fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}), -1);
    read_reply(pair.far, written, true);

    pair = adopt_before_connecting();
    back_up(pair.near);
    CHECK_EQ(gort_set_linger(pair.near, BRIEFLY), 0);
    CHECK_EQ(gort_close(pair.near), -ETIMEDOUT);
}

TEST(a_duplicate_keeps_its_input_and_its_output) {
    struct pair pair = pair_with_unread_input();
    gort_fd other = opened(gort_fd_adopt(dup(gort_fd_os(pair.near))));
    size_t written = back_up(pair.near);
    CHECK_EQ(gort_close(pair.near), 0);
    let_others_park();
    expect_text(other, "unread");
    char *reply = malloc(written);
    read_exactly(pair.far, reply, written);
    free(reply);
    write_text(other, "more");
    CHECK_EQ(gort_close(other), 0);
    CHECK_EQ(read_reply(pair.far, 4, false), 0);
}

TEST(a_socket_whose_number_is_known_delivers_and_if_exclusive_ends_well) {
    for (int is_exclusive = 0; is_exclusive < 2; is_exclusive++) {
        struct pair pair = pair_with_unread_input();
        CHECK_EQ(is_exclusive ? gort_set_exclusive(pair.near) : 0, 0);
        CHECK_GE(gort_fd_os(pair.near), 0);
        size_t written = back_up(pair.near);
        CHECK_EQ(gort_close(pair.near), 0);
        CHECK_EQ(read_reply(pair.far, written, false), is_exclusive ? 0 : -ECONNRESET);
        CHECK_EQ(gort_set_exclusive(pair.near), -EBADF);
    }
}

/* ---- Bounds ---- */

static int shrink_buffers(int os_fd, const gort_addr *addr, void *arg) {
    (void)addr, (void)arg;
    CHECK_EQ(setsockopt(os_fd, SOL_SOCKET, SO_SNDBUF, &(int){16384}, sizeof(int)), 0);
    return setsockopt(os_fd, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int));
}

/* Nobody accepts them, so each peer is stalled and takes no descriptor. */
static void abandon_connections(const struct listener *listener, int count) {
    for (int i = 0; i < count; i++) {
        gort_fd fd =
            opened(gort_dial_with("tcp", listener->address, shrink_buffers, NULL, GORT_FOREVER));
        back_up(fd);
        CHECK_EQ(gort_close(fd), 0);
    }
}

TEST(lingering_sockets_take_a_quarter_of_the_descriptors_and_make_room, "native") {
    enum { LIMIT = 128 };
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, limit.rlim_max}), 0);
    struct listener listener = listen_on_loopback();
    CHECK_EQ(shrink_buffers(gort_fd_os(listener.fd), NULL, NULL), 0);
    int64_t before = test_descriptor_count();
    abandon_connections(&listener, 100);
    CHECK_GT(test_descriptor_count(), before + LIMIT / 8);
    CHECK_LE(test_descriptor_count(), before + LIMIT / 4 + 1); /* the monitor may have one */

    while (dup(STDERR_FILENO) >= 0) {
    }
    opened(gort_accept(listener.fd, GORT_NO_WAIT));
    opened(gort_listen("tcp", "127.0.0.1:0"));
    CHECK_EQ(gort_close(listener.fd), 0); /* which resets the peers */
}

/* ---- The end of the process ---- */

static gort_addr address_for_child;

static void send_and_close(void) {
    char address[64];
    gort_addr_format(&address_for_child, address, sizeof address);
    gort_fd fd = opened(gort_dial("tcp", address, GORT_FOREVER));
    size_t written = back_up(fd);
    CHECK_EQ(gort_close(fd), 0);
    CHECK_EQ(write(STDOUT_FILENO, &written, sizeof written), sizeof written);
}

static void stop_and_vanish(void) {
    CHECK_EQ(gort_runtime_stop(GORT_NO_WAIT), 0);
    _exit(0);
}

static void exit_normally(void) {
    exit(0);
}

/* The child is forked before either process has used gort. */
static void check_delivery_across(void (*end)(void), bool is_stalled) {
    struct sockaddr_in *ip = (struct sockaddr_in *)&address_for_child.storage;
    *ip = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    address_for_child.size = sizeof *ip;
    int listener = socket(AF_INET, SOCK_STREAM, 0), news[2], status = -1;
    CHECK_EQ(bind(listener, (struct sockaddr *)ip, sizeof *ip), 0);
    CHECK_EQ(getsockname(listener, (struct sockaddr *)ip, &address_for_child.size), 0);
    CHECK(listen(listener, 1) == 0 && pipe(news) == 0 && fflush(stdout) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(news[1], STDOUT_FILENO);
        send_and_close();
        end();
    }
    size_t written;
    CHECK_EQ(close(news[1]), 0);
    CHECK_EQ(read(news[0], &written, sizeof written), sizeof written);
    CHECK_EQ(is_stalled ? waitpid(child, &status, 0) : child, child);
    gort_sleep(25 * BRIEFLY); /* for it to be gone, if it does not wait */
    read_reply(opened(gort_fd_adopt(accept(listener, NULL, NULL))), written, !is_stalled);
    CHECK_EQ(is_stalled ? child : waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

TEST_PLAIN(an_exit_delivers_what_lingers) {
    check_delivery_across(exit_normally, false);
}

TEST_PLAIN(a_stop_delivers_what_lingers) {
    check_delivery_across(stop_and_vanish, false);
}

TEST_PLAIN(an_exit_leaves_a_stalled_peer_to_the_kernel, "procs=2", "native") {
    check_delivery_across(exit_normally, true);
}

/* ---- Connections that are cut off ---- */

static void set_tcp(gort_fd fd, int option, int value) {
    CHECK_EQ(setsockopt(gort_fd_os(fd), IPPROTO_TCP, option, &value, sizeof value), 0);
}

TEST(a_peer_that_stops_answering_is_neither_a_deadline_nor_an_end, "procs=2", "native") {
    struct pair pair = tcp_pair();
    write_text(pair.far, "cut");
    CHECK_EQ(setsockopt(gort_fd_os(pair.far), SOL_SOCKET, SO_RCVBUF, &(int){1}, sizeof(int)), 0);
    set_tcp(pair.near, TCP_USER_TIMEOUT, 50);
    int result;
    while ((result = gort_write(pair.near, flood, sizeof flood, NULL, GORT_FOREVER)) == 0) {
    }
    CHECK_EQ(result, -ECONNABORTED);
    expect_text(pair.near, "cut");
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(read_byte(pair.near, GORT_FOREVER), -ECONNABORTED);
        CHECK_EQ(gort_write(pair.near, "x", 1, NULL, GORT_FOREVER), -ECONNABORTED);
    }
}

static void write_until_it_fails(void *fd) {
    while (gort_write(*(gort_fd *)fd, flood, 4096, NULL, GORT_FOREVER) == 0) {
    }
}

TEST(a_reset_never_reads_as_the_end_whichever_call_hears_of_it) {
    for (int i = 0; i < 100; i++) {
        struct pair pair = tcp_pair();
        gort_waitgroup wg = {0};
        spawn_many(&wg, i > 0, write_until_it_fails, &pair.near);
        CHECK_EQ(i > 0 ? read_byte(pair.far, GORT_FOREVER) : 1, 1);
        reset(pair.far);
        CHECK_EQ(read_byte(pair.near, GORT_FOREVER), -ECONNRESET);
        CHECK_EQ(gort_recvfrom(pair.near, &(char){0}, 1, NULL, GORT_FOREVER), -ECONNRESET);
        gort_waitgroup_wait(&wg);
        CHECK_EQ(gort_close(pair.near), 0);
    }
}

/* ---- Dialling the unspecified address ---- */

static int take_the_port(int os_fd, const gort_addr *to, void *own) {
    (void)to;
    CHECK_EQ(setsockopt(os_fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    return bind(os_fd, own, sizeof(struct sockaddr_in)) == 0 ? 0 : -errno;
}

TEST(a_dial_of_the_unspecified_address_knows_its_peer_and_never_meets_itself) {
    struct listener listener = listen_on_loopback();
    char address[64], peer[64];
    snprintf(address, sizeof address, "0.0.0.0%s", port_of(&listener));
    gort_addr addr;
    CHECK_EQ(gort_peer_addr(connect_to(&listener, "tcp", address).near, &addr), 0);
    gort_addr_format(&addr, peer, sizeof peer);
    CHECK_STR(peer, listener.address);

    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int holder = socket(AF_INET, SOCK_STREAM, 0); /* it keeps the port, and does not listen */
    CHECK_EQ(take_the_port(holder, NULL, &own), 0);
    CHECK_EQ(getsockname(holder, (struct sockaddr *)&own, &(socklen_t){sizeof own}), 0);
    snprintf(address, sizeof address, "0.0.0.0:%d", ntohs(own.sin_port));
    CHECK_EQ(gort_dial_with("tcp", address, take_the_port, &own, GORT_FOREVER), -ECONNREFUSED);
}
