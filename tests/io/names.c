/* names.c: looking up names, through a getaddrinfo of this file's, which asks nobody. */
#include "net.h"

#include <netdb.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- The name service ---- */

struct entry {
    struct addrinfo info;
    struct sockaddr_storage address;
};

static sem_t slow_answers;
static atomic_int asked_count, entry_count;
/* Those of "several.test": on 127.0.0.1, or on ::1 if negative. 0 ends the list. */
static atomic_int ports[32];

static struct addrinfo *prepend(struct addrinfo *next, int port) {
    struct sockaddr_in v4 = {.sin_family = AF_INET,
                             .sin_port = htons((uint16_t)port),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6,
                              .sin6_port = htons((uint16_t)-port),
                              .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    struct entry *entry = calloc(1, sizeof *entry);
    entry->info = (struct addrinfo){.ai_family = port < 0 ? AF_INET6 : AF_INET,
                                    .ai_addr = (struct sockaddr *)&entry->address,
                                    .ai_addrlen = port < 0 ? sizeof v6 : sizeof v4,
                                    .ai_next = next};
    memcpy(&entry->address, port < 0 ? (void *)&v6 : (void *)&v4, entry->info.ai_addrlen);
    entry_count++;
    return &entry->info;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **out) {
    (void)hints;
    asked_count++;
    volatile char greedy[200 << 10];
    greedy[0] = greedy[sizeof greedy - 1] = 0;
    host = host ? host : "";
    if (strcasestr(host, "slow.test")) {
        while (sem_wait(&slow_answers) != 0) {
        }
    } else if (strcmp(host, "unknown.test") == 0) {
        return EAI_NONAME;
    } else if (strcmp(host, "broken.test") == 0) {
        return EAI_AGAIN;
    }
    *out = NULL;
    if (strcmp(host, "several.test") == 0) {
        for (int i = COUNT_OF(ports) - 1; i >= 0; i--) {
            *out = ports[i] ? prepend(*out, ports[i]) : NULL;
        }
    } else {
        *out =
            prepend(NULL, strcmp(service, "http") == 0 ? ports[0] : (int)strtol(service, NULL, 10));
    }
    return 0;
}

void freeaddrinfo(struct addrinfo *list) {
    for (struct addrinfo *next; list; list = next) {
        next = list->ai_next;
        free(list);
        entry_count--;
    }
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static int port_number(gort_fd fd) {
    gort_addr addr;
    CHECK_EQ(gort_local_addr(fd, &addr), 0);
    return ntohs(((struct sockaddr_in *)&addr.storage)->sin_port);
}

/* ---- Cases ---- */

TEST(numeric_addresses_are_not_looked_up, "procs=1") {
    struct listener listener = listen_on_loopback();
    connect_to(&listener, "tcp", listener.address);
    connect_to(&listener, "tcp", port_of(&listener));
    CHECK_EQ(asked_count, 0);
}

TEST(services_have_names_too, "GORT_STACK_SIZE=64k") {
    struct listener listener = listen_at("tcp", "localhost:0");
    ports[0] = port_number(listener.fd);
    connect_to(&listener, "tcp", "localhost:http");
    connect_to(&listener, "tcp", "127.0.0.1:http");
    connect_to(&listener, "tcp", ":http");
    CHECK_EQ(entry_count, 0);
}

TEST(failed_look_ups_say_why, "procs=1") {
    CHECK_EQ(gort_dial("tcp", "unknown.test:1", GORT_FOREVER), -ENXIO);
    CHECK_EQ(gort_listen("tcp", "unknown.test:0"), -ENXIO);
    CHECK_EQ(gort_dial("tcp", "broken.test:1", GORT_FOREVER), -EREMOTEIO);
    CHECK_EQ(gort_dial("tcp", "unknown.test:1", GORT_NO_WAIT), -EAGAIN);
}

TEST(dial_tries_each_address) {
    struct listener listener = listen_on_loopback();
    ports[0] = ports[1] = port_number(tcp_pair().near); /* taken, so nobody listens there */
    CHECK_EQ(gort_dial("tcp", "several.test:1", GORT_FOREVER), -ECONNREFUSED);
    ports[2] = port_number(listener.fd);
    connect_to(&listener, "tcp", "several.test:1");
}

struct attempts {
    int count;
    int ports[COUNT_OF(ports)], os_fds[COUNT_OF(ports)];
    int result;
};

static int note_attempt(int os_fd, const gort_addr *addr, void *arg) {
    struct attempts *attempts = arg;
    int port = ntohs(((const struct sockaddr_in *)&addr->storage)->sin_port);
    attempts->os_fds[attempts->count] = os_fd;
    attempts->ports[attempts->count++] = addr->storage.ss_family == AF_INET ? port : -port;
    return attempts->result;
}

static int sockets_left_by(const struct attempts *attempts) {
    int left = 0;
    for (int i = 0; i < attempts->count; i++) {
        left +=
            getsockopt(attempts->os_fds[i], SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){4}) == 0;
    }
    return left;
}

static void need_ipv6(void) {
    if (gort_close(gort_listen("tcp6", "[::1]:0")) != 0) {
        test_skip("no IPv6");
    }
}

TEST(the_families_take_turns, "procs=1") {
    need_ipv6();
    const int given[] = {-1, -2, -3, -4, 5, 6}, expected[] = {-1, 5, -2, 6, -3, -4};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        ports[i] = given[i];
    }
    struct attempts attempts = {.result = -EACCES}; /* so that none connects */
    CHECK_EQ(gort_dial_with("tcp", "several.test:1", note_attempt, &attempts, GORT_FOREVER),
             -EACCES);
    CHECK_EQ(attempts.count, COUNT_OF(expected));
    CHECK_EQ(memcmp(attempts.ports, expected, sizeof expected), 0);
}

