/* socket.c: listening, accepting, dialing and datagrams. */
#include "net.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/un.h>

static int option(gort_fd fd, int level, int name) {
    int value = 0;
    CHECK_EQ(getsockopt(gort_fd_os(fd), level, name, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

static void check_tcp_options(gort_fd fd) {
    CHECK(option(fd, IPPROTO_TCP, TCP_NODELAY));
    CHECK(option(fd, SOL_SOCKET, SO_KEEPALIVE));
    CHECK_EQ(fcntl(gort_fd_os(fd), F_GETFD), FD_CLOEXEC);
}

static void check_same(const gort_addr *a, const gort_addr *b) {
    CHECK_EQ(a->size, b->size);
    CHECK_EQ(memcmp(&a->storage, &b->storage, a->size), 0);
}

TEST(sockets_get_their_options, "procs=1") {
    struct listener listener = listen_on_loopback();
    struct pair pair = connect_to(&listener, "tcp", listener.address);
    CHECK(option(listener.fd, SOL_SOCKET, SO_REUSEADDR));
    check_tcp_options(listener.fd);
    check_tcp_options(pair.near);
    check_tcp_options(pair.far);
}

TEST(an_adopted_listener_gives_the_same_connections, "procs=1") {
    int os_fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK_EQ(bind(os_fd, (struct sockaddr *)&any_port, sizeof any_port), 0);
    CHECK_EQ(listen(os_fd, 8), 0);
    struct listener listener = {.fd = opened(gort_fd_adopt(os_fd))};
    gort_addr bound;
    CHECK_EQ(gort_local_addr(listener.fd, &bound), 0);
    CHECK_GT(gort_addr_format(&bound, listener.address, sizeof listener.address), 0);
    CHECK_EQ(gort_accept(listener.fd, gort_after(BRIEFLY)), -ETIMEDOUT);
    check_tcp_options(connect_to(&listener, "tcp", listener.address).far);
}

TEST(a_port_is_taken_until_close_returns) {
    static const char *const networks[] = {"tcp", "udp"};
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        struct listener listener = listen_at(networks[i], "127.0.0.1:0");
        CHECK_EQ(gort_listen(networks[i], listener.address), -EADDRINUSE);
        CHECK_EQ(gort_close(listener.fd), 0);
        CHECK_EQ(gort_close(opened(gort_listen(networks[i], listener.address))), 0);
    }
}

TEST(a_refused_dial_leaves_no_descriptor) {
    struct pair holder = tcp_pair(); /* its near end has a port on which nobody can be listening */
    gort_addr taken;
    char address[64];
    CHECK_EQ(gort_local_addr(holder.near, &taken), 0);
    CHECK_GT(gort_addr_format(&taken, address, sizeof address), 0);
    int64_t before = test_descriptor_count();
    for (int i = 0; i < 50; i++) {
        CHECK_EQ(gort_dial("tcp", address, GORT_FOREVER), -ECONNREFUSED);
    }
    WAIT_UNTIL(test_descriptor_count() <= before); /* the monitor opens one now and then */
}

TEST(dial_and_accept_keep_to_deadline_and_context) {
    struct listener full = unanswering_listener();
    struct listener idle = listen_on_loopback();
    CHECK_EQ(gort_dial("tcp", full.address, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_dial("tcp", full.address, gort_after(BRIEFLY)), -ETIMEDOUT);
    CHECK_EQ(gort_accept(idle.fd, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_accept(idle.fd, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(gort_dial("tcp", full.address, GORT_FOREVER), -ECANCELED);
    be_cancelled_soon();
    CHECK_EQ(gort_accept(idle.fd, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_dial("tcp", idle.address, GORT_FOREVER), -ECANCELED);
    CHECK_EQ(gort_accept(idle.fd, GORT_NO_WAIT), -EAGAIN);
    opened(gort_listen("tcp4", "localhost:0")); /* which does not cancel */
    leave_context();
}

static atomic_int accepted_count;

static void accept_until_closed(void *listener) {
    gort_fd fd;
    while ((fd = gort_accept(*(gort_fd *)listener, GORT_FOREVER)) >= 0) {
        CHECK_EQ(gort_close(fd), 0);
        accepted_count++;
    }
    CHECK_EQ(fd, -EBADF);
}

TEST(several_can_accept_from_one_listener) {
    struct listener listener = listen_on_loopback();
    gort_waitgroup wg = {0};
    spawn_many(&wg, 8, accept_until_closed, &listener.fd);
    for (int i = 0; i < 200; i++) {
        CHECK_EQ(gort_close(opened(gort_dial("tcp", listener.address, GORT_FOREVER))), 0);
    }
    WAIT_UNTIL(accepted_count == 200);
    CHECK_EQ(gort_close(listener.fd), 0);
    gort_waitgroup_wait(&wg);
}

/* The connection stays queued, so no new event will announce it. */
TEST(accept_works_again_once_a_descriptor_is_free) {
    struct listener listener = listen_on_loopback();
    gort_fd client = opened(gort_dial("tcp", listener.address, GORT_FOREVER));
    let_others_park();
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}), 0);
    CHECK_EQ(gort_accept(listener.fd, GORT_FOREVER), -EMFILE);
    CHECK_EQ(gort_accept(listener.fd, GORT_FOREVER), -EMFILE);
    CHECK_EQ(gort_dial("tcp", listener.address, GORT_FOREVER), -EMFILE);
    CHECK_EQ(gort_listen("tcp", "127.0.0.1:0"), -EMFILE);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    write_text(opened(gort_accept(listener.fd, GORT_FOREVER)), "at last");
    expect_text(client, "at last");
}

TEST(the_peer_is_still_known_after_a_reset) {
    struct pair pair = tcp_pair();
    gort_addr expected, peer;
    CHECK_EQ(gort_local_addr(pair.near, &expected), 0);
    reset(pair.near);
    CHECK_EQ(read_byte(pair.far, GORT_FOREVER), -ECONNRESET);
    CHECK_EQ(gort_peer_addr(pair.far, &peer), 0);
    check_same(&peer, &expected);
    CHECK_EQ(gort_peer_addr(listen_on_loopback().fd, &peer), -ENOTCONN);
    CHECK_EQ(gort_local_addr(pipe_pair().near, &peer), -ENOTSOCK);
}

TEST(datagrams_keep_their_bounds_and_senders) {
    struct listener server = listen_at("udp", "127.0.0.1:0");
    gort_fd client = opened(gort_dial("udp", server.address, GORT_FOREVER));
    char buffer[8];
    gort_addr from, expected;
    CHECK_EQ(gort_recvfrom(server.fd, buffer, 8, &from, gort_after(BRIEFLY)), -ETIMEDOUT);
    write_text(client, "one");
    write_text(client, "");
    write_text(client, "much too long");
    CHECK_EQ(gort_writev(client, (struct iovec[]){{"ab", 2}, {"cd", 2}}, 2, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_recvfrom(server.fd, buffer, 8, &from, GORT_FOREVER), 3);
    CHECK_EQ(gort_recvfrom(server.fd, buffer, 8, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_recvfrom(server.fd, buffer, 8, NULL, GORT_FOREVER), 8);
    CHECK_EQ(gort_read(server.fd, buffer, 8, GORT_FOREVER), 4);
    CHECK_EQ(gort_local_addr(client, &expected), 0);
    check_same(&from, &expected);
    CHECK_EQ(gort_sendto(server.fd, "reply", 5, &from, GORT_FOREVER), 0);
    expect_text(client, "reply");

    static const char huge[1 << 16];
    CHECK_EQ(gort_sendto(server.fd, huge, sizeof huge, &from, GORT_FOREVER), -EMSGSIZE);
    CHECK_EQ(gort_sendto(server.fd, "x", 1, NULL, GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_sendto(tcp_pair().near, "x", 1, &from, GORT_FOREVER), -EOPNOTSUPP);
}

TEST(a_unix_listener_removes_its_own_file_only, "procs=1") {
    char folder[] = "/tmp/gort-io-XXXXXX", path[64];
    CHECK(mkdtemp(folder) != NULL);
    snprintf(path, sizeof path, "%s/socket", folder);
    CHECK_EQ(gort_dial("unix", path, GORT_FOREVER), -ENOENT);
    struct listener first = listen_at("unix", path);
    CHECK_STR(first.address, path);
    CHECK_EQ(gort_listen("unix", path), -EADDRINUSE);
    struct pair pair = connect_to(&first, "unix", path);
    write_text(pair.near, "hello");
    expect_text(pair.far, "hello");
    close_pair(pair);

    CHECK_EQ(unlink(path), 0);
    struct listener second = listen_at("unix", path);
    CHECK_EQ(gort_close(first.fd), 0);
    CHECK_EQ(access(path, F_OK), 0);
    CHECK_EQ(gort_close(second.fd), 0);
    CHECK_EQ(rmdir(folder), 0);
}

static void accept_later(void *listener) {
    let_others_park();
    opened(gort_accept(*(gort_fd *)listener, GORT_FOREVER));
}

TEST(a_unix_dial_waits_for_room_in_the_queue) {
    char name[64];
    snprintf(name, sizeof name, "@gort-io-%d", getpid());
    struct listener listener = listen_at("unix", name);
    CHECK_STR(listener.address, name);
    CHECK_EQ(listen(gort_fd_os(listener.fd), 0), 0);
    opened(gort_dial("unix", name, GORT_FOREVER));
    CHECK_EQ(gort_dial("unix", name, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_dial("unix", name, gort_after(BRIEFLY)), -ETIMEDOUT);
    gort_waitgroup wg = {0};
    spawn(&wg, accept_later, &listener.fd);
    opened(gort_dial("unix", name, GORT_FOREVER));
    gort_waitgroup_wait(&wg);
}

struct mailbox {
    gort_fd sender, receiver;
    gort_addr addr;
    int expected;
};

static void post(void *arg) {
    const struct mailbox *box = arg;
    CHECK_EQ(gort_sendto(box->sender, "x", 1, &box->addr, GORT_FOREVER), box->expected);
}

static struct mailbox full_mailbox(void) {
    int os_fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    struct sockaddr_un any_name = {.sun_family = AF_UNIX};
    CHECK_EQ(bind(os_fd, (struct sockaddr *)&any_name, sizeof any_name.sun_family), 0);
    struct mailbox box = {.receiver = opened(gort_fd_adopt(os_fd))};
    CHECK_EQ(gort_local_addr(box.receiver, &box.addr), 0);
    int sent;
    do { /* until it is the receiver that is full, not the sender */
        box.sender = opened(gort_fd_adopt(socket(AF_UNIX, SOCK_DGRAM, 0)));
        for (sent = 0; gort_sendto(box.sender, "x", 1, &box.addr, GORT_NO_WAIT) == 0; sent++) {
        }
    } while (sent > 0);
    return box;
}

TEST(sending_to_a_full_unix_socket_waits_for_room) {
    struct mailbox box = full_mailbox();
    CHECK_EQ(gort_sendto(box.sender, "x", 1, &box.addr, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(gort_sendto(box.sender, "x", 1, &box.addr, GORT_FOREVER), -ECANCELED);
    leave_context();
    gort_waitgroup wg = {0};
    spawn(&wg, post, &box);
    let_others_park();
    CHECK_EQ(read_byte(box.receiver, GORT_FOREVER), 1);
    gort_waitgroup_wait(&wg);

    box.expected = -EBADF;
    spawn(&wg, post, &box);
    let_others_park();
    CHECK_EQ(gort_close(box.sender), 0);
    gort_waitgroup_wait(&wg);
}

/* Each refusal raises an event, which must not lead straight to the next attempt. */
TEST(sending_to_a_full_unix_socket_does_not_spin) {
    struct mailbox box = full_mailbox();
    uint64_t before = stats_now().switches;
    CHECK_EQ(gort_sendto(box.sender, "x", 1, &box.addr, gort_after(50 * BRIEFLY)), -ETIMEDOUT);
    CHECK_LT(stats_now().switches - before, 20); /* the pauses double from 50 microseconds */
}
