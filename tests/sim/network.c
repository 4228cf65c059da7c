/* The network in memory. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sim.h"

struct pair {
    gort_fd client, server;
};

static struct pair connect_through(const char *network, const char *server, const char *dialled) {
    gort_fd listener = gort_listen(network, server);
    CHECK_GE(listener, 0);
    struct pair pair = {gort_dial(network, dialled, GORT_FOREVER),
                        gort_accept(listener, GORT_FOREVER)};
    CHECK_GE(pair.client, 0);
    CHECK_GE(pair.server, 0);
    CHECK_EQ(gort_close(listener), 0);
    return pair;
}

/* From the test's host to one called "far". */
static struct pair connect_far(void) {
    CHECK_EQ(gort_sim_set_host("far"), 0);
    gort_fd listener = gort_listen("tcp", ":80");
    CHECK_EQ(gort_sim_set_host("test"), 0);
    gort_fd client = gort_dial("tcp", "far:80", GORT_FOREVER);
    CHECK_GE(client, 0);
    return (struct pair){client, gort_accept(listener, GORT_FOREVER)};
}

static void check_address(int (*get)(gort_fd, gort_addr *), gort_fd fd, const char *expected) {
    gort_addr address;
    char text[128];
    CHECK_EQ(get(fd, &address), 0);
    CHECK_GE(gort_addr_format(&address, text, sizeof text), 0);
    CHECK_STR(text, expected);
}

static ssize_t read_byte(gort_fd fd, gort_duration patience) {
    return gort_read(fd, &(char){0}, 1, gort_after(patience));
}

static int write_byte(gort_fd fd) {
    return gort_write(fd, "x", 1, NULL, GORT_FOREVER);
}

/* ---- Streams ---- */

enum { STREAM_SIZE = 200000 };

static void send_pattern(void *fd) {
    static char bytes[STREAM_SIZE];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (char)(i % 251);
    }
    struct iovec halves[] = {{bytes, 1000}, {bytes + 1000, sizeof bytes - 1000}};
    CHECK_EQ(gort_writev(*(gort_fd *)fd, halves, 2, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_close_write(*(gort_fd *)fd), 0);
}

static void stream_through(struct pair pair) {
    gort_waitgroup sender = {0};
    gort_waitgroup_go(&sender, send_pattern, &pair.client);
    size_t total = 0;
    char buffer[8192];
    for (ssize_t size; (size = gort_read(pair.server, buffer, sizeof buffer, GORT_FOREVER)) != 0;) {
        CHECK_GT(size, 0);
        for (ssize_t i = 0; i < size; i++) {
            CHECK(buffer[i] == (char)(total++ % 251));
        }
    }
    CHECK_EQ(total, STREAM_SIZE);
    gort_waitgroup_wait(&sender);
    CHECK_EQ(write_byte(pair.server), 0); /* the other direction is still open */
    CHECK_EQ(read_byte(pair.client, GORT_SECOND), 1);
}

static void stream_everywhere(void *descriptors) {
    stream_through(connect_through("tcp", ":http", "localhost:80"));
    stream_through(connect_through("tcp6", "[::1]:81", "localhost:81"));
    stream_through(connect_through("unix", "/no/such/folder/socket", "/no/such/folder/socket"));
    stream_through(connect_far());
    CHECK(!descriptors ||
          test_descriptor_count() <= *(int64_t *)descriptors + 1); /* the watchdog's */
}

TEST_PLAIN(streams_keep_every_byte_and_open_no_real_socket) {
    int64_t descriptors = test_descriptor_count();
    check_passes(stream_everywhere, &descriptors, 10);
}

static void fill_the_buffer(void *unused) {
    (void)unused;
    static char bytes[1 << 20];
    struct pair pair = connect_far();
    size_t written;
    CHECK_EQ(gort_write(pair.client, bytes, sizeof bytes, &written, gort_after(GORT_SECOND)),
             -ETIMEDOUT);
    CHECK_EQ(written, 64 << 10);
}

TEST_PLAIN(buffers_are_bounded) {
    check_passes(fill_the_buffer, NULL, SEEDS);
}

static void read_four_bytes(void *sizes) {
    struct pair pair = connect_far();
    char buffer[4];
    CHECK_EQ(gort_write(pair.client, "abcd", 4, NULL, GORT_FOREVER), 0);
    *(int *)sizes |= 1 << gort_read(pair.server, buffer, sizeof buffer, GORT_FOREVER);
}

TEST_PLAIN(some_seed_splits_a_message_at_each_place) {
    int sizes = 0;
    check_passes(read_four_bytes, &sizes, 2 * SEEDS);
    CHECK_EQ(sizes, 0x1e);
}