TEST(a_silent_address_is_overtaken_by_the_next) {
    struct listener listener = listen_on_loopback();
    ports[0] = port_number(unanswering_listener().fd);
    ports[1] = ports[2] = port_number(listener.fd);
    struct attempts attempts = {0};
    gort_fd fd = gort_dial_with("tcp", "several.test:1", note_attempt, &attempts, GORT_FOREVER);
    CHECK_EQ(sockets_left_by(&attempts), 1);
    write_text(opened(fd), "second");
    expect_text(opened(gort_accept(listener.fd, GORT_FOREVER)), "second");
}

static int make_room_at_the_second_attempt(int os_fd, const gort_addr *addr, void *listener) {
    (void)os_fd;
    if (ntohs(((const struct sockaddr_in *)&addr->storage)->sin_port) == ports[1]) {
        opened(gort_accept(*(gort_fd *)listener, GORT_FOREVER));
    }
    return 0;
}

TEST(an_address_that_was_overtaken_can_still_win, "procs=2") {
    struct listener late = unanswering_listener();
    ports[0] = port_number(late.fd);
    ports[1] = port_number(unanswering_listener().fd);
    gort_addr peer;
    gort_fd fd = gort_dial_with("tcp", "several.test:1", make_room_at_the_second_attempt, &late.fd,
                                GORT_FOREVER);
    CHECK_EQ(gort_peer_addr(fd, &peer), 0);
    CHECK_EQ(ntohs(((struct sockaddr_in *)&peer.storage)->sin_port), ports[0]);
}

/* With the usual head start of 250 ms, no more than four would be tried. */
TEST(a_short_deadline_or_context_is_shared_out, "procs=2", "native") {
    int silent = port_number(unanswering_listener().fd);
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        ports[i] = silent;
    }
    const gort_duration limit = 990 * GORT_MILLISECOND;
    struct attempts timed = {0}, cancelled = {0};
    CHECK_EQ(gort_dial_with("tcp", "several.test:1", note_attempt, &timed, gort_after(limit)),
             -ETIMEDOUT);
    GORT_WITH_DEADLINE(gort_after(limit));
    CHECK_EQ(gort_dial_with("tcp", "several.test:1", note_attempt, &cancelled, GORT_FOREVER),
             -ECANCELED);
    CHECK_GT(timed.count, 4);
    CHECK_GT(cancelled.count, 4);
    CHECK_EQ(sockets_left_by(&timed) + sockets_left_by(&cancelled), 0);
}

TEST(one_free_descriptor_is_enough_to_get_past_a_silent_address, "procs=2") {
    ports[0] = port_number(unanswering_listener().fd);
    ports[1] = port_number(listen_on_loopback().fd);
    CHECK_EQ(close(use_up_descriptors()), 0);
    gort_fd fd;
    WAIT_UNTIL((fd = gort_dial("tcp", "several.test:1", GORT_FOREVER)) != -EMFILE);
    opened(fd); /* the monitor may have had the descriptor for a moment */
}

