/* options.c: preparing a socket before it is bound or connected, and lingering at its close. */
#include "net.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>

/* ---- Preparing ---- */

static int turn_on(int os_fd, int level, int name, int value) {
    return setsockopt(os_fd, level, name, &value, sizeof value) == 0 ? 0 : -errno;
}

static int share_port(int os_fd, const gort_addr *addr, void *seen) {
    CHECK_GT(gort_addr_format(addr, seen, 128), 0);
    return turn_on(os_fd, SOL_SOCKET, SO_REUSEPORT, 1);
}

TEST(listeners_can_share_a_port, "procs=1") {
    static const char *const networks[] = {"tcp", "udp"};
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        char seen[128], address[128];
        gort_addr bound;
        CHECK_EQ(
            gort_local_addr(gort_listen_with(networks[i], "127.0.0.1:0", share_port, seen), &bound),
            0);
        CHECK_GT(gort_addr_format(&bound, address, sizeof address), 0);
        CHECK_EQ(gort_listen_with(networks[i], address, NULL, NULL), -EADDRINUSE);
        opened(gort_listen_with(networks[i], address, share_port, seen));
        CHECK_STR(seen, address);
    }
}

static int dial_from_elsewhere(int os_fd, const gort_addr *addr, void *unused) {
    (void)addr, (void)unused;
    gort_yield();
    struct sockaddr_in source = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
    CHECK_EQ(bind(os_fd, (struct sockaddr *)&source, sizeof source), 0);
    return turn_on(os_fd, IPPROTO_TCP, TCP_NODELAY, 0);
}

TEST(a_dial_can_choose_its_source_and_overrule_gorts_options) {
    struct listener listener = listen_on_loopback();
    gort_fd fd = gort_dial_with("tcp", listener.address, dial_from_elsewhere, NULL, GORT_FOREVER);
    int nodelay = 1;
    CHECK_EQ(getsockopt(gort_fd_os(fd), IPPROTO_TCP, TCP_NODELAY, &nodelay, &(socklen_t){4}), 0);
    CHECK_EQ(nodelay, 0);
    gort_addr peer;
    char text[64];
    CHECK_EQ(gort_peer_addr(gort_accept(listener.fd, GORT_FOREVER), &peer), 0);
    CHECK_GT(gort_addr_format(&peer, text, sizeof text), 0);
    CHECK_CONTAINS(text, "127.0.0.2:");
}

static int refused_fd;

static int refuse(int os_fd, const gort_addr *addr, void *result) {
    (void)addr;
    refused_fd = os_fd;
    if (!result) {
        gort_panic("refused");
    }
    return *(int *)result;
}

static void check_refusal(gort_fd result, int expected) {
    CHECK_EQ(result, expected);
    CHECK_EQ(getsockopt(refused_fd, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){4}), -1);
}

static void dial_and_panic(void *address) {
    gort_dial_with("tcp", address, refuse, NULL, GORT_FOREVER);
}

TEST(a_refusal_fails_the_call_and_closes_the_socket, "procs=1") {
    struct listener listener = listen_on_loopback();
    char name[32];
    CHECK_GT(snprintf(name, sizeof name, "@gort-%d", getpid()), 0);
    int error = -EACCES;
    check_refusal(gort_listen_with("tcp", "127.0.0.1:0", refuse, &error), error);
    check_refusal(gort_listen_with("unix", name, refuse, &error), error);
    check_refusal(gort_dial_with("unix", name, refuse, &error, GORT_FOREVER), error);
    check_refusal(gort_dial_with("tcp", listener.address, refuse, &error, GORT_FOREVER), error);
    check_refusal(gort_listen_with("udp", "127.0.0.1:0", refuse, &(int){1}), -EINVAL);
    check_refusal(gort_recover(dial_and_panic, listener.address, NULL, 0) != 0, true);
    CHECK_EQ(gort_accept(listener.fd, GORT_NO_WAIT), -EAGAIN);
}

/* ---- Lingering ---- */

/* The near end has more to send than the far one has room for, and input that it will never read.
 */
static struct pair backed_up_pair(size_t *written, gort_duration patience) {
    static const char flood[32 << 20];
    struct pair pair = tcp_pair();
    write_text(pair.far, "unread");
    CHECK_EQ(gort_write(pair.near, flood, sizeof flood, written, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_set_linger(pair.near, patience), 0);
    return pair;
}

static void close_well(void *fd) {
    CHECK_EQ(gort_close(*(gort_fd *)fd), 0);
}

/* Returns how much came before the end or an error. */
static size_t read_to_the_end(gort_fd fd) {
    static char buffer[1 << 16];
    size_t total = 0;
    for (ssize_t got; (got = gort_read(fd, buffer, sizeof buffer, GORT_FOREVER)) > 0;) {
        total += (size_t)got;
    }
    return total;
}

TEST(a_lingering_close_delivers_everything_despite_unread_input) {
    size_t written;
    struct pair pair = backed_up_pair(&written, 0);
    close_well(&pair.near);
    CHECK_LT(read_to_the_end(pair.far), written);

    pair = backed_up_pair(&written, AN_HOUR);
    gort_waitgroup wg = {0};
    spawn(&wg, close_well, &pair.near);
    WAIT_UNTIL(gort_fd_os(pair.near) == -EBADF);
    write_text(pair.far, "late");
    CHECK_EQ(read_to_the_end(pair.far), written);
    gort_waitgroup_wait(&wg);
}

TEST(a_lingering_close_says_when_it_gives_up) {
    size_t written;
    struct pair pair = backed_up_pair(&written, BRIEFLY);
    CHECK_EQ(gort_close(pair.near), -ETIMEDOUT);
    CHECK_EQ(read_to_the_end(pair.far), written); /* the kernel has carried on */

    pair = backed_up_pair(&written, AN_HOUR);
    be_cancelled_soon();
    CHECK_EQ(gort_close(pair.near), -ECANCELED);
    leave_context();
    CHECK_EQ(gort_close(pair.near), -EBADF);
    reset(pair.far);
}

TEST(a_lingering_close_reports_output_lost_to_a_reset, "native") {
    size_t written;
    struct pair pair = backed_up_pair(&written, AN_HOUR);
    reset(pair.far);
    CHECK_EQ(gort_close(pair.near), -ECONNRESET);
}

TEST(a_close_does_not_linger_for_nothing) {
    size_t written;
    reset(backed_up_pair(&written, AN_HOUR).near);

    struct pair pair = backed_up_pair(&written, AN_HOUR);
    CHECK_EQ(gort_close_write(pair.far), 0);
    close_well(&pair.near);
    CHECK_EQ(read_to_the_end(pair.far), written);

    pair = unix_pair(SOCK_STREAM);
    fill(pair.near);
    CHECK_EQ(gort_set_linger(pair.near, -1), -EINVAL);
    CHECK_EQ(gort_set_linger(pair.near, AN_HOUR), 0);
    close_pair(pair);
    CHECK_EQ(gort_set_linger(pair.near, AN_HOUR), -EBADF);
}