static void meet_errors(void *unused) {
    (void)unused;
    CHECK_EQ(gort_dial("tcp", "127.0.0.1:80", GORT_FOREVER), -ECONNREFUSED);
    CHECK_EQ(gort_dial("tcp", "nowhere:80", GORT_FOREVER), -ENXIO);
    CHECK_EQ(gort_dial("tcp", "10.0.0.99:80", GORT_FOREVER), -ENETUNREACH);
    CHECK_EQ(gort_dial("unix", "/absent", GORT_FOREVER), -ENOENT);
    CHECK_EQ(gort_dial("tcp", "no port", GORT_FOREVER), -EINVAL);
    CHECK_EQ(gort_listen("tcp", "10.0.0.99:80"), -EADDRNOTAVAIL);
    gort_fd listener = gort_listen("tcp", "127.0.0.1:80");
    CHECK_EQ(gort_listen("tcp", ":80"), -EADDRINUSE);
    CHECK_EQ(gort_accept(listener, GORT_NO_WAIT), -EAGAIN);

    gort_fd unaccepted = gort_dial("tcp", ":80", GORT_FOREVER);
    CHECK_EQ(gort_close(listener), 0);
    CHECK_EQ(read_byte(unaccepted, GORT_SECOND), -ECONNRESET);

    struct pair pair = connect_through("tcp", ":80", ":80");
    CHECK_EQ(gort_close(pair.server), 0);
    CHECK_EQ(read_byte(pair.client, GORT_SECOND), 0);
    CHECK_EQ(write_byte(pair.client), 0);
    gort_sleep(GORT_SECOND);
    CHECK_EQ(write_byte(pair.client), -EPIPE);

    pair = connect_through("tcp", ":80", ":80");
    CHECK_EQ(write_byte(pair.client), 0);
    CHECK_EQ(gort_fd_wait(pair.server, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    CHECK_EQ(gort_close(pair.server), 0); /* with input unread */
    CHECK_EQ(read_byte(pair.client, GORT_SECOND), -ECONNRESET);
    CHECK_EQ(read_byte(pair.server, GORT_SECOND), -EBADF);
}

TEST_PLAIN(errors_are_those_of_linux) {
    check_passes(meet_errors, NULL, SEEDS);
}

/* ---- Hosts ---- */

static void check_host(void *name) {
    CHECK_STR(gort_sim_host(), name);
}

static void start_a_child_and_a_timer(void *name) {
    gort_go(check_host, name);
    gort_timer *timer = gort_timer_new_func(GORT_SECOND, check_host, name);
    gort_sleep(2 * GORT_SECOND);
    gort_timer_free(timer);
}

static void use_hosts(void *unused) {
    (void)unused;
    struct pair pair = connect_far();
    check_address(gort_peer_addr, pair.client, "10.0.0.2:80");
    check_address(gort_peer_addr, pair.server, "10.0.0.1:32768");
    check_address(gort_local_addr, pair.server, "10.0.0.2:80");
    CHECK_EQ(gort_dial("tcp", "localhost:80", GORT_FOREVER), -ECONNREFUSED);
    CHECK_EQ(gort_sim_go("near", start_a_child_and_a_timer, "near"), 0);
    check_host("test");

    CHECK_EQ(gort_sim_set_host("10.0.0.2"), -EINVAL);
    CHECK_EQ(gort_sim_set_host("localhost"), -EINVAL);
    CHECK_EQ(gort_sim_go(NULL, check_host, NULL), -EINVAL);
    CHECK_EQ(gort_sim_partition("far", "absent"), -ENXIO);
    CHECK_EQ(gort_sim_lose(NULL, NULL, 101), -EINVAL);
    CHECK_EQ(gort_sim_delay(NULL, NULL, 2, 1), -EINVAL);
    for (int host = 3; host <= 64; host++) {
        char name[16];
        snprintf(name, sizeof name, "host%d", host);
        CHECK_EQ(gort_sim_set_host(name), host < 64 ? 0 : -ENOSPC);
    }
}

TEST_PLAIN(hosts_have_their_own_addresses_and_pass_on_to_children) {
    check_passes(use_hosts, NULL, SEEDS);
}

static void partition_and_heal(void *unused) {
    (void)unused;
    struct pair pair = connect_far();
    CHECK_EQ(write_byte(pair.client), 0);
    CHECK_EQ(gort_sim_partition("far", NULL), 0); /* with that byte on its way */
    CHECK_EQ(read_byte(pair.server, 60 * GORT_SECOND), -ETIMEDOUT);
    CHECK_EQ(gort_dial("tcp", "far:80", gort_after(GORT_SECOND)), -ETIMEDOUT);
    CHECK_EQ(gort_sim_heal(NULL, NULL), 0);
    CHECK_EQ(read_byte(pair.server, GORT_SECOND), 1);

    CHECK_EQ(gort_sim_partition("test", "far"), 0);
    gort_time start = gort_now();
    CHECK_EQ(gort_read(pair.server, &(char){0}, 1, GORT_FOREVER), -ECONNABORTED);
    CHECK_EQ((gort_since(start) + GORT_MILLISECOND) / GORT_SECOND, 150);
    CHECK_EQ(read_byte(pair.server, GORT_SECOND), -ECONNABORTED);
    CHECK_EQ(gort_dial("tcp", "far:80", GORT_FOREVER), -ETIMEDOUT);
}

TEST_PLAIN(a_partition_holds_a_stream_back_and_in_the_end_breaks_it) {
    check_passes(partition_and_heal, NULL, SEEDS);
}

static void close_with_input_unread(void *unused) {
    (void)unused;
    struct pair pair = connect_far();
    CHECK_EQ(write_byte(pair.client), 0);
    CHECK_EQ(gort_fd_wait(pair.server, GORT_READABLE, GORT_FOREVER), GORT_READABLE);
    CHECK_EQ(write_byte(pair.server), 0);
    CHECK_EQ(gort_close(pair.server), 0);
    CHECK_EQ(write_byte(pair.client), 0);
    CHECK_EQ(read_byte(pair.client, GORT_SECOND), 1);
}

TEST_PLAIN(a_close_delivers_its_output_despite_unread_input) {
    check_passes(close_with_input_unread, NULL, SEEDS);
}

/* The patience is 5 seconds. Input that comes after it finds the socket closed. */
static void close_during_a_partition(void *seconds) {
    struct pair pair = connect_far();
    CHECK_EQ(gort_sim_delay("test", "far", GORT_MILLISECOND, GORT_MILLISECOND), 0);
    CHECK_EQ(gort_sim_partition("far", NULL), 0);
    CHECK_EQ(write_byte(pair.server), 0);
    gort_time start = gort_now();
    CHECK_EQ(gort_close(pair.server), 0);
    CHECK_LT(gort_since(start), GORT_MILLISECOND);
    gort_sleep(*(int *)seconds * GORT_SECOND);
    CHECK_EQ(gort_sim_heal(NULL, NULL), 0);
    CHECK_EQ(write_byte(pair.client), 0);
    gort_sleep(10 * GORT_MILLISECOND);
    CHECK_EQ(write_byte(pair.client) < 0, *(int *)seconds > 5);
}

TEST_PLAIN(a_closed_socket_lingers_for_five_seconds) {
    check_passes(close_during_a_partition, &(int){4}, SEEDS);
    check_passes(close_during_a_partition, &(int){6}, SEEDS);
}

static void reset_and_delay(void *unused) {
    (void)unused;
    struct pair far = connect_far(), near = connect_through("tcp", ":80", ":80");
    CHECK_EQ(gort_sim_delay("test", "far", GORT_SECOND, 2 * GORT_SECOND), 0);
    CHECK_EQ(write_byte(far.client), 0);
    CHECK_EQ(read_byte(far.server, 999 * GORT_MILLISECOND), -ETIMEDOUT);
    CHECK_EQ(read_byte(far.server, 1002 * GORT_MILLISECOND), 1);

    CHECK_EQ(gort_sim_reset("test", NULL), 0);
    CHECK_EQ(read_byte(far.server, GORT_SECOND), -ECONNRESET);
    CHECK_EQ(write_byte(far.client), -ECONNRESET);
    CHECK_EQ(write_byte(far.client), -EPIPE);
    CHECK_EQ(write_byte(near.client), 0);
}

TEST_PLAIN(delays_and_resets_apply_to_the_named_hosts) {
    check_passes(reset_and_delay, NULL, SEEDS);
}

static void time_three_trips(void *slowest) {
    struct pair pair = connect_far();
    CHECK_EQ(gort_sim_delay("test", "far", 0, GORT_SECOND), 0);
    gort_time start = gort_now();
    for (int trip = 0; trip < 3; trip++) {
        CHECK_EQ(write_byte(pair.client), 0);
        CHECK_EQ(read_byte(pair.server, 2 * GORT_SECOND), 1);
    }
    *(int *)slowest += gort_since(start) >= 3 * GORT_SECOND;
}

TEST_PLAIN(some_seed_has_the_longest_delay_several_times_in_a_row) {
    int slowest = 0;
    check_passes(time_three_trips, &slowest, 500);
    CHECK_GT(slowest, 0);
}

/* ---- Datagrams ---- */

static int send_and_count(gort_fd from, gort_fd to, int count) {
    for (int i = 0; i < count; i++) {
        CHECK_EQ(write_byte(from), 0);
    }
    gort_sleep(GORT_SECOND);
    int received = 0;
    while (gort_read(to, &(char){0}, 1, GORT_NO_WAIT) == 1) {
        received++;
    }
    return received;
}

static void use_datagrams(void *unused) {
    (void)unused;
    gort_sim_set_host("far");
    gort_fd server = gort_listen("udp", ":53");
    gort_sim_set_host("test");
    gort_fd client = gort_dial("udp", "far:53", GORT_FOREVER);
    char buffer[4];
    gort_addr sender;
    CHECK_EQ(gort_write(client, "question", 8, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_recvfrom(server, buffer, sizeof buffer, &sender, GORT_FOREVER), 4);
    CHECK_EQ(gort_sendto(server, "ok", 2, &sender, GORT_FOREVER), 0);
    CHECK_EQ(gort_read(client, buffer, sizeof buffer, GORT_FOREVER), 2);

    static const char large[9000];
    gort_reader *reader = gort_reader_new(server, 0);
    const char *piece;
    CHECK_EQ(gort_write(client, large, sizeof large, NULL, GORT_FOREVER), 0);
    CHECK_EQ(gort_reader_take(reader, sizeof large, &piece, GORT_FOREVER), sizeof large);
    gort_reader_free(reader);

    CHECK_EQ(send_and_count(client, server, 100), 100);
    CHECK_EQ(send_and_count(client, server, 500), 416); /* 208 KiB, at 513 bytes each */
    gort_sim_lose("test", "far", 50);
    int received = send_and_count(client, server, 100);
    CHECK(received > 25 && received < 75);
    gort_sim_lose("test", "far", 0);
    gort_sim_partition("test", "far");
    CHECK_EQ(send_and_count(client, server, 10), 0);
    gort_sim_heal("test", "far");
    CHECK_EQ(send_and_count(client, server, 10), 10);

    gort_close(server);
    CHECK_EQ(write_byte(client), 0);
    CHECK_EQ(read_byte(client, GORT_SECOND), -ECONNREFUSED);
}

TEST_PLAIN(datagrams_are_lost_only_to_loss_partitions_and_full_buffers) {
    check_passes(use_datagrams, NULL, 10);
}

/* ---- What is built on reads and writes ---- */

static void use_streams(void *file) {
    struct pair pair = connect_far();
    struct pollfd entries[] = {{gort_fd_os(pair.client), POLLIN, 0},
                               {gort_fd_os(pair.server), POLLIN, 0}};
    CHECK_EQ(gort_poll(entries, 2, GORT_NO_WAIT), -EAGAIN);
    CHECK_EQ(gort_poll(entries, 2, gort_after(GORT_SECOND)), -ETIMEDOUT);
    CHECK_EQ(gort_printf(pair.client, GORT_FOREVER, "%s %d\n", "line", 1), 0);
    CHECK_EQ(gort_poll(entries, 2, GORT_FOREVER), 1);
    CHECK_EQ(entries[1].revents, POLLIN);
    CHECK_EQ(gort_os_fd_wait(entries[0].fd, GORT_READABLE | GORT_WRITABLE, GORT_FOREVER),
             GORT_WRITABLE);
    CHECK_EQ(gort_sendfile(pair.client, fileno(file), 2, 4, NULL, GORT_FOREVER), 0);

    gort_reader *reader = gort_reader_new(pair.server, 0);
    const char *piece;
    CHECK_EQ(gort_reader_until(reader, '\n', &piece, GORT_FOREVER), 7);
    CHECK_STR(piece, "line 1\n");
    CHECK_EQ(gort_reader_take(reader, 4, &piece, GORT_FOREVER), 4);
    CHECK_STR(piece, "file");
    gort_reader_free(reader);

    GORT_WITH_DEADLINE(gort_after(GORT_SECOND));
    CHECK_EQ(gort_poll(entries, 2, GORT_FOREVER), -ECANCELED);
}

TEST_PLAIN(poll_printf_sendfile_and_readers_work) {
    FILE *file = tmpfile();
    CHECK_EQ(write(fileno(file), "a file", 6), 6);
    check_passes(use_streams, file, SEEDS);
    fclose(file);
}