TEST(udp_dials_the_address_that_it_listens_on, "procs=1") {
    struct listener listener = listen_at("udp", "127.0.0.1:0");
    ports[1] = port_number(listener.fd);
    ports[0] = -ports[1];
    CHECK_EQ(gort_close(listener.fd), 0);
    listener = listen_at("udp", "several.test:1");
    write_text(opened(gort_dial("udp", "several.test:1", GORT_FOREVER)), "heard");
    expect_text(listener.fd, "heard");
}

/* libc says only that it does not know the name. */
TEST_PLAIN(a_look_up_with_no_descriptor_free_says_so, "procs=1") {
    CHECK_EQ(gort_dial("tcp", "unknown.test:1", GORT_FOREVER), -ENXIO);
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}), 0);
    CHECK_EQ(gort_dial("tcp", "unknown.test:1", GORT_FOREVER), -EMFILE);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
}

static void give_up_on_a_slow_name(void *unused) {
    (void)unused;
    static atomic_int port;
    char address[32];
    snprintf(address, sizeof address, "%s:%d", port % 2 ? "slow.test" : "SLOW.test", 1 + port);
    port++;
    CHECK_EQ(gort_dial("tcp", address, gort_after(BRIEFLY)), -ETIMEDOUT);
    be_cancelled_soon();
    CHECK_EQ(gort_dial("tcp", address, GORT_FOREVER), -ECANCELED);
    leave_context();
}

static void answer_slow_names(int count) {
    for (int i = 0; i < count; i++) {
        CHECK_EQ(sem_post(&slow_answers), 0);
    }
}

/* The runtime stops only if no goroutine or channel is left. */
TEST_PLAIN(a_dead_name_holds_one_look_up_and_no_p) {
    CHECK_EQ(sem_init(&slow_answers, 0, 0), 0);
    run_many(200, give_up_on_a_slow_name, NULL);
    WAIT_UNTIL(asked_count > 0);
    struct listener listener = listen_at("tcp", "quick.test:0");
    CHECK_EQ(gort_close(listener.fd), 0);
    answer_slow_names(1);
    CHECK_EQ(gort_runtime_stop(GORT_FOREVER), 0);
    CHECK_EQ(asked_count, 2);
    CHECK_EQ(entry_count, 0);
}

static void reach_own_listener(void *unused) {
    (void)unused;
    struct listener listener = listen_on_loopback();
    char address[32];
    snprintf(address, sizeof address, "slow.test%s", port_of(&listener));
    close_pair(connect_to(&listener, "tcp", address));
}

TEST(those_who_share_a_look_up_keep_their_own_ports) {
    CHECK_EQ(sem_init(&slow_answers, 0, 0), 0);
    gort_waitgroup wg = {0};
    spawn_many(&wg, 10, reach_own_listener, NULL);
    WAIT_UNTIL(asked_count > 0);
    let_others_park();
    answer_slow_names(10);
    gort_waitgroup_wait(&wg);
    int asked_before = asked_count;
    answer_slow_names(1);
    reach_own_listener(NULL); /* nothing has been kept */
    CHECK_EQ(asked_count, asked_before + 1);
}

/* Each name is dialed twice, so that some who wait for a place find that they need none. */
static void dial_another_slow_name(void *listener) {
    static atomic_int dial_count;
    char address[32];
    snprintf(address, sizeof address, "%d.slow.test%s", dial_count++ / 2, port_of(listener));
    CHECK_EQ(gort_close(opened(gort_dial("tcp", address, GORT_FOREVER))), 0);
}

TEST(look_ups_beyond_the_limit_wait_their_turn, "procs=2", "native") {
    CHECK_EQ(sem_init(&slow_answers, 0, 0), 0);
    struct listener listener = listen_on_loopback();
    gort_waitgroup wg = {0};
    spawn_many(&wg, 300, dial_another_slow_name, &listener);
    WAIT_UNTIL(asked_count >= 128);
    give_up_on_a_slow_name(NULL);
    CHECK_EQ(asked_count, 128);
    answer_slow_names(300);
    gort_waitgroup_wait(&wg);
}
